package hostfs

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"
)

// A file's next content is staged beside it, and then renamed. A writer that is killed leaves
// the staged file behind, which may hold a secret. Whoever next writes or removes the path clears it.

// stagingPrefix starts with a dot, so the kubelet never loads half a manifest.
func stagingPrefix(path string) string { return "." + filepath.Base(path) + ".staged-" }

// stageFile returns an empty file beside path, and a lock on it that tells others that its writer is alive.
// The lock has a descriptor of its own, since a program cannot be run while it is open for writing.
func stageFile(path string) (file, lock *os.File, err error) {
	clearStaged(path)
	for {
		if file, err = os.CreateTemp(filepath.Dir(path), stagingPrefix(path)+"*"); err != nil {
			return nil, nil, err
		}
		lock, err = LockPath(file.Name(), unix.LOCK_EX)
		if err == nil && Exists(file.Name()) {
			return file, lock, nil
		}
		_, _, _ = lock.Close(), file.Close(), os.Remove(file.Name())
		// Another writer may have cleared it before it was locked.
		if clearedEarly := err == nil || errors.Is(err, fs.ErrNotExist); !clearedEarly {
			return nil, nil, err
		}
	}
}

// stageLink returns the name of a link beside path. A link cannot be locked, so its writer must have the disk's lock.
func stageLink(path, target string) (string, error) {
	clearStaged(path)
	staged := filepath.Join(filepath.Dir(path), stagingPrefix(path)+"link")
	return staged, os.Symlink(target, staged)
}

// clearStaged removes what dead writers have staged for a path. It reports no error, since a leftover blocks no
// later write.
func clearStaged(path string) {
	dir := filepath.Dir(path)
	siblings, _ := os.ReadDir(dir)
	for _, sibling := range siblings {
		if !strings.HasPrefix(sibling.Name(), stagingPrefix(path)) {
			continue
		}
		if staged := filepath.Join(dir, sibling.Name()); sibling.Type() == fs.ModeSymlink {
			_ = os.Remove(staged)
		} else if lock, err := LockPath(staged, unix.LOCK_EX|unix.LOCK_NB); err == nil {
			_, _ = os.Remove(staged), lock.Close()
		}
	}
}

// LockPath takes a flock on a file or folder, which lasts until the result is closed.
func LockPath(path string, how int) (*os.File, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	if err := unix.Flock(int(file.Fd()), how); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return file, nil
}
