#!/bin/sh
echo "install: No space left on device" >&2
exit 1
