package supply

import (
	"context"
	"slices"

	"github.com/slipway-k8s/slipway/internal/component"
	"github.com/slipway-k8s/slipway/internal/release"
	"github.com/slipway-k8s/slipway/internal/state"
)

// Situation is what is known of a cluster once its hosts have been observed.
type Situation struct {
	Arches []string
	// Applied and Course are nil for a new cluster.
	Applied *state.Applied
	Course  *state.Course
}

// recorded lists the releases that the hosts have on record, what has settled first.
func (s Situation) recorded() release.Catalog {
	recorded := release.Catalog{}
	if s.Course != nil {
		recorded.Add(s.Course.Settled.Kubernetes, s.Course.Settled.Artifacts)
	}
	if s.Applied != nil {
		recorded.Add(s.Applied.Kubernetes, s.Applied.Artifacts)
	}
	if s.Course != nil && s.Course.Hop != nil && !s.Course.Hop.Held {
		hop := s.Course.Hop
		recorded.Add(hop.Kubernetes, append(slices.Clone(hop.Artifacts), slices.Concat(hop.EtcdSteps...)...))
	}
	return recorded
}

// Choose returns the releases that a run may use, and the one that the file comes to.
// What the hosts have on record is not looked up again, so a cluster that matches
// its file needs no network, and keeps its versions under a newer Slipway.
func (s *Supply) Choose(ctx context.Context, now Situation) (release.Catalog, release.Release, error) {
	catalog, recorded := s.listed, now.recorded()
	if s.downloads {
		wish := release.Wish{To: s.cluster.Kubernetes, Pins: s.cluster.Versions.Pins(), Arches: now.Arches, Known: recorded}
		if now.Course != nil {
			wish.From = now.Course.Settled.Kubernetes
		}
		var err error
		if catalog, err = s.describeAll(ctx, wish.Outline()); err != nil {
			return nil, release.Release{}, err
		}
		for v, set := range recorded {
			catalog.Add(v, set)
		}
	}
	catalog = catalog.Prefer(recorded.All())
	if len(catalog[s.cluster.Kubernetes]) == 0 { // no host can be reached, which the plan will say
		return catalog, release.Release{Kubernetes: s.cluster.Kubernetes}, nil
	}
	target, err := catalog.Resolve(s.cluster.Kubernetes, s.cluster.Versions.Pins())
	if err == nil {
		err = s.lock.admit(slices.Concat(target.Artifacts, catalog.All())...)
	}
	return catalog, target, err
}

// describeAll fills in the blank artifacts of an outline.
func (s *Supply) describeAll(ctx context.Context, outline release.Catalog) (release.Catalog, error) {
	blank := outline.All()
	full, err := s.describe(ctx, blank)
	if err != nil {
		return nil, err
	}
	return replaced(outline, blank, full), nil
}

// replaced returns a catalog in which each of old has given way to its counterpart.
func replaced(catalog release.Catalog, old, with release.Set) release.Catalog {
	changed := release.Catalog{}
	for v, set := range catalog {
		for _, a := range set {
			changed.Add(v, release.Set{with[slices.Index(old, a)]})
		}
	}
	return changed
}

func (s *Supply) describe(ctx context.Context, artifacts release.Set) (release.Set, error) {
	full := slices.Clone(artifacts)
	return full, each(ctx, artifacts, func(i int, a release.Artifact) error {
		if a.Digest != "" {
			return nil
		}
		a.Digest = s.lock.digest(a)
		entry, err := s.upstream.describe(ctx, a)
		full[i] = entry.Artifact
		return s.lock.explain(err)
	})
}

// namedImages lists all images that are no part of a release, by their full names.
func (s *Supply) namedImages(addons []string) []string {
	var names []string
	for _, n := range s.cluster.Nodes {
		names = append(names, component.NamedImages(s.cluster, n, nil)...)
	}
	names = append(names, component.NamedImages(s.cluster, s.cluster.Nodes[0], addons)...)
	slices.Sort(names)
	return slices.Compact(names)
}

// Cargo returns what the bundles have of the add-ons' images and the file's other ones.
func (s *Supply) Cargo(addons []string) (*component.Cargo, error) {
	cargo, names := &component.Cargo{Addons: addons}, s.namedImages(addons)
	for _, b := range s.bundles {
		cargo.Whole = cargo.Whole || b.Whole
		for _, a := range b.Extras {
			twice := slices.ContainsFunc(cargo.Carried, func(other release.Artifact) bool { return other.Item() == a.Item() })
			if a.Kind == release.Image && slices.Contains(names, a.Reference) && !twice {
				cargo.Carried = append(cargo.Carried, a)
			}
		}
	}
	return cargo, s.lock.admit(cargo.Carried...)
}
