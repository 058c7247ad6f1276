package hostfs

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/moby/sys/mountinfo"
	"golang.org/x/sys/unix"
)

// TreeRemover deletes folders without ever entering a mount. It goes by the
// mount table, because a bind mount has the same device as the disk around it.
type TreeRemover struct {
	Mounts map[string]bool
	// Spared lists the mounts that it met.
	Spared []string
}

// NewTreeRemover returns a remover that knows the host's present mounts.
func NewTreeRemover() (*TreeRemover, error) {
	table, err := mountinfo.GetMounts(nil)
	trees := &TreeRemover{Mounts: map[string]bool{}}
	for _, mount := range table {
		trees.Mounts[mount.Mountpoint] = true
	}
	return trees, err
}

// Empty deletes what is in dir, except the children named. dir itself may be a
// mount or a link, as a data folder on its own disk is.
func (t *TreeRemover) Empty(dir string, except []string) error {
	dir, err := filepath.EvalSymlinks(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	children, err := os.ReadDir(dir)
	for _, child := range children {
		if !slices.Contains(except, child.Name()) {
			err = errors.Join(err, t.removeEntry(filepath.Join(dir, child.Name()), child.IsDir()))
		}
	}
	return err
}

// Remove deletes what is in dir, and dir too unless it is a mount or a link.
func (t *TreeRemover) Remove(dir string) error {
	if err := t.Empty(dir, nil); err != nil {
		return err
	}
	_ = unix.Rmdir(dir)
	return nil
}

func (t *TreeRemover) removeEntry(path string, isDir bool) error {
	if t.Mounts[path] {
		if !slices.Contains(t.Spared, path) {
			t.Spared = append(t.Spared, path)
		}
		return nil
	}
	if isDir {
		if err := t.Empty(path, nil); err != nil {
			return err
		}
	}
	err := os.Remove(path)
	holdsMount := slices.ContainsFunc(t.Spared, func(mount string) bool { return strings.HasPrefix(mount, path+"/") })
	if holdsMount || errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

// mountOf returns the mount point of the file system that a folder is on.
func mountOf(dir string) string {
	if resolved, err := filepath.EvalSymlinks(dir); err == nil {
		dir = resolved
	}
	for mounted, _ := mountinfo.Mounted(dir); !mounted && len(dir) > 1; mounted, _ = mountinfo.Mounted(dir) {
		dir = filepath.Dir(dir)
	}
	return dir
}

// UnmountBelow detaches every mount under dir, except in the children named.
func UnmountBelow(dir string, except []string) error {
	dir, err := filepath.EvalSymlinks(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	mounts, err := mountinfo.GetMounts(mountinfo.PrefixFilter(dir))
	if err != nil {
		return err
	}
	slices.SortFunc(mounts, func(a, b *mountinfo.Info) int { return cmp.Compare(len(b.Mountpoint), len(a.Mountpoint)) })
	for _, mount := range mounts {
		below, ok := strings.CutPrefix(mount.Mountpoint, dir+"/")
		if child, _, _ := strings.Cut(below, "/"); !ok || slices.Contains(except, child) {
			continue
		}
		// EINVAL and ENOENT: it went with a peer that was detached before it.
		err := unix.Unmount(mount.Mountpoint, unix.MNT_DETACH|unix.UMOUNT_NOFOLLOW)
		if err != nil && !errors.Is(err, unix.EINVAL) && !errors.Is(err, unix.ENOENT) {
			return fmt.Errorf("unmount %s: %w", mount.Mountpoint, err)
		}
	}
	return nil
}
