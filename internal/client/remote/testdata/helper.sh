#!/bin/sh
# Starts like slipway-node. The first line of stdin says what to do next.
if [ "$2" = --install ]; then
	if [ "$(sha256sum <"$0")" != "$3  -" ]; then
		echo "the upload is damaged" >&2
		exit 1
	fi
	mv "$0" "${0%/*}/slipway-node" || exit
fi
printf 'slipway-node ready\nfirst bytes\n'
read -r mode
case $mode in
echo) exec cat ;;
crash)
	seq 5000 >&2
	echo "panic: out of ideas" >&2
	exit 2
	;;
esac
exit 0
