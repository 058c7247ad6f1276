package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/slipway-k8s/slipway/internal/bundle"
	"github.com/slipway-k8s/slipway/internal/plan"
	"github.com/slipway-k8s/slipway/internal/release"
	"github.com/slipway-k8s/slipway/internal/spec"
)

// supply is the artifacts of the cluster's Kubernetes version, and the bundles
// that they are in. Where two bundles have one, the first listed counts.
type supply struct {
	artifacts release.Set
	bundles   []*bundle.Bundle
	from      map[release.Artifact]*bundle.Bundle
}

// openSupply reads the bundles' manifests. Every error is a usageError.
func openSupply(c *spec.Cluster) (*supply, error) {
	s := &supply{from: map[release.Artifact]*bundle.Bundle{}}
	var errs []error
	var others []string
	for _, path := range c.Bundles {
		b, err := bundle.Open(path)
		if err != nil {
			errs = append(errs, err)
			continue
		}
		s.bundles = append(s.bundles, b)
		if b.Kubernetes != c.Kubernetes {
			others = append(others, fmt.Sprintf("\n  %s has %s", path, b.Kubernetes))
			continue
		}
		for _, a := range b.Artifacts {
			if _, have := s.artifacts.Find(a.Name, a.Arch); !have {
				s.artifacts, s.from[a] = append(s.artifacts, a), b
			}
		}
	}
	if len(errs) == 0 && len(s.artifacts) == 0 {
		errs = append(errs, fmt.Errorf("no bundle has Kubernetes %s%s\n  Make one with slipway bundle create, and list it under bundles", c.Kubernetes, strings.Join(others, "")))
	}
	if len(errs) > 0 {
		s.close()
		return nil, usageError{errors.Join(errs...)}
	}
	return s, nil
}

func (s *supply) close() {
	for _, b := range s.bundles {
		_ = b.Close() // it was only read
	}
}

// Blob returns the bytes that travel for an artifact.
func (s *supply) Blob(a release.Artifact) (io.Reader, error) { return s.from[a].Blob(a) }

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
