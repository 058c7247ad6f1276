package main

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"time"
)

// A part is a set of files that are made together.
type part struct {
	name string
	// inputs are all that decides the content. If one changes, the part is made again.
	inputs []string
	// files are the names that make leaves in dir. It may use work as it likes.
	files []string
	make  func(ctx context.Context, dir, work string) error
}

// id is the name of the part's folder.
func (p part) id() string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%s %s %q %q", runtime.GOOS, runtime.GOARCH, p.inputs, p.files))
	return fmt.Sprintf("%s@%x", p.name, sum[:8])
}

// A cache keeps each part in a folder named after its inputs. The folder gets
// that name only once it is complete, so a killed run leaves nothing that
// counts as done. The paths that others use are hard links into these folders.
type cache struct {
	dir  string
	log  io.Writer
	lock *os.File
}

// openCache waits until no other run uses the cache, and clears what a killed
// one left.
func openCache(ctx context.Context, dir string, log io.Writer) (*cache, error) {
	c := &cache{dir: dir, log: log}
	if err := os.MkdirAll(c.parts(), 0o755); err != nil {
		return nil, err
	}
	var err error
	if c.lock, err = os.Create(c.parts(".lock")); err != nil {
		return nil, err
	}
	if err = c.acquire(ctx); err == nil {
		err = os.RemoveAll(c.scratch())
	}
	if err == nil {
		err = os.Mkdir(c.scratch(), 0o755)
	}
	if err != nil {
		c.close()
		return nil, err
	}
	return c, nil
}

func (c *cache) acquire(ctx context.Context) error {
	retry := time.NewTicker(100 * time.Millisecond)
	defer retry.Stop()
	for first := true; ; first = false {
		if err := syscall.Flock(int(c.lock.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); !errors.Is(err, syscall.EWOULDBLOCK) {
			return err
		}
		if first {
			fmt.Fprintf(c.log, "Waiting for another run that uses %s\n", c.dir)
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-retry.C:
		}
	}
}

func (c *cache) close() { c.lock.Close() }

func (c *cache) parts(names ...string) string {
	return filepath.Join(c.dir, "parts", filepath.Join(names...))
}

func (c *cache) scratch() string { return c.parts(".scratch") }

// install makes the part unless it is there, and links its files into a
// folder of the cache.
func (c *cache) install(ctx context.Context, p part, folder string) error {
	dir := c.parts(p.id())
	if checkFiles(dir, p.files) != nil {
		fmt.Fprintf(c.log, "Making %s\n", p.name)
		if err := c.make(ctx, p); err != nil {
			return fmt.Errorf("make %s: %w", p.name, err)
		}
	}
	if err := os.MkdirAll(filepath.Join(c.dir, folder), 0o755); err != nil {
		return err
	}
	for _, name := range p.files {
		if err := c.link(filepath.Join(dir, name), filepath.Join(c.dir, folder, name)); err != nil {
			return err
		}
	}
	return nil
}

func (c *cache) make(ctx context.Context, p part) error {
	// The name is new each time, as the compiler of a killed run may still be writing.
	work, err := os.MkdirTemp(c.scratch(), p.name)
	if err != nil {
		return err
	}
	defer os.RemoveAll(work)
	dir := filepath.Join(work, "made")
	if err := os.Mkdir(dir, 0o755); err != nil {
		return err
	}
	if err := p.make(ctx, dir, work); err != nil {
		return err
	}
	if err := checkFiles(dir, p.files); err != nil {
		return err
	}
	if err := c.discard(p.name); err != nil {
		return err
	}
	return os.Rename(dir, c.parts(p.id()))
}

// discard removes what was made of a part from other inputs.
func (c *cache) discard(name string) error {
	entries, err := os.ReadDir(c.parts())
	if err != nil {
		return err
	}
	for _, e := range entries {
		if !strings.HasPrefix(e.Name(), name+"@") {
			continue
		}
		if err := os.RemoveAll(c.parts(e.Name())); err != nil {
			return err
		}
	}
	return nil
}

// link replaces target in one step, so a reader sees the old file or the new.
func (c *cache) link(source, target string) error {
	want, err := os.Stat(source)
	if err != nil {
		return err
	}
	if have, err := os.Stat(target); err == nil && os.SameFile(want, have) {
		return nil
	}
	pending := filepath.Join(c.scratch(), "link")
	if err := os.Link(source, pending); err != nil {
		return err
	}
	return os.Rename(pending, target)
}

func checkFiles(dir string, names []string) error {
	for _, name := range names {
		if _, err := os.Stat(filepath.Join(dir, name)); errors.Is(err, fs.ErrNotExist) {
			return fmt.Errorf("it did not yield %s", name)
		} else if err != nil {
			return err
		}
	}
	return nil
}

// sourceDigest identifies the Go code and the module files in dirs, tests aside.
func sourceDigest(dirs ...string) (string, error) {
	sum := sha256.New()
	for _, dir := range dirs {
		entries, err := os.ReadDir(dir)
		if err != nil {
			return "", fmt.Errorf("%w (run this from the root of the repository)", err)
		}
		for _, e := range entries {
			name := e.Name()
			isCode := strings.HasSuffix(name, ".go") && !strings.HasSuffix(name, "_test.go")
			if !isCode && name != "go.mod" && name != "go.sum" {
				continue
			}
			data, err := os.ReadFile(filepath.Join(dir, name))
			if err != nil {
				return "", err
			}
			fmt.Fprintf(sum, "%s %x\n", name, sha256.Sum256(data))
		}
	}
	return fmt.Sprintf("%x", sum.Sum(nil)), nil
}
