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

// The host's copy of the cluster's history is in two records. The run that holds the host's lock replaces the
// record of changes. Credentials are issued without that lock, so their record is only ever added to.

// History returns the runs that changed the cluster, and then those that issued credentials.
func (s *Store) History(context.Context, agentapi.None) ([]state.Run, error) {
	changes, err := s.runs(HistoryRecord)
	if err != nil {
		return nil, err
	}
	credentials, err := s.runs(IssuedRecord)
	return append(changes, credentials...), err
}

// PutHistory replaces the runs that changed the cluster, and adds those that issued credentials.
func (s *Store) PutHistory(_ context.Context, runs []state.Run) error {
	changes, credentials := state.SplitHistory(runs)
	return errors.Join(hostfs.ReplaceRecord(s.Records, HistoryRecord, changes), s.addCredentials(credentials))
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
func (s *Store) NoteCredential(_ context.Context, run state.Run) error {
	inv, err := s.Inventory()
	switch {
	case err != nil:
		return err
	case inv.Identity == nil || !inv.Identity.ControlPlane:
		return errors.New("this host is of no control plane")
	case run.Credential == nil:
		return errors.New("the entry is of no credential")
	}
	return s.addCredentials([]state.Run{run})
}

func (s *Store) addCredentials(runs []state.Run) error {
	if len(runs) == 0 {
		return nil
	}
	return s.whileLocked(func() error {
		known, err := s.runs(IssuedRecord)
		if err != nil {
			return err
		}
		merged := state.MergeHistory(known, runs)
		if reflect.DeepEqual(merged, known) {
			return nil
		}
		return hostfs.WriteRecord(s.Records, IssuedRecord, merged)
	})
}

// runs reads one of the two records. A damaged one counts as empty, and the next run restores it from the other
// hosts.
func (s *Store) runs(record string) ([]state.Run, error) {
	runs, err := hostfs.ReadIntact[[]state.Run](s.Records, record)
	if runs == nil {
		return nil, err
	}
	return *runs, err
}
