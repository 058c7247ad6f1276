//go:build linux

package node

import (
	"context"
	"errors"
	"path/filepath"
	"reflect"

	"github.com/slipway-k8s/slipway/internal/state"
	"github.com/slipway-k8s/slipway/internal/wire"
)

// The history is in two records. The run that holds the host's lock replaces the one of changes.
// Credentials are issued without that lock, so theirs is only ever added to.

func (h *host) history(context.Context, wire.None) ([]state.Run, error) {
	changes, err := h.disk.runs(historyRecord)
	if err != nil {
		return nil, err
	}
	credentials, err := h.disk.runs(issuedRecord)
	return append(changes, credentials...), err
}

func (h *host) putHistory(_ context.Context, runs []state.Run) error {
	changes, credentials := state.SplitHistory(runs)
	return errors.Join(replaceRecord(h.disk, historyRecord, changes), h.disk.addCredentials(credentials))
}

// putApplied begins the history first, so that a host with an applied spec and no history has lost that.
func (h *host) putApplied(_ context.Context, applied state.Applied) error {
	unlock, err := h.disk.lock()
	if err != nil {
		return err
	}
	defer unlock()
	if err := h.disk.beginHistories(); err != nil {
		return err
	}
	return replaceRecord(h.disk, appliedRecord, applied)
}

// beginHistories needs the records' lock.
func (d *disk) beginHistories() error {
	for _, name := range []string{historyRecord, issuedRecord} {
		if !exists(filepath.Join(d.records, name)) {
			if err := writeRecord(d, name, []state.Run{}); err != nil {
				return err
			}
		}
	}
	return nil
}

func (h *host) noteCredential(_ context.Context, run state.Run) error {
	l, err := h.disk.ledger()
	switch {
	case err != nil:
		return err
	case l.Identity == nil || !l.Identity.ControlPlane:
		return errors.New("this host is of no control plane")
	case run.Credential == nil:
		return errors.New("the entry is of no credential")
	}
	return h.disk.addCredentials([]state.Run{run})
}

func (d *disk) addCredentials(runs []state.Run) error {
	if len(runs) == 0 {
		return nil
	}
	unlock, err := d.lock()
	if err != nil {
		return err
	}
	defer unlock()
	known, err := d.runs(issuedRecord)
	if err != nil {
		return err
	}
	merged := state.MergeHistory(known, runs)
	if reflect.DeepEqual(merged, known) {
		return nil
	}
	return writeRecord(d, issuedRecord, merged)
}

// runs takes a damaged record for an empty one. The next run restores it from the other hosts.
func (d *disk) runs(record string) ([]state.Run, error) {
	runs, err := readIntact[[]state.Run](d, record)
	if runs == nil {
		return nil, err
	}
	return *runs, err
}
