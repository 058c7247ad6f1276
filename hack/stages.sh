#!/bin/sh
# Makes each of the targets in turn, stops at the first that fails, and prints how long each took.
set -u

times=
began=$(date +%s)
status=0

# line NAME SINCE
line() {
	seconds=$(($(date +%s) - $2))
	printf '%4d min %02d s  %s' $((seconds / 60)) $((seconds % 60)) "$1"
}

for stage; do
	echo "=== $stage"
	since=$(date +%s)
	"${MAKE:-make}" --no-print-directory "$stage" || { status=$? stage="$stage, which failed"; }
	times="$times$(line "$stage" "$since")
"
	[ "$status" = 0 ] || break
done
printf '\n%s%s\n' "$times" "$(line "in all" "$began")"
exit "$status"
