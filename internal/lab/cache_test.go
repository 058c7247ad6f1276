package lab

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/slipway-k8s/slipway/internal/model/release"
)

func cacheWith(t *testing.T, files ...string) cacheDir {
	dir := t.TempDir()
	for _, name := range files {
		path := filepath.Join(dir, name)
		must(t, os.MkdirAll(filepath.Dir(path), 0o755))
		must(t, os.WriteFile(path, nil, 0o755))
	}
	return cacheDir(dir)
}

func TestChooseBundles(t *testing.T) {
	older := release.Version{Major: 1, Minor: 33, Patch: 4}
	usual := cacheWith(t, "bundles/k8s-1.33.4", "bundles/k8s-1.34.3", "bundles/k8s-1.37.2", "bundles/k8s-1.37.3.partial")
	for _, c := range []struct {
		name    string
		cache   cacheDir
		ask     release.Version
		want    string
		bundles int
	}{
		{"preferred", usual, release.Version{}, "v1.34.3", 3},
		{"asked for", usual, older, "v1.33.4", 3},
		{"newest", cacheWith(t, "bundles/k8s-1.35.9", "bundles/k8s-1.35.10"), release.Version{}, "v1.35.10", 2},
	} {
		got, err := c.cache.chooseBundles(c.ask)
		if err != nil || got.version.String() != c.want || len(got.paths) != c.bundles {
			t.Errorf("%s: got %v, %v; want %s and %d bundles", c.name, got, err, c.want, c.bundles)
		}
	}

	_, err := cacheWith(t).chooseBundles(release.Version{})
	wantError(t, err, "run: make artifacts")
	_, err = cacheWith(t, "bundles/k8s-1.34.3").chooseBundles(older)
	wantError(t, err, "only for v1.34.3; bundles come from: make artifacts")
}

func TestFindRunc(t *testing.T) {
	system := string(cacheWith(t, "runc"))
	c := cacheWith(t, "binaries/v1.33.4/runc", "binaries/v1.34.3/runc", "binaries/v1.37.2/kubelet")
	t.Setenv("PATH", system)
	for from, want := range map[cacheDir]string{
		c:            filepath.Join(string(c), "binaries/v1.34.3/runc"),
		cacheWith(t): filepath.Join(system, "runc"),
	} {
		if got, err := from.findRunc(); got != want {
			t.Errorf("got %q, %v; want %q", got, err, want)
		}
	}
	t.Setenv("PATH", t.TempDir())
	_, err := cacheWith(t).findRunc()
	wantError(t, err, "make artifacts")
}
