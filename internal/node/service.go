//go:build linux

package node

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"time"

	"github.com/slipway-k8s/slipway/internal/layout"
	"github.com/slipway-k8s/slipway/internal/node/podnet"
	"github.com/slipway-k8s/slipway/internal/state"
)

const (
	// marks has the fingerprint of each unit that runs once, which outlasts its process.
	marks = "/run/slipway-marks"
	// steadyAfter is how long a process without a health check must have run.
	steadyAfter = 3 * time.Second
)

// MakeFolders makes a service's folders. They are the user's, so nothing removes them.
func MakeFolders(paths []string) error {
	var errs []error
	for _, path := range paths {
		errs = append(errs, os.MkdirAll(path, 0o755))
	}
	return errors.Join(errs...)
}

// Mark notes what the calling unit was started with.
func Mark(name string) error {
	if err := os.MkdirAll(marks, 0o755); err != nil {
		return err
	}
	return writeFile(filepath.Join(marks, name), []byte(os.Getenv(state.FingerprintVariable)), 0o644)
}

// retire forgets a process last, so that one that is cut short is done again.
func (h *host) retire(ctx context.Context, name string) error {
	p, err := h.declared(name)
	if err != nil {
		return err
	}
	if p.Pod {
		return h.removePods(ctx, []string{name})
	}
	if err := h.init.stop(ctx, name+".service"); err != nil {
		return err
	}
	if name == layout.PodNetworkUnit {
		if err := errors.Join(withdraw(layout.CNIConfig, entry{}), podnet.RemoveOwn()); err != nil {
			return err
		}
	}
	if err := errors.Join(h.disk.remove(ctx, layout.Definitions(name)), h.init.forget(ctx, name)); err != nil {
		return err
	}
	return h.disk.update(func(l *ledger) error {
		delete(l.Processes, name)
		return nil
	}, nil)
}
