// Package cache keeps downloads on the workstation, by their content.
//
// The cache is $SLIPWAY_CACHE/downloads. In it, blobs/ has the items, packed as in a bundle, index/ has a JSON
// file of format 1 for each item and source, and partial/ has unfinished downloads. An item is checked before
// each use, and a damaged one is downloaded again.
package cache

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/google/renameio/v2"

	"github.com/slipway-k8s/slipway/internal/artifact/download"
	"github.com/slipway-k8s/slipway/internal/model/release"
)

// format is that of an entry. One with another is neither read nor pruned.
const format = 1

// The folders of the cache.
const (
	blobs   = "blobs"
	index   = "index"
	partial = "partial"
)

// Root is Slipway's cache folder, which the lab shares.
func Root() (string, error) {
	if dir := os.Getenv("SLIPWAY_CACHE"); dir != "" {
		return filepath.Abs(dir)
	}
	base, err := os.UserCacheDir()
	if err != nil {
		return "", fmt.Errorf("find the cache (set SLIPWAY_CACHE): %w", err)
	}
	return filepath.Abs(filepath.Join(base, "slipway"))
}

// Entry says what was found at a source.
type Entry struct {
	Format int `json:"format"`
	// Source is a URL or an image's reference, and Checksum the hex SHA-256 that it had.
	Source   string           `json:"source"`
	Checksum string           `json:"checksum"`
	Artifact release.Artifact `json:"artifact"`
	// Stored is zero for an image whose layers have not been downloaded.
	Stored release.Blob `json:"stored,omitzero"`
	// Used is the time of the entry's file.
	Used time.Time `json:"used,omitzero"`
}

func (e Entry) name() string {
	return fmt.Sprintf("%x.json", sha256.Sum256([]byte(e.Source+"\n"+e.Artifact.Item())))
}

// Cache keeps downloads on the workstation. It is safe for concurrent use, also by several processes.
type Cache struct {
	// Dir holds nothing but downloads.
	Dir  string
	lock *os.File

	mu      sync.Mutex
	entries []Entry
	// foreign says that a newer Slipway has entries here.
	foreign bool
}

// Open reads the index under Root. No other process prunes until Close.
func Open() (*Cache, error) {
	root, err := Root()
	if err != nil {
		return nil, err
	}
	c := &Cache{Dir: filepath.Join(root, "downloads")}
	err = errors.Join(os.MkdirAll(c.path(blobs), 0o755), os.MkdirAll(c.path(index), 0o755), os.MkdirAll(c.Partial(), 0o755))
	if err == nil {
		c.lock, err = os.Open(c.Dir)
	}
	if err == nil {
		if err = errors.Join(syscall.Flock(int(c.lock.Fd()), syscall.LOCK_SH), c.readIndex()); err != nil {
			c.Close()
		}
	}
	if err != nil {
		return nil, fmt.Errorf("open the cache (SLIPWAY_CACHE moves it): %w", err)
	}
	return c, nil
}

// readIndex passes over a damaged entry, which the next download replaces.
func (c *Cache) readIndex() error {
	files, err := os.ReadDir(c.path(index))
	c.entries = nil
	for _, file := range files {
		var e Entry
		data, _ := os.ReadFile(c.path(index, file.Name()))
		unreadable := json.Unmarshal(data, &e)
		c.foreign = c.foreign || e.Format > format
		info, err := file.Info()
		hasValidDigest := e.Stored.Digest == "" || download.IsDigest(e.Stored.Digest)
		if unreadable == nil && err == nil && e.Format == format && e.name() == file.Name() && hasValidDigest {
			e.Used = info.ModTime()
			c.entries = append(c.entries, e)
		}
	}
	return err
}

// Close lets others prune.
func (c *Cache) Close() { c.lock.Close() }

func (c *Cache) path(names ...string) string { return filepath.Join(c.Dir, filepath.Join(names...)) }

// Partial is the folder for downloads under way.
func (c *Cache) Partial() string { return c.path(partial) }

// Entries lists all entries of the cache.
func (c *Cache) Entries() []Entry {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.entries)
}

// Find returns an entry that fits, and marks it as used.
func (c *Cache) Find(fits func(Entry) bool) (Entry, bool) {
	for _, e := range c.Entries() {
		if fits(e) {
			_ = os.Chtimes(c.path(index, e.name()), time.Time{}, time.Now()) // at worst it is pruned early
			return e, true
		}
	}
	return Entry{}, false
}

// Put stores an entry in place of any for the same item and source.
func (c *Cache) Put(e Entry) error {
	e.Format, e.Used = format, time.Time{}
	data, err := json.Marshal(e)
	if err != nil {
		return err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if err := renameio.WriteFile(c.path(index, e.name()), data, 0o644, renameio.WithTempDir(c.Partial())); err != nil {
		return err
	}
	e.Used = time.Now()
	c.entries = append(slices.DeleteFunc(c.entries, func(old Entry) bool { return old.name() == e.name() }), e)
	return nil
}

// Store keeps what fill writes. It is not synced: a blob is checked before it is used.
func (c *Cache) Store(fill func(io.Writer) error) (release.Blob, error) {
	file, err := os.CreateTemp(c.Partial(), "blob-")
	if err != nil {
		return release.Blob{}, err
	}
	defer os.Remove(file.Name())
	sum := sha256.New()
	err = fill(io.MultiWriter(file, sum))
	size, seekErr := file.Seek(0, io.SeekCurrent)
	if err = errors.Join(err, seekErr, file.Close()); err != nil {
		return release.Blob{}, err
	}
	blob := release.Blob{Digest: hex.EncodeToString(sum.Sum(nil)), Size: size}
	return blob, os.Rename(file.Name(), c.path(blobs, blob.Digest))
}

// Blob opens stored bytes, unchecked.
func (c *Cache) Blob(b release.Blob) (*os.File, error) { return os.Open(c.path(blobs, b.Digest)) }

// Intact says whether a blob is there, with the content that its name stands for.
func (c *Cache) Intact(ctx context.Context, b release.Blob) bool {
	if b.Digest == "" || ctx.Err() != nil {
		return false
	}
	file, err := c.Blob(b)
	if err != nil {
		return false
	}
	defer file.Close()
	sum := sha256.New()
	_, err = io.Copy(sum, file)
	return err == nil && hex.EncodeToString(sum.Sum(nil)) == b.Digest
}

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
	isUnused := func(folder string, file fs.FileInfo) bool {
		if folder == partial {
			return file.ModTime().Before(before)
		}
		return !kept[file.Name()]
	}
	var errs []error
	for _, folder := range []string{index, blobs, partial} {
		files, err := os.ReadDir(c.path(folder))
		errs = append(errs, err)
		for _, file := range files {
			info, err := file.Info()
			if err == nil && isUnused(folder, info) {
				if err = os.RemoveAll(c.path(folder, file.Name())); err == nil {
					pruned.Bytes += info.Size()
				}
			}
			errs = append(errs, err)
		}
	}
	return pruned, errors.Join(append(errs, c.readIndex())...)
}
