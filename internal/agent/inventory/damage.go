package inventory

import (
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"

	"github.com/slipway-k8s/slipway/internal/agent/hostfs"
	"github.com/slipway-k8s/slipway/internal/model/agentapi"
	"github.com/slipway-k8s/slipway/internal/model/layout"
	"github.com/slipway-k8s/slipway/internal/model/state"
)

// ErrLost says that the inventory and its copy are both gone. It keeps a host that runs Slipway's units from passing for a blank one.
var ErrLost = fmt.Errorf("%s/%s and its copy in %s are lost; slipway apply rebuilds them", layout.Records, InventoryRecord, layout.Opt)

// observeRecord is hostfs.ReadIntact, and adds the path of a damaged record to a list.
func observeRecord[T any](dir, name string, record **T, damaged *[]string) (err error) {
	if *record, err = hostfs.ReadRecord[T](dir, name); errors.Is(err, hostfs.ErrDamaged) {
		*damaged = append(*damaged, filepath.Join(dir, name))
		return nil
	}
	return err
}

// intactInventory returns nil for an inventory that is missing or damaged.
func intactInventory(dir string) (*Inventory, error) {
	inv, err := hostfs.ReadIntact[Inventory](dir, InventoryRecord)
	if inv == nil || inv.Entries == nil || inv.Processes == nil {
		return nil, err
	}
	return inv, nil
}

// Inventory reads the inventory, or its copy if that is all that is left. A blank host has an empty one, and an
// installed host that has lost both gives ErrLost.
func (s *Store) Inventory() (*Inventory, error) {
	if inv, err := intactInventory(s.Records); inv != nil || err != nil {
		return inv, err
	}
	switch copied, err := intactInventory(s.Spare); {
	case err != nil:
		return nil, err
	case copied != nil && copied.fitsCA():
		return copied, nil
	case hostfs.Exists(s.balancerUnit):
		return nil, ErrLost
	}
	return New(), nil
}

// fitsCA tells a copy of this host's inventory from one that an earlier cluster left behind.
func (inv *Inventory) fitsCA() bool {
	if inv.Identity == nil {
		return true
	}
	ca, _ := hostfs.LoadFile(layout.CACert) // one that cannot be read vouches for nothing
	if ca == nil {
		return false
	}
	// The entry changes before the file, and the identity after it.
	digest := state.Digest(ca.Content)
	return digest == inv.Entries[ca.Path].Written.Digest || digest == inv.Identity.Digests[ca.Path]
}

// damagedInventories lists which of the two files of an inventory in use cannot be read.
func (s *Store) damagedInventories(inUse *Inventory) (paths []string, _ error) {
	for _, folder := range []string{s.Records, s.Spare} {
		inv, err := intactInventory(folder)
		if err != nil {
			return nil, err
		}
		if path := filepath.Join(folder, InventoryRecord); inv == nil && (inUse.Copied || hostfs.Exists(path)) {
			paths = append(paths, path)
		}
	}
	return paths, nil
}

// firstWithHistories is the first revision that stores both records of the history with the applied spec.
const firstWithHistories = 7

// damagedLogs lists those of the history's records and the last restart's result that are damaged, or should be there and are not.
func (s *Store) damagedLogs(applied *state.Applied) []string {
	var paths []string
	for _, name := range []string{HistoryRecord, IssuedRecord} {
		// A history of a newer format stands in the way of nothing else.
		runs, err := hostfs.ReadRecord[[]json.RawMessage](s.Records, name)
		missing := runs == nil && err == nil && applied != nil && applied.Revision >= firstWithHistories
		if missing || errors.Is(err, hostfs.ErrDamaged) {
			paths = append(paths, filepath.Join(s.Records, name))
		}
	}
	_ = observeRecord(s.Records, ResultRecord, new(*agentapi.RestartResult), &paths)
	return paths
}

// Repair writes the inventory and its copy anew, and moves other damaged records to the saved files.
func (s *Store) Repair() error {
	var facts state.Host
	return s.Update(func(inv *Inventory) (err error) {
		if err := s.ObserveRecords(inv, &facts); err != nil {
			return err
		}
		for _, path := range facts.Damaged {
			err = errors.Join(err, s.SaveCopy(path))
		}
		return err
	}, func() error {
		for _, path := range facts.Damaged {
			if name := filepath.Base(path); name != InventoryRecord {
				if err := s.RemoveRecord(name); err != nil {
					return err
				}
			}
		}
		if facts.Applied == nil {
			return nil
		}
		return s.beginHistories()
	})
}
