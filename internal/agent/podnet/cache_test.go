package podnet

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func TestCache(t *testing.T) {
	c := cache[node]{config: testConfig(), kind: nodeKind, store: new(store[node]), log: quiet}
	c.config.Cache = filepath.Join(t.TempDir(), "new", "podnet.json")
	restored := func() ([]node, bool) {
		next := c
		next.store = new(store[node])
		next.restore()
		return next.store.snapshot()
	}
	check(t, c.save())
	if _, known := restored(); known {
		t.Fatal("no answer was saved as an answer")
	}

	want := parseNodes(nodeA, "b - -", nodeMe)
	c.store.replace(want, heard)
	check(t, c.save())
	if got, _ := restored(); !slices.Equal(got, want) {
		t.Errorf("restored %v, want %v", got, want)
	}
	first := must(os.Stat(c.config.Cache))
	check(t, c.save())
	if !os.SameFile(first, must(os.Stat(c.config.Cache))) {
		t.Error("the same answer was written again")
	}

	good := string(must(os.ReadFile(c.config.Cache)))
	for name, bad := range map[string]string{
		"empty":           "",
		"cut short":       good[:len(good)/2],
		"newer":           strings.Replace(good, `"format":1`, `"format":2`, 1),
		"another node's":  strings.Replace(good, `"node":"me"`, `"node":"a"`, 1),
		"another range's": strings.Replace(good, "10.244.0.0/16", "10.0.0.0/8", 1),
	} {
		check(t, os.WriteFile(c.config.Cache, []byte(bad), 0o600))
		if got, known := restored(); known {
			t.Errorf("%s: restored %v", name, got)
		}
	}
}

func TestTheReleasedCacheOpens(t *testing.T) {
	c := cache[node]{config: testConfig(), kind: nodeKind}
	c.config.Cache = "testdata/cache-format-1.json"
	if got, err := c.load(); err != nil || !slices.Equal(got, parseNodes(nodeA, nodeMe)) {
		t.Errorf("loaded %v, %v", got, err)
	}
}
