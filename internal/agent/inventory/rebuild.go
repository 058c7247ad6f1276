package inventory

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/slipway-k8s/slipway/internal/agent/hostfs"
	"github.com/slipway-k8s/slipway/internal/model/agentapi"
	"github.com/slipway-k8s/slipway/internal/model/state"
)

// Rebuild completes a reconstructed inventory with what the host should have, and stores it.
// It refuses unless the inventory and its copy are both lost.
func (s *Store) Rebuild(inv *Inventory, req agentapi.RebuildRequest) error {
	return s.whileLocked(func() error {
		if _, err := s.Inventory(); !errors.Is(err, ErrLost) {
			return errors.Join(err, errors.New("this host has not lost its inventory"))
		}
		damaged, err := s.damagedInventories(inv)
		for _, path := range damaged {
			err = errors.Join(err, s.SaveCopy(path))
		}
		if err := errors.Join(err, s.enter(inv, req)); err != nil {
			return err
		}
		return s.writeInventory(inv)
	})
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

// enter adds to a reconstructed inventory what the request says that the host should have, as far as it is there.
func (s *Store) enter(inv *Inventory, req agentapi.RebuildRequest) error {
	inv.Identity, inv.Sysctls, inv.Images = &req.Identity, req.Sysctls, req.Images
	for _, dir := range req.Dirs {
		e := Entry{Kind: KindDir, Owner: dir.Owner}
		if dir.Data {
			kept, err := namesBeside(dir.Path, req.Made[dir.Path])
			if err != nil {
				return err
			}
			e.Kind, e.Kept = KindData, kept
		}
		inv.Entries[dir.Path] = e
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
			if _, err := s.save(*present); err != nil {
				return err
			}
		}
		inv.Entries[want.Path] = Entry{Kind: KindFile, Written: hostfs.Describe(*present), Secret: want.Secret || differs}
	}
	for _, cert := range req.Certificates {
		if cert.Form == state.Pair {
			// A file that cannot be read must not keep the host without an inventory.
			_ = inv.AddExisting(cert.Path, Entry{Kind: KindCert, Form: state.Pair, CA: cert.CA})
			_ = inv.AddExisting(KeyPath(cert.Path), Entry{Kind: KindPart})
		}
	}
	for path, e := range inv.Entries {
		if e.Kind == KindCert {
			e.Serial = req.CertificateSerial
			inv.Entries[path] = e
		}
	}
	for _, r := range req.Runners {
		inv.Processes[r.Name] = ProcessEntry{Runner: r}
	}
	s.findOriginals(inv)
	return nil
}

// findOriginals gives each entry the last file that Slipway found at its path and replaced.
func (s *Store) findOriginals(inv *Inventory) {
	for _, folder := range hostfs.Glob(filepath.Join(s.Records, "saved", "*"+originalSuffix)) { // oldest first
		for path, e := range inv.Entries {
			if saved := filepath.Join(folder, path); e.Kind != KindDir && e.Kind != KindData && hostfs.Exists(saved) {
				e.Original = saved
				inv.Entries[path] = e
			}
		}
	}
}
