#!/bin/sh
# Says nothing until the connection ends.
exec cat >/dev/null
