package inventory

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/slipway-k8s/slipway/internal/agent/hostfs"
	"github.com/slipway-k8s/slipway/internal/model/agentapi"
	"github.com/slipway-k8s/slipway/internal/model/layout"
	"github.com/slipway-k8s/slipway/internal/model/state"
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

// Store reads and changes the inventory, the files that it lists, and the records beside it.
type Store struct {
	// Root comes before the paths that a restart finds by itself. It is empty except in tests.
	Root string
	// Records is the folder with the inventory and the other records.
	Records string
	// Spare is the folder with the inventory's copy. No other host could give back what only the inventory knows.
	Spare string
	// balancerUnit exists on each host of a cluster, and on none that kubeadm has or was given.
	balancerUnit string
	// mu orders changes of the inventory and of the files that it lists.
	mu sync.Mutex
}

// Manifest returns the path of a static pod's manifest.
func (s *Store) Manifest(pod string) string { return s.Root + layout.Manifest(pod) }

// writeInventory writes the copy first, so that the copy never lacks an entry that the inventory has.
func (s *Store) writeInventory(inv *Inventory) error {
	inv.Copied = true
	if err := hostfs.ReplaceRecord(s.Spare, InventoryRecord, inv); err != nil {
		return err
	}
	return hostfs.WriteRecord(s.Records, InventoryRecord, inv)
}

// whileLocked does the work while no other can change the records, not even another process such as a restart.
func (s *Store) whileLocked(work func() error) error {
	if err := os.MkdirAll(s.Records, 0o700); err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	folder, err := hostfs.LockPath(s.Records, unix.LOCK_EX)
	if err != nil {
		return err
	}
	defer folder.Close()
	return work()
}

// Update changes the inventory, saves it, and then does the work that the change
// announces, if there is any.
func (s *Store) Update(change func(*Inventory) error, work func() error) error {
	return s.whileLocked(func() error {
		inv, err := s.Inventory()
		if err != nil {
			return err
		}
		if err := change(inv); err != nil {
			return err
		}
		if err := s.writeInventory(inv); err != nil || work == nil {
			return err
		}
		return work()
	})
}

// SetIdentity records the host's place in its cluster. It refuses an identity of another cluster.
func (s *Store) SetIdentity(_ context.Context, identity state.Identity) error {
	return s.Update(func(inv *Inventory) error {
		if inv.Identity != nil && inv.Identity.ClusterID != identity.ClusterID {
			return fmt.Errorf("this host belongs to cluster %s (ID %s)", inv.Identity.Cluster, inv.Identity.ClusterID)
		}
		inv.Identity = &identity
		return nil
	}, nil)
}

// RecordWriter returns a handler that replaces a record.
func RecordWriter[T any](s *Store, name string) func(context.Context, T) error {
	return func(_ context.Context, record T) error { return hostfs.ReplaceRecord(s.Records, name, record) }
}

// RemoveRecord removes a record, if it is there.
func (s *Store) RemoveRecord(name string) error {
	return hostfs.RemoveDurably(filepath.Join(s.Records, name))
}

// RemoveAllButInventory removes the inventory's copy and every other record. The inventory itself stays, so
// that an uninstall that is interrupted can be run again.
func (s *Store) RemoveAllButInventory(trees *hostfs.TreeRemover) error {
	return errors.Join(hostfs.RemoveDurably(filepath.Join(s.Spare, InventoryRecord)), trees.Empty(s.Records, []string{InventoryRecord}))
}

// LocalStore returns the store of the host that the agent runs on.
func LocalStore() *Store {
	return &Store{Records: layout.Records, Spare: layout.Opt, balancerUnit: layout.Units + "/" + layout.BalancerUnit + ".service"}
}

// Process returns the entry of a process, or an error if the process is not installed.
func (s *Store) Process(name string) (ProcessEntry, error) {
	inv, err := s.Inventory()
	if err != nil {
		return ProcessEntry{}, err
	}
	p, ok := inv.Processes[name]
	if !ok {
		return p, fmt.Errorf("%s is not installed on this host", name)
	}
	return p, nil
}

// RequestRestart records that a process should be restarted. It restarts nothing.
func (s *Store) RequestRestart(_ context.Context, req agentapi.RestartRequest) error {
	return s.Update(func(inv *Inventory) error {
		p, ok := inv.Processes[req.Process]
		if !ok {
			return fmt.Errorf("%s is not installed on this host", req.Process)
		}
		p.Request = req.Request
		inv.Processes[req.Process] = p
		return nil
	}, nil)
}

// PutApplied stores the applied spec. It creates the history's records first, so a host that has an applied spec
// and no history is known to have lost the history.
func (s *Store) PutApplied(_ context.Context, applied state.Applied) error {
	return s.whileLocked(func() error {
		if err := s.beginHistories(); err != nil {
			return err
		}
		return hostfs.ReplaceRecord(s.Records, AppliedRecord, applied)
	})
}
