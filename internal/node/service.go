//go:build linux

package node

import (
	"context"
	"errors"
	"os"
	"time"

	"github.com/slipway-k8s/slipway/internal/layout"
	"github.com/slipway-k8s/slipway/internal/node/podnet"
	"github.com/slipway-k8s/slipway/internal/state"
)

// marks is the folder with a mark for each of the user's units.
const marks = "/run/slipway-marks"

// steadyAfter is how long a process without a health check must have run.
const steadyAfter = 3 * time.Second

// MakeFolders makes a service's folders. They are the user's, so nothing removes them.
func MakeFolders(paths []string) error {
	var errs []error
	for _, path := range paths {
		errs = append(errs, os.MkdirAll(path, 0o755))
	}
	return errors.Join(errs...)
}

// mark is what is known of the latest run of one of the user's units.
type mark struct {
	Fingerprint string `json:"fingerprint"`
	Run         string `json:"run"`
	// Done says that its program has ended by itself, and succeeded.
	Done bool `json:"done"`
}

// Mark notes what systemd tells a command that runs after a unit's start, or after its end.
func Mark(name string) error {
	done := os.Getenv("EXIT_CODE") == "exited" && os.Getenv("EXIT_STATUS") == "0"
	return writeRecord(marks, name, mark{os.Getenv(state.FingerprintVariable), os.Getenv("INVOCATION_ID"), done})
}

// markOf returns the zero value for a unit that has not run since the boot, or is not the user's.
func markOf(name string) mark {
	if found, _ := readRecord[mark](marks, name); found != nil {
		return *found
	}
	return mark{}
}

// retire forgets a process last, so that one that is cut short is done again.
func (s *supervisor) retire(ctx context.Context, name string) error {
	p, err := s.store.Process(name)
	if err != nil {
		return err
	}
	if p.Pod {
		return s.removePods(ctx, []string{name})
	}
	if err := s.units.stop(ctx, name+".service"); err != nil {
		return err
	}
	killCgroup(layout.ImageNamespace + "/" + name)
	if name == layout.PodNetworkUnit {
		if err := errors.Join(removeDurably(layout.CNIConfig), podnet.RemoveOwn()); err != nil {
			return err
		}
	}
	if err := errors.Join(s.store.RemoveFiles(ctx, layout.Definitions(name)), s.units.forget(ctx, name)); err != nil {
		return err
	}
	return s.store.update(func(l *Inventory) error {
		delete(l.Processes, name)
		return nil
	}, nil)
}
