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

	"github.com/slipway-k8s/slipway/internal/agent/hostfs"
	"github.com/slipway-k8s/slipway/internal/agent/selinux"
	"github.com/slipway-k8s/slipway/internal/lib/lists"
	"github.com/slipway-k8s/slipway/internal/model/agentapi"
	"github.com/slipway-k8s/slipway/internal/model/layout"
)

// ManagedFile is a file with its entry in the inventory.
type ManagedFile struct {
	agentapi.File
	Entry Entry
}

// PlainFiles gives each file the entry of an ordinary managed file.
func PlainFiles(files []agentapi.File) []ManagedFile {
	return lists.Map(files, func(f agentapi.File) ManagedFile { return ManagedFile{f, Entry{Kind: KindFile, Secret: f.Secret}} })
}

// PutFiles installs the folders, labels and files of a request.
func (s *Store) PutFiles(_ context.Context, req agentapi.FilesRequest) error {
	return s.Install(req.Dirs, req.Labels, PlainFiles(req.Files))
}

// ReadFiles returns the ordinary managed files among the paths. It leaves out keys, certificates and files that
// are missing.
func (inv *Inventory) ReadFiles(paths []string) ([]agentapi.File, error) {
	var files []agentapi.File
	for _, path := range paths {
		if e := inv.Entries[path]; e.Kind == KindFile {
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

// Install enters folders and files in the inventory, and then makes them. It saves a copy of any file in the way
// that Slipway did not write.
func (s *Store) Install(dirs []agentapi.Dir, labels []agentapi.Label, files []ManagedFile) error {
	onlyMarked := map[string]bool{}
	return s.Update(func(inv *Inventory) error {
		for _, dir := range dirs {
			if err := inv.announceDir(dir); err != nil {
				return err
			}
		}
		for _, f := range files {
			onlyMarked[f.Path] = inv.lacksOnlyMark(f)
			if err := s.announceFile(inv, f); err != nil {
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
			if err := selinux.Label(label.Path, label.Context); err != nil {
				return err
			}
		}
		for _, f := range files {
			if onlyMarked[f.Path] {
				continue // Writing it would make it look touched since its process started.
			}
			if err := hostfs.PlaceFile(f.File); err != nil {
				return err
			}
		}
		return nil
	})
}

// lacksOnlyMark says that a secret file is in place already, from when it was no secret.
func (inv *Inventory) lacksOnlyMark(f ManagedFile) bool {
	if e, known := inv.Entries[f.Path]; !known || e.Secret || !f.Entry.Secret {
		return false
	}
	present, err := hostfs.LoadFile(f.Path)
	return err == nil && present != nil && hostfs.Describe(*present) == hostfs.Describe(f.File)
}

func makeDir(dir agentapi.Dir) error {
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
func (inv *Inventory) announceParents(path string) {
	for dir := filepath.Dir(path); !hostfs.Exists(dir); dir = filepath.Dir(dir) {
		if _, known := inv.Entries[dir]; !known {
			inv.Entries[dir] = Entry{Kind: KindDir}
		}
	}
}

func (inv *Inventory) announceDir(dir agentapi.Dir) error {
	inv.announceParents(dir.Path)
	e, known := inv.Entries[dir.Path]
	if !known {
		e = Entry{Kind: KindDir, Existed: hostfs.Exists(dir.Path)}
	}
	if dir.Data && e.Kind != KindData {
		e.Kind = KindData
		if e.Existed {
			children, err := os.ReadDir(dir.Path)
			if err != nil {
				return err
			}
			e.Kept = append(e.Kept, lists.Map(children, fs.DirEntry.Name)...)
		}
	}
	e.Owner = dir.Owner
	inv.Entries[dir.Path] = e
	return nil
}

// announceFile enters a file in the inventory, and keeps a copy of whatever is at
// its path that Slipway did not write.
func (s *Store) announceFile(inv *Inventory, f ManagedFile) error {
	inv.announceParents(f.Path)
	before, known := inv.Entries[f.Path]
	f.Entry.Written, f.Entry.Original = hostfs.Describe(f.File), before.Original
	present, err := hostfs.LoadFile(f.Path)
	if err != nil {
		return err
	}
	switch {
	case present == nil:
	case !known:
		f.Entry.Original, err = s.saveAs(*present, originalSuffix)
	case hostfs.Describe(*present) != before.Written:
		_, err = s.save(*present)
	}
	if err != nil {
		return err
	}
	inv.Entries[f.Path] = f.Entry
	return nil
}

// originalSuffix ends the name of a folder whose file is from before Slipway.
// It tells that file from a hand edit once the inventory is lost.
const originalSuffix = "-original"

func (s *Store) save(f agentapi.File) (string, error) { return s.saveAs(f, "") }

func (s *Store) saveAs(f agentapi.File, suffix string) (string, error) {
	// The time alone could repeat, and a later copy would then replace an earlier one.
	folder := time.Now().UTC().Format("20060102T150405.000Z-") + rand.Text()[:6] + suffix
	f.Path = filepath.Join(s.Records, "saved", folder, f.Path)
	if err := os.MkdirAll(filepath.Dir(f.Path), 0o700); err != nil {
		return "", err
	}
	return f.Path, hostfs.PlaceFile(f)
}

// RemoveFiles takes files away, and forgets them only once they are gone.
func (s *Store) RemoveFiles(_ context.Context, paths []string) error {
	return s.Update(func(inv *Inventory) error {
		for _, path := range paths {
			e, known := inv.Entries[path]
			if !known {
				continue
			}
			if present, err := hostfs.LoadFile(path); err == nil && present != nil && hostfs.Describe(*present) != e.Written {
				if _, err := s.save(*present); err != nil {
					return err
				}
			}
			if err := withdraw(path, e); err != nil {
				return err
			}
			delete(inv.Entries, path)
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

// DropSavedKeys removes the copies of keys and kubeconfigs that were made when one was replaced or removed, and a key set
// that an interrupted rotation has left.
func (s *Store) DropSavedKeys() error {
	saved := filepath.Join(s.Records, "saved", "*")
	return errors.Join(hostfs.RemoveMatches(saved+layout.PKI, saved+layout.Kubernetes+"/*.conf"), s.RemoveRecord(newKeysRecord))
}

// Undo removes every entry, children before their folders.
func (inv *Inventory) Undo(trees *hostfs.TreeRemover) error {
	var errs []error
	for _, path := range slices.Backward(slices.Sorted(maps.Keys(inv.Entries))) {
		e := inv.Entries[path]
		if e.Kind != KindDir && e.Kind != KindData {
			errs = append(errs, withdraw(path, e))
			continue
		}
		if e.Kind == KindData {
			errs = append(errs, trees.Empty(path, slices.Concat(e.Kept, inv.besideEtcd(path, trees))))
		}
		if info, err := os.Lstat(path); err == nil && info.IsDir() && !e.Existed {
			_ = os.Remove(path) // it stays if someone else has put something in it
		}
	}
	return errors.Join(errs...)
}

// SaveCopy copies a file to the saved files, if it is there.
func (s *Store) SaveCopy(path string) error {
	present, err := hostfs.LoadFile(path)
	if present != nil && err == nil {
		_, err = s.save(*present)
	}
	return err
}
