//go:build linux

package inventory

import (
	"context"
	"errors"
	"path/filepath"
	"reflect"

	"github.com/slipway-k8s/slipway/internal/agent/hostfs"
	"github.com/slipway-k8s/slipway/internal/model/agentapi"
	"github.com/slipway-k8s/slipway/internal/model/state"
)

// History is the host's copy of the cluster's history. It is in two records. The run that holds the
// host's lock replaces the record of changes. Credentials are issued without that lock, so their
// record is only ever added to.
type History struct {
	store *Store
}

// NewHistory returns the history that is kept in a store.
func NewHistory(store *Store) *History {
	return &History{store: store}
}

// Read returns the runs that changed the cluster, and then those that issued credentials.
func (h *History) Read(context.Context, agentapi.None) ([]state.Run, error) {
	changes, err := h.runs(HistoryRecord)
	if err != nil {
		return nil, err
	}
	credentials, err := h.runs(IssuedRecord)
	return append(changes, credentials...), err
}

// Put replaces the runs that changed the cluster, and adds those that issued credentials.
func (h *History) Put(_ context.Context, runs []state.Run) error {
	changes, credentials := state.SplitHistory(runs)
	return errors.Join(hostfs.ReplaceRecord(h.store.Records, HistoryRecord, changes), h.addCredentials(credentials))
}

// beginHistories creates those of the history's records that are missing. The caller must hold the records' lock.
func (s *Store) beginHistories() error {
	for _, name := range []string{HistoryRecord, IssuedRecord} {
		if !hostfs.Exists(filepath.Join(s.Records, name)) {
			if err := hostfs.WriteRecord(s.Records, name, []state.Run{}); err != nil {
				return err
			}
		}
	}
	return nil
}

// NoteCredential adds a run that issued a credential. It does not need the host's lock.
func (h *History) NoteCredential(_ context.Context, run state.Run) error {
	inv, err := h.store.Inventory()
	switch {
	case err != nil:
		return err
	case inv.Identity == nil || !inv.Identity.ControlPlane:
		return errors.New("this host is of no control plane")
	case run.Credential == nil:
		return errors.New("the entry is of no credential")
	}
	return h.addCredentials([]state.Run{run})
}

func (h *History) addCredentials(runs []state.Run) error {
	if len(runs) == 0 {
		return nil
	}
	unlock, err := h.store.lock()
	if err != nil {
		return err
	}
	defer unlock()
	known, err := h.runs(IssuedRecord)
	if err != nil {
		return err
	}
	merged := state.MergeHistory(known, runs)
	if reflect.DeepEqual(merged, known) {
		return nil
	}
	return hostfs.WriteRecord(h.store.Records, IssuedRecord, merged)
}

// runs reads one of the two records. A damaged one counts as empty, and the next run restores it from the other
// hosts.
func (h *History) runs(record string) ([]state.Run, error) {
	runs, err := hostfs.ReadIntact[[]state.Run](h.store.Records, record)
	if runs == nil {
		return nil, err
	}
	return *runs, err
}
