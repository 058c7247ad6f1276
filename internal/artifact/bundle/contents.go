package bundle

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"slices"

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

// head returns the first entries of a bundle, in the oldest format that can say it all.
func (c Contents) head() ([]entry, error) {
	format := 1
	if c.Whole || len(c.Others)+len(c.Extras) > 0 {
		format = Format
	}
	data, err := json.MarshalIndent(manifest{format, c}, "", "  ")
	data = append(data, '\n')
	return []entry{bytesEntry(manifestEntry, data), bytesEntry(checksumEntry, checksumLine(data))}, err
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
	entries, err := c.head()
	if err != nil {
		return err
	}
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
