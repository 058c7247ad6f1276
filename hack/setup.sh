#!/bin/sh
# Installs the Debian packages that the lab and the tests need, and those given
# as arguments, if any is missing, and gives the kernel what the lab asks for. It
# starts and enables no service, and says what it changes.
set -eu

packages="
	ca-certificates
	gcc libc6-dev libseccomp-dev pkg-config
	iproute2 iptables mmdebstrap nftables
	fish openssh-client openssh-server sudo zsh
	$*
"

if ! command -v apt-get >/dev/null; then
	# shellcheck disable=SC2086 # one line of words
	echo "setup needs Debian's apt-get, to install:" $packages >&2
	exit 1
fi

# Lab hosts cannot load modules. One that is built in may be unknown to modprobe.
for module in overlay br_netfilter nf_conntrack nf_tables vxlan macvlan; do
	if [ ! -d "/sys/module/$module" ] && modprobe "$module" 2>/dev/null && [ -f "/sys/module/$module/initstate" ]; then
		echo "Loaded the kernel module $module, until the next boot"
	fi
done

# Linux's default of 128 is enough for five lab hosts, and the tests start nine.
inotify=/proc/sys/fs/inotify/max_user_instances
if [ "$(cat $inotify)" -lt 256 ]; then
	echo "Raising fs.inotify.max_user_instances to 512, until the next boot"
	echo 512 >$inotify
fi

set --
for package in $packages; do
	status=$(dpkg-query --show --showformat='${db:Status-Status}\n' "$package" 2>/dev/null) || true
	echo "$status" | grep -qx installed || set -- "$@" "$package"
done
if [ $# -eq 0 ]; then
	# The lab finds Debian's sources in apt's lists, which an image may lack.
	[ -n "$(apt-get indextargets)" ] || apt-get -qq update
	exit 0
fi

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
