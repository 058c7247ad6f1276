//go:build linux

package inventory

import (
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"

	"github.com/slipway-k8s/slipway/internal/layout"
	"github.com/slipway-k8s/slipway/internal/node/hostfs"
	"github.com/slipway-k8s/slipway/internal/state"
	"github.com/slipway-k8s/slipway/internal/wire"
)

// ErrLost says that the inventory and its copy are both gone. It keeps a host that runs Slipway's units from passing for a blank one.
var ErrLost = fmt.Errorf("%s/%s and its copy in %s are lost; slipway apply rebuilds them", layout.Records, InventoryRecord, layout.Opt)

// observeRecord is readIntact, and adds the path of a damaged record to a list.
func observeRecord[T any](dir, name string, damaged *[]string) (*T, error) {
	record, err := hostfs.ReadRecord[T](dir, name)
	if errors.Is(err, hostfs.ErrDamaged) {
		*damaged = append(*damaged, filepath.Join(dir, name))
		return nil, nil
	}
	return record, err
}

// intactInventory returns nil for a ledger that is missing or damaged.
func intactInventory(dir string) (*Inventory, error) {
	l, err := hostfs.ReadIntact[Inventory](dir, InventoryRecord)
	if l == nil || l.Entries == nil || l.Processes == nil {
		return nil, err
	}
	return l, nil
}

// Inventory falls back on the copy, so a host with either of the two works as ever.
func (d *Store) Inventory() (*Inventory, error) {
	if l, err := intactInventory(d.Records); l != nil || err != nil {
		return l, err
	}
	switch copied, err := intactInventory(d.Spare); {
	case err != nil:
		return nil, err
	case copied != nil && copied.fitsCA():
		return copied, nil
	case hostfs.Exists(d.balancerUnit):
		return nil, ErrLost
	}
	return New(), nil
}

// fitsCA tells a copy of this host's ledger from one that an earlier cluster left behind.
func (l *Inventory) fitsCA() bool {
	if l.Identity == nil {
		return true
	}
	ca, _ := hostfs.LoadFile(layout.CACert) // one that cannot be read vouches for nothing
	if ca == nil {
		return false
	}
	// The entry changes before the file, and the identity after it.
	digest := state.Digest(ca.Content)
	return digest == l.Entries[ca.Path].Written.Digest || digest == l.Identity.Digests[ca.Path]
}

// damagedInventories lists which of the two files of a ledger in use cannot be read.
func (d *Store) damagedInventories(inUse *Inventory) (paths []string, _ error) {
	for _, folder := range []string{d.Records, d.Spare} {
		l, err := intactInventory(folder)
		if err != nil {
			return nil, err
		}
		if path := filepath.Join(folder, InventoryRecord); l == nil && (inUse.Copied || hostfs.Exists(path)) {
			paths = append(paths, path)
		}
	}
	return paths, nil
}

// firstWithHistories is the first revision that stores both records of the history with the applied spec.
const firstWithHistories = 7

// damagedLogs lists those of the history's records and the last swap's result that are damaged, or should be there and are not.
func (d *Store) damagedLogs(applied *state.Applied) []string {
	var paths []string
	for _, name := range []string{HistoryRecord, IssuedRecord} {
		// A history of a newer format stands in the way of nothing else.
		runs, err := hostfs.ReadRecord[[]json.RawMessage](d.Records, name)
		missing := runs == nil && err == nil && applied != nil && applied.Revision >= firstWithHistories
		if missing || errors.Is(err, hostfs.ErrDamaged) {
			paths = append(paths, filepath.Join(d.Records, name))
		}
	}
	_, _ = observeRecord[wire.SwapResult](d.Records, ResultRecord, &paths)
	return paths
}

func (d *Store) Repair() error {
	var facts state.Host
	return d.Update(func(l *Inventory) (err error) {
		if err := d.ObserveRecords(l, &facts); err != nil {
			return err
		}
		for _, path := range facts.Damaged {
			err = errors.Join(err, d.SaveCopy(path))
		}
		return err
	}, func() error {
		for _, path := range facts.Damaged {
			if name := filepath.Base(path); name != InventoryRecord {
				if err := d.RemoveRecord(name); err != nil {
					return err
				}
			}
		}
		if facts.Applied == nil {
			return nil
		}
		return d.beginHistories()
	})
}
