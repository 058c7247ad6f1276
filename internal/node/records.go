//go:build linux

package node

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/slipway-k8s/slipway/internal/layout"
	"github.com/slipway-k8s/slipway/internal/state"
)

// recordFormat is the version of every file in the records folder.
const recordFormat = 1

// The files in the records folder.
const (
	inventoryRecord  = "host.json"
	appliedRecord    = "applied.json"
	newKeysRecord    = "new-keys.json"
	membershipRecord = "roster.json"
	upgradeRecord    = "course.json"
	queueRecord      = "queue.json"
	historyRecord    = "history.json"
	issuedRecord     = "credentials.json"
	journalRecord    = "swap.json"
	resultRecord     = "swap-result.json"
)

// Inventory is what Slipway has put on this host. An entry is saved before the
// thing it describes is made, so nothing installed is ever unaccounted for.
type Inventory struct {
	Identity  *state.Identity         `json:"identity,omitempty"`
	Entries   map[string]Entry        `json:"entries"`
	Processes map[string]ProcessEntry `json:"processes"`
	Sysctls   []string                `json:"sysctls,omitempty"`
	// Images are the references that were imported.
	Images []string `json:"images,omitempty"`
	// Copied says that the ledger has a copy, which an earlier Slipway did not make.
	Copied bool `json:"copied,omitempty"`
	// Superseded is the last generation of which the host learned that it was newer than its own.
	Superseded int `json:"superseded,omitempty"`
	state.Legacy
}

type Kind string

const (
	kindFile Kind = "file" // or link
	kindKey  Kind = "key"  // of the key set
	kindCert Kind = "certificate"
	kindPart Kind = "part" // a certificate's other file
	kindDir  Kind = "dir"
	kindData Kind = "data" // a folder whose contents belong to the cluster
)

type Entry struct {
	Kind Kind `json:"kind"`
	// Written is what Slipway last put in a file.
	Written state.File `json:"written,omitzero"`
	Secret  bool       `json:"secret,omitempty"`
	// Original is the copy of a file that was at the path before Slipway.
	Original string `json:"original,omitempty"`
	// Existed says that a folder was there before Slipway, holding Kept.
	Existed bool     `json:"existed,omitempty"`
	Kept    []string `json:"kept,omitempty"`
	// Owner is the user and group that a folder was given to.
	Owner string `json:"owner,omitempty"`
	// Form and CA say how to read a certificate.
	Form state.Form `json:"form,omitempty"`
	CA   state.CA   `json:"ca,omitempty"`
	// Serial is that of the key set when a certificate was issued.
	Serial int `json:"serial,omitempty"`
}

type ProcessEntry struct {
	state.Runner
	// Outdated is the run that was under way when its files were last replaced.
	Outdated string        `json:"outdated,omitempty"`
	Request  state.Request `json:"request,omitzero"`
}

// started records a new start by r, which answers any request.
func (l *Inventory) started(r state.Runner, outdated string) {
	request := l.Processes[r.Name].Request
	request.Open = false
	l.Processes[r.Name] = ProcessEntry{r, outdated, request}
}

// Store is the host's files, as the ledger accounts for them.
type Store struct {
	// root comes before the paths that a swap finds by itself. It is empty except in tests.
	root    string
	records string
	// spare is the folder with the ledger's copy. No other host could give back what only the ledger knows.
	spare string
	// balancerUnit exists on each host of a cluster, and on none that kubeadm has or was given.
	balancerUnit string
	// mu orders changes of the ledger and of the files that it lists.
	mu sync.Mutex
}

func (d *Store) manifest(pod string) string { return d.root + layout.Manifest(pod) }

type envelope[T any] struct {
	Format int `json:"format"`
	Record T   `json:"record"`
}

// readRecord returns nil for a record that does not exist.
func readRecord[T any](dir, name string) (*T, error) {
	path := filepath.Join(dir, name)
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	var outer envelope[json.RawMessage]
	if err := json.Unmarshal(data, &outer); err != nil {
		return nil, fmt.Errorf("%s %w: %w", path, errDamaged, err)
	}
	if outer.Format > recordFormat {
		return nil, fmt.Errorf("%s has format %d and this Slipway reads up to %d: use a newer Slipway", path, outer.Format, recordFormat)
	}
	if outer.Format < 1 {
		return nil, fmt.Errorf("%s %w: it names no format", path, errDamaged)
	}
	record := new(T)
	if err := json.Unmarshal(outer.Record, record); err != nil {
		return nil, fmt.Errorf("%s %w: %w", path, errDamaged, err)
	}
	return record, nil
}

func writeRecord[T any](dir, name string, record T) error {
	data, err := json.Marshal(envelope[T]{recordFormat, record})
	if err != nil {
		return err
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	return writeFile(filepath.Join(dir, name), data, 0o600)
}

// replaceRecord is writeRecord, but leaves a record of a newer format as it is.
func replaceRecord[T any](dir, name string, record T) error {
	if _, err := readIntact[json.RawMessage](dir, name); err != nil {
		return err
	}
	return writeRecord(dir, name, record)
}

func newInventory() *Inventory {
	return &Inventory{Entries: map[string]Entry{}, Processes: map[string]ProcessEntry{}}
}

// writeInventory writes the copy first, so that it never lacks what the ledger has announced.
func (d *Store) writeInventory(l *Inventory) error {
	l.Copied = true
	if err := replaceRecord(d.spare, inventoryRecord, l); err != nil {
		return err
	}
	return writeRecord(d.records, inventoryRecord, l)
}

// lock keeps others from changing the records, also those in another process, such as a swap.
func (d *Store) lock() (unlock func(), _ error) {
	if err := os.MkdirAll(d.records, 0o700); err != nil {
		return nil, err
	}
	d.mu.Lock()
	folder, err := lockPath(d.records, unix.LOCK_EX)
	if err != nil {
		d.mu.Unlock()
		return nil, err
	}
	return func() {
		_ = folder.Close()
		d.mu.Unlock()
	}, nil
}

// update changes the ledger, saves it, and then does the work that the change
// announces, if there is any.
func (d *Store) update(change func(*Inventory) error, work func() error) error {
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

func (d *Store) setIdentity(_ context.Context, identity state.Identity) error {
	return d.update(func(l *Inventory) error {
		if l.Identity != nil && l.Identity.ClusterID != identity.ClusterID {
			return fmt.Errorf("this host belongs to cluster %s (ID %s)", l.Identity.Cluster, l.Identity.ClusterID)
		}
		l.Identity = &identity
		return nil
	}, nil)
}

// recordWriter returns a handler that replaces a record.
func recordWriter[T any](d *Store, name string) func(context.Context, T) error {
	return func(_ context.Context, record T) error { return replaceRecord(d.records, name, record) }
}

func (d *Store) removeRecord(name string) error {
	return removeDurably(filepath.Join(d.records, name))
}

// RemoveAllButInventory removes the ledger's copy and every other record. The ledger itself stays, so
// that an uninstall that is interrupted can be run again.
func (d *Store) RemoveAllButInventory(trees *treeRemover) error {
	return errors.Join(removeDurably(filepath.Join(d.spare, inventoryRecord)), trees.empty(d.records, []string{inventoryRecord}))
}

// localStore returns the store of the host that the agent runs on.
func localStore() *Store {
	return &Store{records: layout.Records, spare: layout.Opt, balancerUnit: layout.Units + "/" + layout.BalancerUnit + ".service"}
}

// addExisting enters a file as if Slipway had written it, unless it is missing or has an entry already.
func (l *Inventory) addExisting(path string, e Entry) error {
	f, err := loadFile(path)
	if _, known := l.Entries[path]; f != nil && !known {
		e.Written = describe(*f)
		l.Entries[path] = e
	}
	return err
}
