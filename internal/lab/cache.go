package lab

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/slipway-k8s/slipway/internal/artifact/cache"
	"github.com/slipway-k8s/slipway/internal/model/release"
)

// preferredVersion is the default when its bundle is cached.
var preferredVersion = release.Version{Major: 1, Minor: 34, Patch: 3}

// cacheDir is the folder that `make artifacts` fills.
type cacheDir string

func findCache() (cacheDir, error) {
	dir, err := cache.Root()
	return cacheDir(dir), err
}

// versioned is an entry of the cache that belongs to one Kubernetes version.
type versioned struct {
	version release.Version
	path    string
}

// list returns the entries of a folder that are named prefix and a version, oldest first.
func (c cacheDir) list(folder, prefix string) ([]versioned, error) {
	dir := filepath.Join(string(c), folder)
	entries, err := os.ReadDir(dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	var found []versioned
	for _, entry := range entries {
		rest, ok := strings.CutPrefix(entry.Name(), prefix)
		if version, err := release.ParseVersion(rest); ok && err == nil {
			found = append(found, versioned{version, filepath.Join(dir, entry.Name())})
		}
	}
	slices.SortFunc(found, func(a, b versioned) int { return a.version.Compare(b.version) })
	return found, nil
}

// bundleChoice is the version that a cluster file asks for, and the bundles that it lists.
type bundleChoice struct {
	version release.Version
	paths   []string
}

func (c cacheDir) chooseBundles(want release.Version) (bundleChoice, error) {
	bundles, err := c.list("bundles", "k8s-")
	if err != nil {
		return bundleChoice{}, err
	}
	if len(bundles) == 0 {
		return bundleChoice{}, fmt.Errorf("there is no bundle in %s; run: make artifacts", filepath.Join(string(c), "bundles"))
	}
	var choice bundleChoice
	var versions []string
	for _, b := range bundles {
		choice.paths = append(choice.paths, b.path)
		versions = append(versions, b.version.String())
	}
	switch choice.version = cmp.Or(want, preferredVersion); {
	case slices.Contains(versions, choice.version.String()):
	case want == release.Version{}:
		choice.version = bundles[len(bundles)-1].version
	default:
		return bundleChoice{}, fmt.Errorf("there is no bundle for Kubernetes %s in %s, only for %s; bundles come from: make artifacts",
			want, filepath.Join(string(c), "bundles"), strings.Join(versions, ", "))
	}
	return choice, nil
}

func (c cacheDir) findRunc() (string, error) {
	releases, err := c.list("binaries", "")
	if err != nil {
		return "", err
	}
	for _, r := range slices.Backward(releases) {
		if path, err := exec.LookPath(filepath.Join(r.path, release.Runc)); err == nil {
			return path, nil
		}
	}
	path, err := exec.LookPath(release.Runc)
	if err != nil {
		return "", fmt.Errorf("the lab needs runc, which is neither in %s nor on PATH; run: make artifacts", c)
	}
	return path, nil
}
