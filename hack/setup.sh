#!/bin/sh
# Installs the Debian packages that the lab and the tests need, if any is
# missing. It starts and enables no service.
set -eu

packages="
	ca-certificates
	gcc libc6-dev libseccomp-dev pkg-config
	iproute2 mmdebstrap nftables
	openssh-client openssh-server
"

if ! command -v apt-get >/dev/null; then
	# shellcheck disable=SC2086 # one line of words
	echo "setup needs Debian's apt-get, to install:" $packages >&2
	exit 1
fi

set --
for package in $packages; do
	status=$(dpkg-query --show --showformat='${db:Status-Status}\n' "$package" 2>/dev/null) || true
	echo "$status" | grep -qx installed || set -- "$@" "$package"
done
[ $# -gt 0 ] || exit 0

echo "Installing $*"
case " $* " in
*" openssh-server "*)
	# Only this package has a service that would start, now and at every boot.
	# The tests want the program alone.
	mkdir -p /etc/ssh
	echo "Made by Slipway's make setup. Remove this file to let sshd start." >/etc/ssh/sshd_not_to_be_run
	echo "The SSH service stays off until you remove /etc/ssh/sshd_not_to_be_run"
	;;
esac
export DEBIAN_FRONTEND=noninteractive
apt-get -qq update
apt-get -qq -o DPkg::Lock::Timeout=300 install --no-install-recommends "$@"
