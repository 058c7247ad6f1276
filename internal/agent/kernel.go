package agent

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/slipway-k8s/slipway/internal/agent/command"
	"github.com/slipway-k8s/slipway/internal/agent/hostfs"
	"github.com/slipway-k8s/slipway/internal/agent/inventory"
	"github.com/slipway-k8s/slipway/internal/agent/selinux"
	"github.com/slipway-k8s/slipway/internal/agent/survey"
	"github.com/slipway-k8s/slipway/internal/agent/sysctl"
	"github.com/slipway-k8s/slipway/internal/agent/systemd"
	"github.com/slipway-k8s/slipway/internal/lib/wait"
	"github.com/slipway-k8s/slipway/internal/model/agentapi"
	"github.com/slipway-k8s/slipway/internal/model/layout"
)

func (a *agent) setKernel(ctx context.Context, kernel agentapi.Kernel) error {
	return a.store.Update(func(inv *inventory.Inventory) error {
		inv.Sysctls = slices.Sorted(maps.Keys(kernel.Sysctls))
		return nil
	}, func() error { return errors.Join(selinux.LabelPrograms(), Prepare(ctx, kernel)) })
}

// Prepare loads modules and sets sysctls that are not already as wanted.
func Prepare(ctx context.Context, kernel agentapi.Kernel) error {
	// modprobe also fails for a feature that is built in, so its complaints
	// matter only if a sysctl then turns out to be missing.
	var complaints []error
	for _, module := range kernel.Modules {
		if !hostfs.Exists("/sys/module/" + module) {
			_, err := command.Run(ctx, nil, "modprobe", module)
			complaints = append(complaints, err)
		}
	}
	systemd.AwaitDocker(ctx)
	if _, err := sysctl.Ensure(kernel.Sysctls); err != nil {
		return errors.Join(append(complaints, err)...)
	}
	return keepForwarding()
}

// SwapOff turns off all swap memory, until the next boot.
func SwapOff() error {
	for _, area := range survey.SwapAreas(hostfs.ReadLine("/proc/swaps"), "") {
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

// keepForwarding writes a sysctl file that outranks any other, so that forwarding stays on when the host's
// settings are read again. The file lasts until the next boot.
func keepForwarding() error {
	if err := os.MkdirAll(filepath.Dir(layout.ForwardingSysctl), 0o755); err != nil {
		return err
	}
	if err := os.WriteFile(layout.ForwardingSysctl, []byte(agentapi.IPv4Forwarding+" = 1\n"), 0o644); err != nil {
		return err
	}
	return selinux.LabelSettings(layout.ForwardingSysctl)
}

// reboot reboots the host, unless it has rebooted since the boot with the given ID.
func (a *agent) reboot(ctx context.Context, boot string) error {
	if survey.BootID() != boot {
		return nil
	}
	return a.units.Reboot(ctx)
}
