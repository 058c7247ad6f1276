//go:build linux

package node

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"time"

	"github.com/slipway-k8s/slipway/internal/layout"
	"github.com/slipway-k8s/slipway/internal/state"
	"github.com/slipway-k8s/slipway/internal/wait"
	"github.com/slipway-k8s/slipway/internal/wire"
)

// errDamaged marks a record that no Slipway could read. One of a newer format is not damaged.
var errDamaged = errors.New("is damaged")

// errLost says that the inventory and its copy are both gone. It keeps a host that runs Slipway's units from passing for a blank one.
var errLost = fmt.Errorf("%s/%s and its copy in %s are lost; slipway apply rebuilds them", layout.Records, inventoryRecord, layout.Opt)

// readIntact takes a damaged record for a missing one.
func readIntact[T any](dir, name string) (*T, error) {
	record, err := readRecord[T](dir, name)
	if errors.Is(err, errDamaged) {
		return nil, nil
	}
	return record, err
}

// observeRecord is readIntact, and adds the path of a damaged record to a list.
func observeRecord[T any](dir, name string, damaged *[]string) (*T, error) {
	record, err := readRecord[T](dir, name)
	if errors.Is(err, errDamaged) {
		*damaged = append(*damaged, filepath.Join(dir, name))
		return nil, nil
	}
	return record, err
}

// intactInventory returns nil for a ledger that is missing or damaged.
func intactInventory(dir string) (*Inventory, error) {
	l, err := readIntact[Inventory](dir, inventoryRecord)
	if l == nil || l.Entries == nil || l.Processes == nil {
		return nil, err
	}
	return l, nil
}

// Inventory falls back on the copy, so a host with either of the two works as ever.
func (d *Store) Inventory() (*Inventory, error) {
	if l, err := intactInventory(d.records); l != nil || err != nil {
		return l, err
	}
	switch copied, err := intactInventory(d.spare); {
	case err != nil:
		return nil, err
	case copied != nil && copied.fitsCA():
		return copied, nil
	case exists(d.balancerUnit):
		return nil, errLost
	}
	return newInventory(), nil
}

// fitsCA tells a copy of this host's ledger from one that an earlier cluster left behind.
func (l *Inventory) fitsCA() bool {
	if l.Identity == nil {
		return true
	}
	ca, _ := loadFile(layout.CACert) // one that cannot be read vouches for nothing
	if ca == nil {
		return false
	}
	// The entry changes before the file, and the identity after it.
	digest := state.Digest(ca.Content)
	return digest == l.Entries[ca.Path].Written.Digest || digest == l.Identity.Digests[ca.Path]
}

// damagedInventories lists which of the two files of a ledger in use cannot be read.
func (d *Store) damagedInventories(inUse *Inventory) (paths []string, _ error) {
	for _, folder := range []string{d.records, d.spare} {
		l, err := intactInventory(folder)
		if err != nil {
			return nil, err
		}
		if path := filepath.Join(folder, inventoryRecord); l == nil && (inUse.Copied || exists(path)) {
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
	for _, name := range []string{historyRecord, issuedRecord} {
		// A history of a newer format stands in the way of nothing else.
		runs, err := readRecord[[]json.RawMessage](d.records, name)
		missing := runs == nil && err == nil && applied != nil && applied.Revision >= firstWithHistories
		if missing || errors.Is(err, errDamaged) {
			paths = append(paths, filepath.Join(d.records, name))
		}
	}
	_, _ = observeRecord[wire.SwapResult](d.records, resultRecord, &paths)
	return paths
}

// repairRecords writes the ledger's two files anew, and moves other damaged records to the saved
// files. The run then stores what other hosts have, as on any host that lacks a record.
func (r *restarter) repairRecords(ctx context.Context, _ wire.None) error {
	// A swap has its journal in memory, and nothing may be decided before its end.
	if _, err := readRecord[Journal](r.store.records, journalRecord); errors.Is(err, errDamaged) {
		if err := r.awaitRestartUnit(ctx); err != nil {
			return err
		}
	}
	return r.store.repair()
}

func (r *restarter) awaitRestartUnit(ctx context.Context) error {
	const timeout = 15 * time.Minute
	return wait.For(ctx, 200*time.Millisecond, timeout, func(string) {}, func(ctx context.Context) (string, error) {
		if r.units.inspect(ctx, layout.SwapUnit).Running {
			return "an earlier run's restart has not ended", nil
		}
		return "", nil
	})
}

func (d *Store) repair() error {
	var facts state.Host
	return d.update(func(l *Inventory) (err error) {
		if err := d.observeRecords(l, &facts); err != nil {
			return err
		}
		for _, path := range facts.Damaged {
			err = errors.Join(err, d.SaveCopy(path))
		}
		return err
	}, func() error {
		for _, path := range facts.Damaged {
			if name := filepath.Base(path); name != inventoryRecord {
				if err := d.removeRecord(name); err != nil {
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
