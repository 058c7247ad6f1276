#!/bin/sh
[ "$1" = -n ] || exit 64
shift
exec "$@"
