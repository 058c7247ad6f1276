//go:build linux

package inventory

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/slipway-k8s/slipway/internal/layout"
	"github.com/slipway-k8s/slipway/internal/node/hostfs"
	"github.com/slipway-k8s/slipway/internal/state"
	"github.com/slipway-k8s/slipway/internal/wire"
)

// The files in the records folder.
const (
	InventoryRecord  = "host.json"
	AppliedRecord    = "applied.json"
	newKeysRecord    = "new-keys.json"
	MembershipRecord = "roster.json"
	UpgradeRecord    = "course.json"
	QueueRecord      = "queue.json"
	HistoryRecord    = "history.json"
	IssuedRecord     = "credentials.json"
	JournalRecord    = "swap.json"
	ResultRecord     = "swap-result.json"
)

// Store is the host's files, as the ledger accounts for them.
type Store struct {
	// Root comes before the paths that a swap finds by itself. It is empty except in tests.
	Root    string
	Records string
	// Spare is the folder with the ledger's copy. No other host could give back what only the ledger knows.
	Spare string
	// balancerUnit exists on each host of a cluster, and on none that kubeadm has or was given.
	balancerUnit string
	// mu orders changes of the ledger and of the files that it lists.
	mu sync.Mutex
}

func (d *Store) Manifest(pod string) string { return d.Root + layout.Manifest(pod) }

// writeInventory writes the copy first, so that it never lacks what the ledger has announced.
func (d *Store) writeInventory(l *Inventory) error {
	l.Copied = true
	if err := hostfs.ReplaceRecord(d.Spare, InventoryRecord, l); err != nil {
		return err
	}
	return hostfs.WriteRecord(d.Records, InventoryRecord, l)
}

// lock keeps others from changing the records, also those in another process, such as a swap.
func (d *Store) lock() (unlock func(), _ error) {
	if err := os.MkdirAll(d.Records, 0o700); err != nil {
		return nil, err
	}
	d.mu.Lock()
	folder, err := hostfs.LockPath(d.Records, unix.LOCK_EX)
	if err != nil {
		d.mu.Unlock()
		return nil, err
	}
	return func() {
		_ = folder.Close()
		d.mu.Unlock()
	}, nil
}

// Update changes the ledger, saves it, and then does the work that the change
// announces, if there is any.
func (d *Store) Update(change func(*Inventory) error, work func() error) error {
	unlock, err := d.lock()
	if err != nil {
		return err
	}
	defer unlock()
	l, err := d.Inventory()
	if err != nil {
		return err
	}
	if err := change(l); err != nil {
		return err
	}
	if err := d.writeInventory(l); err != nil || work == nil {
		return err
	}
	return work()
}

func (d *Store) SetIdentity(_ context.Context, identity state.Identity) error {
	return d.Update(func(l *Inventory) error {
		if l.Identity != nil && l.Identity.ClusterID != identity.ClusterID {
			return fmt.Errorf("this host belongs to cluster %s (ID %s)", l.Identity.Cluster, l.Identity.ClusterID)
		}
		l.Identity = &identity
		return nil
	}, nil)
}

// RecordWriter returns a handler that replaces a record.
func RecordWriter[T any](d *Store, name string) func(context.Context, T) error {
	return func(_ context.Context, record T) error { return hostfs.ReplaceRecord(d.Records, name, record) }
}

func (d *Store) RemoveRecord(name string) error {
	return hostfs.RemoveDurably(filepath.Join(d.Records, name))
}

// RemoveAllButInventory removes the ledger's copy and every other record. The ledger itself stays, so
// that an uninstall that is interrupted can be run again.
func (d *Store) RemoveAllButInventory(trees *hostfs.TreeRemover) error {
	return errors.Join(hostfs.RemoveDurably(filepath.Join(d.Spare, InventoryRecord)), trees.Empty(d.Records, []string{InventoryRecord}))
}

// LocalStore returns the store of the host that the agent runs on.
func LocalStore() *Store {
	return &Store{Records: layout.Records, Spare: layout.Opt, balancerUnit: layout.Units + "/" + layout.BalancerUnit + ".service"}
}

func (d *Store) Process(name string) (ProcessEntry, error) {
	l, err := d.Inventory()
	if err != nil {
		return ProcessEntry{}, err
	}
	p, ok := l.Processes[name]
	if !ok {
		return p, fmt.Errorf("%s is not installed on this host", name)
	}
	return p, nil
}

func (d *Store) RequestRestart(_ context.Context, req wire.RestartRequest) error {
	return d.Update(func(l *Inventory) error {
		p, ok := l.Processes[req.Process]
		if !ok {
			return fmt.Errorf("%s is not installed on this host", req.Process)
		}
		p.Request = req.Request
		l.Processes[req.Process] = p
		return nil
	}, nil)
}

// PutApplied begins the history first, so that a host with an applied spec and no history has lost that.
func (d *Store) PutApplied(_ context.Context, applied state.Applied) error {
	unlock, err := d.lock()
	if err != nil {
		return err
	}
	defer unlock()
	if err := d.beginHistories(); err != nil {
		return err
	}
	return hostfs.ReplaceRecord(d.Records, AppliedRecord, applied)
}
