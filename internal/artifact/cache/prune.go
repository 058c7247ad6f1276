package cache

import (
	"errors"
	"fmt"
	"os"
	"syscall"
	"time"
)

// Pruned is what Prune removed.
type Pruned struct {
	Entries int   `json:"entries"`
	Bytes   int64 `json:"bytes"`
}

// Prune removes the entries and unfinished downloads that were last used before a
// time, and every blob that no entry refers to.
func (c *Cache) Prune(before time.Time) (Pruned, error) {
	var pruned Pruned
	if err := syscall.Flock(int(c.lock.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); err != nil {
		return pruned, fmt.Errorf("another run of Slipway is using %s: try again when it has ended", c.Dir)
	}
	if err := c.readIndex(); err != nil {
		return pruned, err
	}
	if c.foreign {
		return pruned, fmt.Errorf("a newer Slipway has entries in %s: prune with that one, or delete the folder", c.Dir)
	}
	kept := map[string]bool{}
	for _, e := range c.entries {
		if e.Used.Before(before) {
			pruned.Entries++
		} else {
			kept[e.name()], kept[e.Stored.Digest] = true, true
		}
	}
	var errs []error
	for _, folder := range []string{index, blobs, partial} {
		files, err := os.ReadDir(c.path(folder))
		errs = append(errs, err)
		for _, file := range files {
			info, err := file.Info()
			if err == nil && (folder == partial && info.ModTime().Before(before) || folder != partial && !kept[file.Name()]) {
				if err = os.RemoveAll(c.path(folder, file.Name())); err == nil {
					pruned.Bytes += info.Size()
				}
			}
			errs = append(errs, err)
		}
	}
	return pruned, errors.Join(append(errs, c.readIndex())...)
}
