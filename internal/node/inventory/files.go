//go:build linux

package inventory

import (
	"context"
	"crypto/rand"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/slipway-k8s/slipway/internal/layout"
	"github.com/slipway-k8s/slipway/internal/node/hostfs"
	"github.com/slipway-k8s/slipway/internal/wire"
)

// ManagedFile is a file with its entry in the ledger.
type ManagedFile struct {
	wire.File
	Entry Entry
}

func PlainFiles(files []wire.File) []ManagedFile {
	out := make([]ManagedFile, len(files))
	for i, f := range files {
		out[i] = ManagedFile{f, Entry{Kind: KindFile, Secret: f.Secret}}
	}
	return out
}

func (d *Store) PutFiles(_ context.Context, req wire.FilesRequest) error {
	return d.Install(req.Dirs, req.Labels, PlainFiles(req.Files))
}

// ReadFiles leaves out what is not there, and anything but plain managed files.
func (d *Store) ReadFiles(_ context.Context, paths []string) ([]wire.File, error) {
	l, err := d.Inventory()
	if err != nil {
		return nil, err
	}
	return l.ReadFiles(paths)
}

func (l *Inventory) ReadFiles(paths []string) ([]wire.File, error) {
	var files []wire.File
	for _, path := range paths {
		if e := l.Entries[path]; e.Kind == KindFile {
			if f, err := hostfs.LoadFile(path); err != nil {
				return nil, err
			} else if f != nil {
				f.Secret = e.Secret
				files = append(files, *f)
			}
		}
	}
	return files, nil
}

func (d *Store) Install(dirs []wire.Dir, labels []wire.Label, files []ManagedFile) error {
	return d.Update(func(l *Inventory) error {
		for _, dir := range dirs {
			if err := l.announceDir(dir); err != nil {
				return err
			}
		}
		for _, f := range files {
			if err := d.announceFile(l, f); err != nil {
				return err
			}
		}
		return nil
	}, func() error {
		for _, dir := range dirs {
			if err := makeDir(dir); err != nil {
				return err
			}
		}
		for _, label := range labels {
			if err := relabel(label); err != nil {
				return err
			}
		}
		for _, f := range files {
			if err := hostfs.PlaceFile(f.File); err != nil {
				return err
			}
		}
		return nil
	})
}

func makeDir(dir wire.Dir) error {
	if err := os.MkdirAll(filepath.Dir(dir.Path), 0o755); err != nil {
		return err
	}
	if err := os.MkdirAll(dir.Path, fs.FileMode(dir.Mode)); err != nil || !dir.Data {
		return err
	}
	// A data folder may be a disk that the operator mounted, open to all.
	if err := os.Chmod(dir.Path, fs.FileMode(dir.Mode)); err != nil || dir.Owner == "" {
		return err
	}
	return giveTo(dir.Owner, dir.Path)
}

// announceParents notes the folders that making path will create.
func (l *Inventory) announceParents(path string) {
	for dir := filepath.Dir(path); !hostfs.Exists(dir); dir = filepath.Dir(dir) {
		if _, known := l.Entries[dir]; !known {
			l.Entries[dir] = Entry{Kind: kindDir}
		}
	}
}

func (l *Inventory) announceDir(dir wire.Dir) error {
	l.announceParents(dir.Path)
	e, known := l.Entries[dir.Path]
	if !known {
		e = Entry{Kind: kindDir, Existed: hostfs.Exists(dir.Path)}
	}
	if dir.Data && e.Kind != KindData {
		e.Kind = KindData
		if e.Existed {
			children, err := os.ReadDir(dir.Path)
			if err != nil {
				return err
			}
			for _, child := range children {
				e.Kept = append(e.Kept, child.Name())
			}
		}
	}
	e.Owner = dir.Owner
	l.Entries[dir.Path] = e
	return nil
}

// announceFile enters a file in the ledger, and keeps a copy of whatever is at
// its path that Slipway did not write.
func (d *Store) announceFile(l *Inventory, f ManagedFile) error {
	l.announceParents(f.Path)
	before, known := l.Entries[f.Path]
	f.Entry.Written, f.Entry.Original = hostfs.Describe(f.File), before.Original
	present, err := hostfs.LoadFile(f.Path)
	if err != nil {
		return err
	}
	switch {
	case present == nil:
	case !known:
		f.Entry.Original, err = d.saveAs(*present, originalSuffix)
	case hostfs.Describe(*present) != before.Written:
		_, err = d.save(*present)
	}
	if err != nil {
		return err
	}
	l.Entries[f.Path] = f.Entry
	return nil
}

// originalSuffix ends the name of a folder whose file is from before Slipway. It tells that file from a hand edit once the ledger is lost.
const originalSuffix = "-original"

func (d *Store) save(f wire.File) (string, error) { return d.saveAs(f, "") }

func (d *Store) saveAs(f wire.File, suffix string) (string, error) {
	// The time alone could repeat, and a later copy would then replace an earlier one.
	folder := time.Now().UTC().Format("20060102T150405.000Z-") + rand.Text()[:6] + suffix
	f.Path = filepath.Join(d.Records, "saved", folder, f.Path)
	if err := os.MkdirAll(filepath.Dir(f.Path), 0o700); err != nil {
		return "", err
	}
	return f.Path, hostfs.PlaceFile(f)
}

// RemoveFiles takes files away, and forgets them only once they are gone.
func (d *Store) RemoveFiles(_ context.Context, paths []string) error {
	return d.Update(func(l *Inventory) error {
		for _, path := range paths {
			e, known := l.Entries[path]
			if !known {
				continue
			}
			if present, err := hostfs.LoadFile(path); err == nil && present != nil && hostfs.Describe(*present) != e.Written {
				if _, err := d.save(*present); err != nil {
					return err
				}
			}
			if err := withdraw(path, e); err != nil {
				return err
			}
			delete(l.Entries, path)
		}
		return nil
	}, nil)
}

// withdraw removes a file, or puts back the one that it replaced.
func withdraw(path string, e Entry) error {
	if e.Original != "" {
		original, err := hostfs.LoadFile(e.Original)
		if err != nil {
			return err
		}
		if original != nil {
			original.Path = path
			return hostfs.PlaceFile(*original)
		}
	}
	return hostfs.RemoveDurably(path)
}

// DropSavedKeys removes the copies of keys and kubeconfigs that were made when one was replaced or removed.
func (d *Store) DropSavedKeys() error {
	for _, pattern := range []string{layout.PKI, layout.Kubernetes + "/*.conf"} {
		copies, err := filepath.Glob(filepath.Join(d.Records, "saved", "*", pattern))
		for _, path := range copies {
			err = errors.Join(err, os.RemoveAll(path))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// Undo removes every entry, children before their folders.
func (l *Inventory) Undo(trees *hostfs.TreeRemover) error {
	var errs []error
	for _, path := range slices.Backward(slices.Sorted(maps.Keys(l.Entries))) {
		e := l.Entries[path]
		if e.Kind != kindDir && e.Kind != KindData {
			errs = append(errs, withdraw(path, e))
			continue
		}
		if e.Kind == KindData {
			errs = append(errs, trees.Empty(path, slices.Concat(e.Kept, l.besideEtcd(path, trees))))
		}
		if info, err := os.Lstat(path); err == nil && info.IsDir() && !e.Existed {
			_ = os.Remove(path) // it stays if someone else has put something in it
		}
	}
	return errors.Join(errs...)
}

// SaveCopy saves a copy of a file, if it is there.
func (d *Store) SaveCopy(path string) error {
	present, err := hostfs.LoadFile(path)
	if present != nil && err == nil {
		_, err = d.save(*present)
	}
	return err
}
