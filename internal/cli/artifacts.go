package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/slipway-k8s/slipway/internal/bundle"
	"github.com/slipway-k8s/slipway/internal/plan"
	"github.com/slipway-k8s/slipway/internal/release"
	"github.com/slipway-k8s/slipway/internal/spec"
)

// supply is every artifact in the listed bundles.
type supply struct {
	catalog release.Catalog
	// target is what the file's versions come to.
	target  release.Release
	bundles []*bundle.Bundle
	from    map[release.Artifact]*bundle.Bundle
}

// openSupply reads the bundles' manifests. Every error is a usageError.
func openSupply(c *spec.Cluster) (*supply, error) {
	s := &supply{catalog: release.Catalog{}, from: map[release.Artifact]*bundle.Bundle{}}
	var errs []error
	var others []string
	for _, path := range c.Bundles {
		b, err := bundle.Open(path)
		if err != nil {
			errs = append(errs, err)
			continue
		}
		s.bundles, others = append(s.bundles, b), append(others, fmt.Sprintf("\n  %s has %s", path, b.Kubernetes))
		for _, a := range b.Artifacts {
			if !slices.Contains(s.catalog[b.Kubernetes], a) {
				s.catalog[b.Kubernetes], s.from[a] = append(s.catalog[b.Kubernetes], a), b
			}
		}
	}
	err := errors.Join(errs...)
	if err == nil && len(s.catalog[c.Kubernetes]) == 0 {
		err = fmt.Errorf("no bundle has Kubernetes %s%s\n  Make one with slipway bundle create, and list it under bundles", c.Kubernetes, strings.Join(others, ""))
	}
	if err == nil {
		s.target, err = s.catalog.Resolve(c.Kubernetes, c.Versions.Pins())
	}
	if err != nil {
		s.close()
		return nil, usageError{err}
	}
	return s, nil
}

func (s *supply) close() {
	for _, b := range s.bundles {
		_ = b.Close() // it was only read
	}
}

// Blob returns the bytes that travel for an artifact.
func (s *supply) Blob(a release.Artifact) (io.Reader, error) {
	if s == nil || s.from[a] == nil {
		return nil, fmt.Errorf("no bundle has %s %s as the cluster has it", a.Name, a.Version)
	}
	return s.from[a].Blob(a)
}

// verify checks what the steps will upload, so that a damaged bundle is found
// before any host changes.
func (s *supply) verify(ctx context.Context, steps []plan.Step) error {
	needed := map[*bundle.Bundle][]release.Artifact{}
	seen := map[release.Artifact]bool{}
	for _, step := range steps {
		for _, a := range step.Uploads() {
			if s == nil {
				return fmt.Errorf("%s lacks %s: run slipway apply first", step.Node, a.Name)
			}
			if !seen[a] {
				seen[a], needed[s.from[a]] = true, append(needed[s.from[a]], a)
			}
		}
	}
	var errs []error
	for b, artifacts := range needed {
		errs = append(errs, b.Verify(ctx, artifacts...))
	}
	return errors.Join(errs...)
}
