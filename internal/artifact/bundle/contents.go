package bundle

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"

	"github.com/google/renameio/v2"

	"github.com/slipway-k8s/slipway/internal/model/release"
)

// Contents is what a bundle lists.
type Contents struct {
	// Kubernetes is the version that it was made for, and Artifacts are that version's.
	Kubernetes release.Version `json:"kubernetes"`
	Artifacts  release.Set     `json:"artifacts"`
	// Others are the releases on the way there. One that is listed again has etcd's steps.
	Others []release.Release `json:"others,omitempty"`
	// Extras are charts, and the images that are no part of a release.
	Extras release.Set `json:"extras,omitempty"`
	// Whole says that it was made to hold all that a cluster file needs.
	Whole bool `json:"whole,omitempty"`
}

// Arrange lists a catalog as the contents of a bundle for one of its versions.
func Arrange(catalog release.Catalog, kubernetes release.Version) Contents {
	c := Contents{Kubernetes: kubernetes}
	for _, v := range catalog.Versions() {
		for rest, first := catalog[v], true; len(rest) > 0; first = false {
			var set, namesakes release.Set
			for _, a := range rest {
				if _, have := set.Find(a.Name, a.Arch); have {
					namesakes = append(namesakes, a)
				} else {
					set = append(set, a)
				}
			}
			if rest = namesakes; first && v == kubernetes {
				c.Artifacts = set
			} else {
				c.Others = append(c.Others, release.Release{Kubernetes: v, Artifacts: set})
			}
		}
	}
	return c
}

// Catalog is the reverse of Arrange.
func (c Contents) Catalog() release.Catalog {
	catalog := release.Catalog{c.Kubernetes: slices.Clone(c.Artifacts)}
	for _, r := range c.Others {
		catalog.Add(r.Kubernetes, r.Artifacts)
	}
	return catalog
}

// All lists each item once.
func (c Contents) All() release.Set { return append(c.Catalog().All(), c.Extras...) }

// Arches lists the architectures of the bundle's own version.
func (c Contents) Arches() []string {
	var arches []string
	for _, a := range c.Artifacts {
		arches = append(arches, a.Arch)
	}
	slices.Sort(arches)
	return slices.Compact(arches)
}

// format is the oldest that can say it all.
func (c Contents) format() int {
	if c.Whole || len(c.Others)+len(c.Extras) > 0 {
		return Format
	}
	return 1
}

// CheckTarget says why no bundle can be written at path, before the work of gathering one.
func CheckTarget(path string) error {
	out, err := pendingFile(path)
	if err != nil {
		return fmt.Errorf("create bundle %s: %w", path, err)
	}
	return out.Cleanup()
}

// Write makes a bundle at path from blobs that are packed already. It appears whole or not at all.
func Write(ctx context.Context, path string, c Contents, open func(release.Artifact) (io.ReadCloser, error)) error {
	if err := write(ctx, path, c, open); err != nil {
		return fmt.Errorf("create bundle %s: %w", path, err)
	}
	return nil
}

func write(ctx context.Context, path string, c Contents, open func(release.Artifact) (io.ReadCloser, error)) error {
	out, err := pendingFile(path)
	if err != nil {
		return err
	}
	defer out.Cleanup() //nolint:errcheck // it matters only after an error, which is the one to report
	data, err := json.MarshalIndent(manifest{c.format(), c}, "", "  ")
	if err != nil {
		return err
	}
	data = append(data, '\n')
	entries := []entry{bytesEntry(manifestEntry, data), bytesEntry(checksumEntry, checksumLine(data))}
	for _, a := range c.All() {
		blob, err := open(a)
		if err != nil {
			return err
		}
		defer blob.Close()
		entries = append(entries, streamEntry(blobPrefix+a.Blob.Digest, a.Blob.Size, blob))
	}
	if err := writeTar(ctx, out, entries); err != nil {
		return err
	}
	return out.CloseAtomicallyReplace()
}

func pendingFile(path string) (*renameio.PendingFile, error) {
	if info, err := os.Stat(path); err == nil && info.IsDir() {
		return nil, errors.New("it is a folder: name the file to write")
	} else if err == nil && !info.Mode().IsRegular() {
		return nil, errors.New("it exists and is not a regular file")
	}
	dir := filepath.Dir(path)
	out, err := renameio.NewPendingFile(path, renameio.WithTempDir(dir), renameio.WithPermissions(0o644))
	if err != nil {
		return nil, fmt.Errorf("write to folder %s: %w", dir, withoutPath(err))
	}
	return out, nil
}
