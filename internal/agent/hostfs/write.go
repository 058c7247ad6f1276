package hostfs

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"github.com/slipway-k8s/slipway/internal/model/agentapi"
)

// Fsync ends every change of a file. Only tests replace it, to see what a crash would leave.
var Fsync = (*os.File).Sync

// WriteStream replaces a file atomically and durably.
func WriteStream(path string, mode fs.FileMode, fill func(io.Writer) error) (err error) {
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
	if err := errors.Join(staged.Chmod(mode), Fsync(staged), staged.Close()); err != nil {
		return err
	}
	return renameDurably(staged.Name(), path)
}

func renameDurably(staged, path string) error {
	if err := os.Rename(staged, path); err != nil {
		return err
	}
	return SyncPath(filepath.Dir(path))
}

// WriteFile replaces a file atomically and durably with the given content.
func WriteFile(path string, content []byte, mode fs.FileMode) error {
	return WriteStream(path, mode, func(w io.Writer) error {
		_, err := w.Write(content)
		return err
	})
}

// SyncPath flushes a file or folder to the disk.
func SyncPath(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(Fsync(file), file.Close())
}

// SyncTree flushes a folder, and all that is below it, to the disk.
func SyncTree(root string) error {
	return filepath.WalkDir(root, func(path string, _ fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		return SyncPath(path)
	})
}

// PlaceFile writes a file or link atomically and durably, and makes its folder if that is missing.
func PlaceFile(f agentapi.File) error {
	if err := os.MkdirAll(filepath.Dir(f.Path), 0o755); err != nil {
		return err
	}
	if f.Link == "" {
		return WriteFile(f.Path, f.Content, fs.FileMode(f.Mode))
	}
	staged, err := stageLink(f.Path, f.Link)
	if err != nil {
		return err
	}
	return renameDurably(staged, f.Path)
}

// RemoveDurably removes a file, if it is there. It syncs the folder even if the file is gone, since whoever
// removed the file may have been killed before the sync.
func RemoveDurably(path string) error {
	clearStaged(path)
	if err := os.Remove(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := SyncPath(filepath.Dir(path)); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// RemoveMatches removes the files and folders that match the patterns. One failure does not spare the others.
func RemoveMatches(patterns ...string) (err error) {
	for _, path := range Glob(patterns...) {
		err = errors.Join(err, os.RemoveAll(path))
	}
	return err
}
