//go:build linux

package node

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"time"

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
		if err := os.WriteFile(sysctlPath(key), []byte(value), 0o644); err != nil {
			return errors.Join(append(complaints, fmt.Errorf("set %s to %s: %w", key, value, err))...)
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
