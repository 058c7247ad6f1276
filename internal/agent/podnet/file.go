package podnet

import (
	"bytes"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
)

// ensureFile atomically gives path the content data unless it has it already,
// and says whether it wrote.
func ensureFile(path string, data []byte, mode fs.FileMode) (written bool, err error) {
	if old, err := os.ReadFile(path); err == nil && bytes.Equal(old, data) {
		return false, nil
	}
	dir := filepath.Dir(path)
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return false, err
	}
	// A container runtime ignores this name, and a crash leaves only one of it.
	temporary := filepath.Join(dir, "."+filepath.Base(path)+".tmp")
	f, err := os.OpenFile(temporary, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, mode)
	if err != nil {
		return false, err
	}
	_, err = f.Write(data)
	if err = errors.Join(err, f.Chmod(mode), f.Sync(), f.Close()); err == nil {
		err = os.Rename(temporary, path)
	}
	if err != nil {
		_ = os.Remove(temporary)
		return false, err
	}
	return true, nil
}
