#!/bin/sh
# Runs a session's command in the folder that stands for the host, the way an
# awkward host would: with a strict umask and rc files that print.
cd "$1" || exit
# The test removes the folder once no command holds this lock.
exec 9<.
flock --shared 9
printf '%s\n' "$SSH_ORIGINAL_COMMAND" >>commands
umask 077
printf 'Welcome!\nslipway-node\nno newline after this'
PATH=$1/bin:/usr/bin:/bin LC_ALL=C exec /bin/sh -c "$SSH_ORIGINAL_COMMAND"
