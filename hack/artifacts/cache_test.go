package main

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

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

func wantError(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Errorf("got %v, want an error with %q", err, text)
	}
}

func newCache(t *testing.T) *cache {
	c := must(openCache(t.Context(), t.TempDir(), t.Output()))
	t.Cleanup(c.close)
	return c
}

func wantInstalled(t *testing.T, c *cache, name, want string) {
	t.Helper()
	if got, err := os.ReadFile(filepath.Join(c.dir, "out", name)); err != nil || string(got) != want {
		t.Errorf("%s holds %q (%v), want %q", name, got, err, want)
	}
}

// textPart writes its input to a file, then ends as then does.
func textPart(text string, then func() error) part {
	return part{name: "text", inputs: []string{text}, files: []string{"file"},
		make: func(_ context.Context, dir, _ string) error {
			check(os.WriteFile(filepath.Join(dir, "file"), []byte(text), 0o644))
			return then()
		}}
}

func TestAPartIsMadeOncePerInput(t *testing.T) {
	c, made := newCache(t), 0
	count := func() error { made++; return nil }
	for _, text := range []string{"one", "one", "two", "two"} {
		check(c.install(t.Context(), textPart(text, count), "out"))
		wantInstalled(t, c, "file", text)
		check(os.RemoveAll(filepath.Join(c.dir, "out")))
	}
	if kept := must(filepath.Glob(c.parts("text@*"))); made != 2 || len(kept) != 1 {
		t.Errorf("made %d times and kept %v, want twice and only the last", made, kept)
	}
}

func TestAnUnfinishedPartDoesNotCount(t *testing.T) {
	c := newCache(t)
	succeed := func() error { return nil }
	check(c.install(t.Context(), textPart("old", succeed), "out"))

	var half part
	half = textPart("new", func() error {
		if _, err := os.Stat(c.parts(half.id())); err == nil {
			t.Error("the part has its name while it is being made, so a kill would leave it as done")
		}
		return errors.New("disk full")
	})
	wantError(t, c.install(t.Context(), half, "out"), "make text: disk full")
	wantInstalled(t, c, "file", "old")

	short := textPart("new", succeed)
	short.files = []string{"file", "other"}
	wantError(t, c.install(t.Context(), short, "out"), "did not yield other")

	check(c.install(t.Context(), textPart("new", succeed), "out"))
	wantInstalled(t, c, "file", "new")
}

func TestRunsTakeTurnsAndClearLeftovers(t *testing.T) {
	first := newCache(t)
	leftover := filepath.Join(first.scratch(), "half")
	check(os.WriteFile(leftover, nil, 0o644))

	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := openCache(ctx, first.dir, t.Output()); !errors.Is(err, context.Canceled) {
		t.Fatalf("got %v, want a wait that ends with the context", err)
	}
	must(os.Stat(leftover))

	first.close()
	must(openCache(t.Context(), first.dir, t.Output())).close()
	if _, err := os.Stat(leftover); err == nil {
		t.Error("the leftover is still there")
	}
}

func TestAToolIsRebuiltWhenItsModuleChanges(t *testing.T) {
	tool := goTool{name: "tool", dir: t.TempDir(), versionOf: "example.com/tool", versionValue: "main.version"}
	write := func(name, content string) string {
		check(os.WriteFile(filepath.Join(tool.dir, name), []byte(content), 0o644))
		return must(tool.part()).id()
	}
	last := write("go.mod", "module m\nrequire example.com/tool v1.0.0\n")
	for name, content := range map[string]string{
		"go.mod": "module m\nrequire example.com/tool v1.0.1\n", "go.sum": "sum", "main.go": "package main",
	} {
		id := write(name, content)
		if id == last {
			t.Errorf("a change to %s went unnoticed", name)
		}
		last = id
	}
	if write("main_test.go", "package main") != last {
		t.Error("a test caused a rebuild")
	}
}

func TestEverySupportedMinorYieldsACompleteRelease(t *testing.T) {
	t.Chdir("../..")
	built := must(sourceVersions())
	for minor := release.OldestMinor(); minor <= release.NewestMinor(); minor++ {
		v := release.Version{Major: 1, Minor: minor}
		if i := slices.IndexFunc(built, func(b release.Version) bool { return b.Minor == minor }); i >= 0 {
			v = built[i]
		}
		var set release.Set
		for _, p := range must(binaryParts(conda{}, v)) {
			for _, name := range p.files {
				set = append(set, release.Artifact{Name: name})
			}
		}
		if missing := set.Missing(""); missing != nil {
			t.Errorf("1.%d lacks %v", minor, missing)
		}
	}
}

func TestAReleaseWithoutAModuleIsRefused(t *testing.T) {
	t.Chdir("../..")
	_, err := binaryParts(conda{}, release.Version{Major: 1, Minor: release.NewestMinor(), Patch: 999})
	wantError(t, err, "hack/tools has modules only for")
}

func TestBadArgumentsAreRefused(t *testing.T) {
	_, err := parseVersions([]string{"1.34.3", "1.34"})
	wantError(t, err, "not a full version")
	_, err = parseVersions([]string{"1.20.0"})
	wantError(t, err, "cannot gather Kubernetes v1.20.0")
	wantError(t, run(t.Context(), "", []string{"gather"}), "usage")
}
