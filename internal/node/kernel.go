//go:build linux

package node

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"os"
	"slices"
	"strings"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/slipway-k8s/slipway/internal/wait"
	"github.com/slipway-k8s/slipway/internal/wire"
)

func (h *host) setKernel(ctx context.Context, kernel wire.Kernel) error {
	return h.disk.update(func(l *ledger) error {
		l.Sysctls = slices.Sorted(maps.Keys(kernel.Sysctls))
		return nil
	}, func() error { return Prepare(ctx, kernel) })
}

// Prepare loads modules and sets sysctls that are not already as wanted.
func Prepare(ctx context.Context, kernel wire.Kernel) error {
	// modprobe also fails for a feature that is built in, so its complaints
	// matter only if a sysctl then turns out to be missing.
	var complaints []error
	for _, module := range kernel.Modules {
		if !exists("/sys/module/" + module) {
			_, err := run(ctx, nil, "modprobe", module)
			complaints = append(complaints, err)
		}
	}
	for _, key := range slices.Sorted(maps.Keys(kernel.Sysctls)) {
		value := kernel.Sysctls[key]
		if readSysctl(key) == value {
			continue
		}
		if key == wire.IPv6Forwarding {
			complaints = append(complaints, keepAdvertisedRoutes())
		}
		if err := os.WriteFile(sysctlPath(key), []byte(value), 0o644); err != nil {
			return errors.Join(append(complaints, fmt.Errorf("set %s to %s: %w", key, value, err))...)
		}
	}
	return nil
}

// keepAdvertisedRoutes lets interfaces go on heeding their routers once the host forwards.
// They would otherwise lose their default route.
func keepAdvertisedRoutes() error {
	links, err := net.Interfaces()
	for _, link := range links {
		if path := "/proc/sys/net/ipv6/conf/" + link.Name + "/accept_ra"; readLine(path) == "1" && link.Flags&net.FlagLoopback == 0 {
			err = errors.Join(err, os.WriteFile(path, []byte("2"), 0o644))
		}
	}
	return err
}

// SwapOff turns off all that is swapped to, until the next boot.
func SwapOff() error {
	for _, area := range swapAreas(readLine("/proc/swaps"), "") {
		path, err := unix.BytePtrFromString(strings.ReplaceAll(area, `\040`, " "))
		if err != nil {
			return err
		}
		//nolint:gosec // the call takes a C string, and has no wrapper
		if _, _, errno := unix.Syscall(unix.SYS_SWAPOFF, uintptr(unsafe.Pointer(path)), 0, 0); errno != 0 {
			return fmt.Errorf("turn off the swap in %s: %w", area, errno)
		}
	}
	return nil
}

func sysctlPath(key string) string { return "/proc/sys/" + strings.ReplaceAll(key, ".", "/") }

func readSysctl(key string) string { return readLine(sysctlPath(key)) }

// readLine returns "" for a file that cannot be read.
func readLine(path string) string {
	data, _ := os.ReadFile(path)
	return strings.TrimSpace(string(data))
}

// AwaitPaths returns once all the files or sockets exist.
func AwaitPaths(ctx context.Context, paths []string, timeout time.Duration, report func(string)) error {
	return wait.For(ctx, 100*time.Millisecond, timeout, report, func(context.Context) (string, error) {
		for _, path := range paths {
			if _, err := os.Stat(path); err != nil {
				return "waiting for " + path, nil //nolint:nilerr // its absence is what is waited out
			}
		}
		return "", nil
	})
}
