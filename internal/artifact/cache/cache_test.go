package cache

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/slipway-k8s/slipway/internal/model/release"
)

func must[T any](v T, err error) T {
	check(err)
	return v
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func put(c *Cache, source, content string, age time.Duration) Entry {
	e := Entry{Source: source, Artifact: release.Artifact{Name: "runc"}}
	e.Stored = must(c.Store(func(w io.Writer) error { _, err := io.WriteString(w, content); return err }))
	check(errors.Join(c.Put(e), os.Chtimes(c.path(index, e.name()), time.Time{}, time.Now().Add(-age))))
	return e
}

func TestPruneKeepsWhatIsInUse(t *testing.T) {
	root := t.TempDir()
	neighbour := filepath.Join(root, "bundle")
	check(os.WriteFile(neighbour, nil, 0o600))
	t.Setenv("SLIPWAY_CACHE", root)
	c := must(Open())
	defer c.Close()
	old, revived, shared := put(c, "old", "1", 48*time.Hour), put(c, "revived", "2", 48*time.Hour), put(c, "shared", "3", 48*time.Hour)
	put(c, "fresh", "3", 0)
	c.Find(func(e Entry) bool { return e.Source == "revived" })
	check(os.WriteFile(c.path(index, "damaged.json"), []byte("{"), 0o600))

	other := must(Open())
	if _, err := c.Prune(time.Now()); err == nil || !strings.Contains(err.Error(), "another run") || len(other.Entries()) != 4 {
		t.Errorf("beside another run: %v", err)
	}
	other.Close()
	if pruned := must(c.Prune(time.Now().Add(-time.Hour))); pruned.Entries != 2 || len(c.Entries()) != 2 {
		t.Errorf("pruned %+v, and kept %v", pruned, c.Entries())
	}
	if c.Intact(t.Context(), old.Stored) || !c.Intact(t.Context(), revived.Stored) || !c.Intact(t.Context(), shared.Stored) {
		t.Error("the wrong blobs went")
	}
	must(c.Prune(time.Now().Add(time.Hour)))
	if left := must(filepath.Glob(filepath.Join(c.Dir, "*", "*"))); len(left) > 0 {
		t.Errorf("left %v", left)
	}
	must(os.Stat(neighbour))
}

func TestEntriesOfANewerSlipwayAreLeftAlone(t *testing.T) {
	t.Setenv("SLIPWAY_CACHE", t.TempDir())
	c := must(Open())
	defer c.Close()
	check(os.WriteFile(c.path(index, "new.json"), []byte(`{"format": 2, "stored": "elsewhere"}`), 0o600))
	if _, err := c.Prune(time.Now()); err == nil || !strings.Contains(err.Error(), "newer Slipway") || len(c.Entries()) > 0 {
		t.Errorf("got %v", err)
	}
}
