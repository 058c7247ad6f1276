#!/bin/sh
# In a mount namespace of its own: lays the accounts of folder $1 over this
# machine's, makes $2 their home, and runs the rest.
set -eu
for name in passwd shadow group sudoers pam.d; do
	mount --bind "$1/etc/$name" "/etc/$name"
done
mount -t tmpfs -o mode=755 tmpfs /run
mkdir /run/sshd /run/ops
mount --bind "$2" /run/ops
shift 2
exec "$@"
