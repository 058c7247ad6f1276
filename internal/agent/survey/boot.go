package survey

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/slipway-k8s/slipway/internal/agent/hostfs"
)

// BootID returns an ID that changes at each boot.
func BootID() string { return hostfs.ReadLine("/proc/sys/kernel/random/boot_id") }

// loadedAtBoot are the kernels and the C library, wherever a distribution keeps them.
var loadedAtBoot = []string{
	"/boot/vmlinuz-*", "/usr/lib/modules/*/vmlinuz",
	"/usr/lib64/libc.so.6", "/usr/lib/x86_64-linux-gnu/libc.so.6", "/usr/lib/aarch64-linux-gnu/libc.so.6",
}

// WantsReboot says whether an update is waiting for a reboot. It also looks at the kernel's and the C library's
// files, since Red Hat's family and a plain Debian leave no marker file.
func WantsReboot() bool {
	if slices.ContainsFunc([]string{"/run/reboot-required", "/run/reboot-needed"}, hostfs.Exists) {
		return true
	}
	booted, known := startOf(1)
	return known && installedSince(booted, loadedAtBoot)
}

// startOf returns when a process began, by the clock as it is set now.
func startOf(pid int) (time.Time, bool) {
	const startField, tick = 19, 10 * time.Millisecond // proc_pid_stat(5), counted from the field after the name
	stat := hostfs.ReadLine(fmt.Sprintf("/proc/%d/stat", pid))
	fields := strings.Fields(stat[strings.LastIndex(stat, ")")+1:])
	var uptime unix.Timespec
	if len(fields) <= startField || unix.ClockGettime(unix.CLOCK_BOOTTIME, &uptime) != nil {
		return time.Time{}, false
	}
	ticks, err := strconv.ParseInt(fields[startField], 10, 64)
	return time.Now().Add(time.Duration(ticks)*tick - time.Duration(uptime.Nano())), err == nil
}

// installedSince says whether a file that matches a pattern was installed after a time. It goes by the inode's
// time, since a package gives its files the time of its build.
func installedSince(since time.Time, patterns []string) bool {
	return slices.ContainsFunc(hostfs.Glob(patterns...), func(path string) bool {
		var info unix.Stat_t
		return unix.Stat(path, &info) == nil && time.Unix(info.Ctim.Unix()).After(since)
	})
}
