package resolve

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/slipway-k8s/slipway/internal/artifact/bundle"
	"github.com/slipway-k8s/slipway/internal/model/agentapi"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile"
	"github.com/slipway-k8s/slipway/internal/model/event"
	"github.com/slipway-k8s/slipway/internal/model/release"
)

// Resolver finds artifacts in bundles, in the cache or upstream. It is safe for concurrent use.
type Resolver struct {
	cluster *clusterfile.Cluster
	bundles []*bundle.Bundle
	// listed has the releases of the bundles.
	listed release.Catalog
	lock   *lockFile
	// downloads says that what no bundle has may come from upstream.
	downloads bool
	upstream  *upstream
	// parts has the blob of each image that has travelled without some of its layers.
	parts sync.Map
}

// Open reads the bundles' manifests and the lock file, and contacts nothing. With
// bundles, one of them must have the file's versions. Downloads are told to events.
func Open(c *clusterfile.Cluster, events event.Sink) (*Resolver, error) {
	s, err := open(c, events, false)
	if err != nil || s.downloads {
		return s, err
	}
	if len(s.listed[c.Kubernetes]) == 0 {
		var others strings.Builder
		for _, b := range s.bundles {
			fmt.Fprintf(&others, "\n  %s has %s", b.Path, b.Kubernetes)
		}
		err = fmt.Errorf("no bundle has Kubernetes %s%s\n  Make one with slipway bundle create, and list it under bundles",
			c.Kubernetes, &others)
	} else {
		_, err = s.listed.Resolve(c.Kubernetes, c.Versions.Pins())
	}
	if err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

// OpenToPack is Open for making a bundle. It passes over listed bundles that do not
// exist yet, and downloads what the others lack.
func OpenToPack(c *clusterfile.Cluster, events event.Sink) (*Resolver, error) {
	return open(c, events, true)
}

func open(c *clusterfile.Cluster, events event.Sink, packing bool) (*Resolver, error) {
	s := &Resolver{cluster: c, listed: release.Catalog{}, downloads: packing || len(c.Bundles) == 0}
	lock, err := readLock(c.Artifacts.LockFile)
	s.lock, s.upstream = lock, newUpstream(c, events)
	errs := []error{err}
	for _, path := range c.Bundles {
		b, err := bundle.Open(path)
		if err == nil {
			s.bundles = append(s.bundles, b)
			for v, set := range b.Catalog() {
				s.listed.Add(v, set)
			}
		} else if !packing || !errors.Is(err, fs.ErrNotExist) {
			errs = append(errs, err)
		}
	}
	if err := errors.Join(errs...); err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

// Close releases the bundles and the cache.
func (s *Resolver) Close() {
	for _, b := range s.bundles {
		_ = b.Close() // it was only read
	}
	s.upstream.close()
}

// bundled returns the first bundle with an artifact that fits, and that artifact.
func (s *Resolver) bundled(fits func(release.Artifact) bool) (*bundle.Bundle, release.Artifact) {
	for _, b := range s.bundles {
		if all := b.All(); slices.ContainsFunc(all, fits) {
			return b, all[slices.IndexFunc(all, fits)]
		}
	}
	return nil, release.Artifact{}
}

// Prepare checks the artifacts, and downloads those that are to be sent, so that
// whatever is missing or damaged is named before any host changes.
func (s *Resolver) Prepare(ctx context.Context, artifacts release.Set) error {
	return each(ctx, artifacts, func(_ int, a release.Artifact) error {
		from, err := s.Origin(ctx, a)
		if err == nil && from == nil {
			_, err = s.check(ctx, a)
		}
		return err
	})
}

// locate returns the artifact with the blob that is at hand for it, and the bundle that has that. If no bundle
// does, the blob is in the cache, and intact.
func (s *Resolver) locate(ctx context.Context, a release.Artifact) (*bundle.Bundle, release.Artifact, error) {
	if b, packed := s.bundled(a.SameContent); b != nil {
		return b, packed, nil
	}
	if !s.downloads {
		return nil, a, fmt.Errorf("no bundle has %s as the cluster has it", a.Item())
	}
	entry, err := s.upstream.fetch(ctx, a)
	a.Blob = entry.Stored
	return nil, a, err
}

// check returns the artifact with the blob that is at hand for it, and intact.
func (s *Resolver) check(ctx context.Context, a release.Artifact) (release.Artifact, error) {
	b, a, err := s.locate(ctx, a)
	if b != nil {
		err = b.Verify(ctx, a)
	}
	return a, err
}

// Origin returns where a host can pull an artifact, or nil if it is to be sent.
func (s *Resolver) Origin(ctx context.Context, a release.Artifact) (*agentapi.Origin, error) {
	if s.cluster.Artifacts.Delivery != clusterfile.Pull {
		return nil, nil
	}
	return s.upstream.origin(ctx, a)
}

// Blob returns the bytes that travel for an artifact. Of an image's layers, it leaves
// out those that has returns, unless that is nil.
func (s *Resolver) Blob(
	ctx context.Context, a release.Artifact, has func(layers []string) ([]string, error),
) (io.ReadCloser, release.Blob, error) {
	_, a, err := s.locate(ctx, a)
	if err != nil {
		return nil, release.Blob{}, err
	}
	blob := a.Blob
	whole, err := s.open(a)
	if err != nil || has == nil || a.Kind != release.Image {
		return whole, blob, err
	}
	var present []string
	layout, err := bundle.ReadLayout(io.NewSectionReader(whole, 0, blob.Size))
	if err == nil {
		present, err = has(layout.Layers())
	}
	var rest io.Reader = whole
	if err == nil && len(present) > 0 {
		rest = layout.Without(present)
		blob, err = s.identifyPart(ctx, blob, present, layout)
	}
	if err != nil {
		whole.Close()
		return nil, blob, fmt.Errorf("%s: %w", a.Item(), err)
	}
	return struct {
		io.Reader
		io.Closer
	}{rest, whole}, blob, nil
}

// identifyPart hashes an image less some layers. Many hosts lack the same ones, so it remembers the answer.
func (s *Resolver) identifyPart(ctx context.Context, whole release.Blob, omitted []string, layout *bundle.Layout) (release.Blob, error) {
	key := whole.Digest + strings.Join(omitted, "")
	if known, ok := s.parts.Load(key); ok {
		return known.(release.Blob), nil
	}
	part, err := bundle.Identify(ctx, layout.Without(omitted))
	if err == nil {
		s.parts.Store(key, part)
	}
	return part, err
}

// stored is a blob in the cache or in a bundle.
type stored interface {
	io.ReadCloser
	io.ReaderAt
}

type inBundle struct{ *io.SectionReader }

func (inBundle) Close() error { return nil }

// open opens the blob of an artifact as locate or findChart has returned it.
func (s *Resolver) open(a release.Artifact) (stored, error) {
	if b, _ := s.bundled(func(other release.Artifact) bool { return other == a }); b != nil {
		blob, err := b.Blob(a)
		return inBundle{blob}, err
	}
	return s.upstream.cache.Blob(a.Blob)
}

// atOnce bounds the downloads and the memory for packing them.
const atOnce = 4

// each works on all the artifacts, and reports every distinct failure.
func each(ctx context.Context, artifacts release.Set, work func(int, release.Artifact) error) error {
	errs := make([]error, len(artifacts))
	var group errgroup.Group
	group.SetLimit(atOnce)
	for i, a := range artifacts {
		group.Go(func() error {
			if ctx.Err() == nil {
				errs[i] = work(i, a)
			}
			return nil
		})
	}
	if _ = group.Wait(); ctx.Err() != nil { // none returns an error
		return context.Cause(ctx)
	}
	told := map[string]bool{}
	return errors.Join(slices.DeleteFunc(errs, func(err error) bool {
		if err == nil || told[err.Error()] {
			return true
		}
		told[err.Error()] = true
		return false
	})...)
}
