//go:build linux

package inventory

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/slipway-k8s/slipway/internal/node/hostfs"
	"github.com/slipway-k8s/slipway/internal/state"
	"github.com/slipway-k8s/slipway/internal/wire"
)

// Rebuild completes a reconstructed ledger with what the host should have, and stores it.
// It refuses unless the ledger and its copy are both lost.
func (d *Store) Rebuild(l *Inventory, req wire.RebuildRequest) error {
	unlock, err := d.lock()
	if err != nil {
		return err
	}
	defer unlock()
	if _, err := d.Inventory(); !errors.Is(err, ErrLost) {
		return errors.Join(err, errors.New("this host has not lost its ledger"))
	}
	damaged, err := d.damagedInventories(l)
	for _, path := range damaged {
		err = errors.Join(err, d.SaveCopy(path))
	}
	if err := errors.Join(err, d.enter(l, req)); err != nil {
		return err
	}
	return d.writeInventory(l)
}

// namesBeside lists what in a folder matches none of the patterns.
func namesBeside(dir string, patterns []string) ([]string, error) {
	children, err := os.ReadDir(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	var names []string
	for _, child := range children {
		matches := func(pattern string) bool {
			matched, _ := filepath.Match(pattern, child.Name()) // a malformed pattern matches nothing
			return matched
		}
		if !slices.ContainsFunc(patterns, matches) {
			names = append(names, child.Name())
		}
	}
	return names, err
}

func (d *Store) enter(l *Inventory, req wire.RebuildRequest) error {
	l.Identity, l.Sysctls, l.Images = &req.Identity, req.Sysctls, req.Images
	for _, dir := range req.Dirs {
		e := Entry{Kind: kindDir, Owner: dir.Owner}
		if dir.Data {
			kept, err := namesBeside(dir.Path, req.Made[dir.Path])
			if err != nil {
				return err
			}
			e.Kind, e.Kept = KindData, kept
		}
		l.Entries[dir.Path] = e
	}
	for _, want := range req.Files {
		present, err := hostfs.LoadFile(want.Path)
		if err != nil {
			return err
		}
		if present == nil {
			continue
		}
		// A hand edit cannot be told from what Slipway wrote for an earlier cluster file. Either may hold a secret.
		differs := hostfs.Describe(*present) != want.File
		if differs {
			if _, err := d.save(*present); err != nil {
				return err
			}
		}
		l.Entries[want.Path] = Entry{Kind: KindFile, Written: hostfs.Describe(*present), Secret: want.Secret || differs}
	}
	for _, cert := range req.Certificates {
		if cert.Form == state.Pair {
			// A file that cannot be read must not keep the host without a ledger.
			_ = l.AddExisting(cert.Path, Entry{Kind: KindCert, Form: state.Pair, CA: cert.CA})
			_ = l.AddExisting(KeyPath(cert.Path), Entry{Kind: KindPart})
		}
	}
	for path, e := range l.Entries {
		if e.Kind == KindCert {
			e.Serial = req.CertificateSerial
			l.Entries[path] = e
		}
	}
	for _, r := range req.Runners {
		l.Processes[r.Name] = ProcessEntry{Runner: r}
	}
	d.findOriginals(l)
	return nil
}

// findOriginals gives each entry the last file that Slipway found at its path and replaced.
func (d *Store) findOriginals(l *Inventory) {
	for _, folder := range hostfs.Glob(filepath.Join(d.Records, "saved", "*"+originalSuffix)) { // oldest first
		for path, e := range l.Entries {
			if saved := filepath.Join(folder, path); e.Kind != kindDir && e.Kind != KindData && hostfs.Exists(saved) {
				e.Original = saved
				l.Entries[path] = e
			}
		}
	}
}
