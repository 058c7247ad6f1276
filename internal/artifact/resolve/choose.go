package resolve

import (
	"context"
	"slices"

	"github.com/slipway-k8s/slipway/internal/component"
	"github.com/slipway-k8s/slipway/internal/model/release"
	"github.com/slipway-k8s/slipway/internal/model/state"
)

// Situation is what is known of a cluster once its hosts have been observed.
type Situation struct {
	Arches []string
	// Applied and Upgrade are nil for a new cluster.
	Applied *state.Applied
	Upgrade *state.Upgrade
}

// recorded lists the releases that the hosts have on record, what has settled first.
func (s Situation) recorded() release.Catalog {
	recorded := release.Catalog{}
	if s.Upgrade != nil {
		recorded.Add(s.Upgrade.Settled.Kubernetes, s.Upgrade.Settled.Artifacts)
	}
	if s.Applied != nil {
		recorded.Add(s.Applied.Kubernetes, s.Applied.Artifacts)
	}
	if s.Upgrade != nil && s.Upgrade.UpgradeStep != nil && !s.Upgrade.UpgradeStep.Held {
		step := s.Upgrade.UpgradeStep
		recorded.Add(step.Kubernetes, append(slices.Clone(step.Artifacts), slices.Concat(step.EtcdSteps...)...))
	}
	return recorded
}

// Choose returns the releases that a run may use, and the one that the file comes to.
// What the hosts have on record is not looked up again, so a cluster that matches
// its file needs no network, and keeps its versions under a newer Slipway.
func (s *Resolver) Choose(ctx context.Context, now Situation) (release.Catalog, release.Release, error) {
	catalog, recorded := s.listed, now.recorded()
	if s.downloads {
		wish := release.Wish{To: s.cluster.Kubernetes, Pins: s.cluster.Versions.Pins(), Arches: now.Arches, Known: recorded}
		if now.Upgrade != nil {
			wish.From = now.Upgrade.Settled.Kubernetes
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
func (s *Resolver) describeAll(ctx context.Context, outline release.Catalog) (release.Catalog, error) {
	blank := outline.All()
	full, err := s.describe(ctx, blank)
	if err != nil {
		return nil, err
	}
	return replaced(outline, blank, full), nil
}

// replaced returns a catalog in which each artifact of old is replaced by its counterpart.
func replaced(catalog release.Catalog, old, with release.Set) release.Catalog {
	changed := release.Catalog{}
	for v, set := range catalog {
		for _, a := range set {
			changed.Add(v, release.Set{with[slices.Index(old, a)]})
		}
	}
	return changed
}

func (s *Resolver) describe(ctx context.Context, artifacts release.Set) (release.Set, error) {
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
func (s *Resolver) namedImages(addons []string) []string {
	var names []string
	for _, n := range s.cluster.Nodes {
		names = append(names, component.NamedImages(s.cluster, n, nil)...)
	}
	names = append(names, component.NamedImages(s.cluster, s.cluster.Nodes[0], addons)...)
	slices.Sort(names)
	return slices.Compact(names)
}

// ExtraImages returns what the bundles have of the add-ons' images and the file's other ones.
func (s *Resolver) ExtraImages(addons []string) (*component.ExtraImages, error) {
	extraImages, names := &component.ExtraImages{Addons: addons}, s.namedImages(addons)
	for _, b := range s.bundles {
		extraImages.Whole = extraImages.Whole || b.Whole
		for _, a := range b.Extras {
			twice := slices.ContainsFunc(extraImages.Carried, func(other release.Artifact) bool { return other.Item() == a.Item() })
			if a.Kind == release.Image && slices.Contains(names, a.Reference) && !twice {
				extraImages.Carried = append(extraImages.Carried, a)
			}
		}
	}
	return extraImages, s.lock.admit(extraImages.Carried...)
}
