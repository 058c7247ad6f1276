//go:build linux

package node

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"github.com/slipway-k8s/slipway/internal/state"
	"github.com/slipway-k8s/slipway/internal/wire"
)

// fsync ends every change of a file. Tests replace it to see what a crash would leave.
var fsync = (*os.File).Sync

// writeStream replaces a file atomically and durably.
func writeStream(path string, mode fs.FileMode, fill func(io.Writer) error) (err error) {
	defer func() {
		if errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT) {
			err = fmt.Errorf("write %s: the disk mounted at %s is full: %w", path, mountOf(filepath.Dir(path)), err)
		} else if err != nil {
			err = fmt.Errorf("write %s: %w", path, err)
		}
	}()
	staged, lock, err := stageFile(path)
	if err != nil {
		return err
	}
	defer lock.Close()
	defer func() {
		if err != nil {
			_, _ = staged.Close(), os.Remove(staged.Name())
		}
	}()
	if err := fill(staged); err != nil {
		return err
	}
	if err := errors.Join(staged.Chmod(mode), fsync(staged), staged.Close()); err != nil {
		return err
	}
	return renameDurably(staged.Name(), path)
}

func renameDurably(staged, path string) error {
	if err := os.Rename(staged, path); err != nil {
		return err
	}
	return syncPath(filepath.Dir(path))
}

func writeFile(path string, content []byte, mode fs.FileMode) error {
	return writeStream(path, mode, func(w io.Writer) error {
		_, err := io.Copy(w, bytes.NewReader(content))
		return err
	})
}

func syncPath(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(fsync(file), file.Close())
}

func placeFile(f wire.File) error {
	if err := os.MkdirAll(filepath.Dir(f.Path), 0o755); err != nil {
		return err
	}
	if f.Link == "" {
		return writeFile(f.Path, f.Content, fs.FileMode(f.Mode))
	}
	staged, err := stageLink(f.Path, f.Link)
	if err != nil {
		return err
	}
	return renameDurably(staged, f.Path)
}

// loadFile reads a file or link, and returns nil if there is none.
func loadFile(path string) (*wire.File, error) {
	info, err := os.Lstat(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	f := &wire.File{Path: path}
	switch {
	case info.Mode()&fs.ModeSymlink != 0:
		f.Link, err = os.Readlink(path)
	case info.Mode().IsRegular():
		f.Mode = uint32(info.Mode().Perm())
		f.Content, err = os.ReadFile(path)
	default:
		err = fmt.Errorf("%s should be a file, and is a folder or a device", path)
	}
	return f, err
}

func describe(f wire.File) state.File {
	if f.Link != "" {
		return state.File{Link: f.Link}
	}
	return state.File{Digest: state.Digest(f.Content), Mode: f.Mode}
}

// ManagedFile is a file with its entry in the ledger.
type ManagedFile struct {
	wire.File
	Entry Entry
}

func plainFiles(files []wire.File) []ManagedFile {
	out := make([]ManagedFile, len(files))
	for i, f := range files {
		out[i] = ManagedFile{f, Entry{Kind: kindFile, Secret: f.Secret}}
	}
	return out
}

func (d *Store) PutFiles(_ context.Context, req wire.FilesRequest) error {
	return d.install(req.Dirs, req.Labels, plainFiles(req.Files))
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
		if e := l.Entries[path]; e.Kind == kindFile {
			if f, err := loadFile(path); err != nil {
				return nil, err
			} else if f != nil {
				f.Secret = e.Secret
				files = append(files, *f)
			}
		}
	}
	return files, nil
}

func (d *Store) install(dirs []wire.Dir, labels []wire.Label, files []ManagedFile) error {
	return d.update(func(l *Inventory) error {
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
			if err := placeFile(f.File); err != nil {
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
	for dir := filepath.Dir(path); !exists(dir); dir = filepath.Dir(dir) {
		if _, known := l.Entries[dir]; !known {
			l.Entries[dir] = Entry{Kind: kindDir}
		}
	}
}

func (l *Inventory) announceDir(dir wire.Dir) error {
	l.announceParents(dir.Path)
	e, known := l.Entries[dir.Path]
	if !known {
		e = Entry{Kind: kindDir, Existed: exists(dir.Path)}
	}
	if dir.Data && e.Kind != kindData {
		e.Kind = kindData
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
	f.Entry.Written, f.Entry.Original = describe(f.File), before.Original
	present, err := loadFile(f.Path)
	if err != nil {
		return err
	}
	switch {
	case present == nil:
	case !known:
		f.Entry.Original, err = d.saveAs(*present, originalSuffix)
	case describe(*present) != before.Written:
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
	f.Path = filepath.Join(d.records, "saved", folder, f.Path)
	if err := os.MkdirAll(filepath.Dir(f.Path), 0o700); err != nil {
		return "", err
	}
	return f.Path, placeFile(f)
}

// RemoveFiles takes files away, and forgets them only once they are gone.
func (d *Store) RemoveFiles(_ context.Context, paths []string) error {
	return d.update(func(l *Inventory) error {
		for _, path := range paths {
			e, known := l.Entries[path]
			if !known {
				continue
			}
			if present, err := loadFile(path); err == nil && present != nil && describe(*present) != e.Written {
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
		original, err := loadFile(e.Original)
		if err != nil {
			return err
		}
		if original != nil {
			original.Path = path
			return placeFile(*original)
		}
	}
	return removeDurably(path)
}

// removeDurably syncs the folder even if the file is gone, since whoever removed it may have been killed before that.
func removeDurably(path string) error {
	clearStaged(path)
	if err := os.Remove(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := syncPath(filepath.Dir(path)); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}
