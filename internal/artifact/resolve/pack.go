package resolve

import (
	"context"
	"errors"
	"io"
	"slices"

	"github.com/slipway-k8s/slipway/internal/artifact/bundle"
	"github.com/slipway-k8s/slipway/internal/artifact/download"
	"github.com/slipway-k8s/slipway/internal/model/release"
)

// Order says what a bundle is for, besides what the cluster file says.
type Order struct {
	// From, unless zero, is the version to upgrade from. It is included.
	From   release.Version
	Arches []string
	// AddonImages are the images of the file's add-ons.
	AddonImages []string
}

func (s *Resolver) outline(o Order) release.Catalog {
	wish := release.Wish{From: o.From, To: s.cluster.Kubernetes, Pins: s.cluster.Versions.Pins(), Arches: o.Arches, Known: s.listed}
	outline := wish.Outline()
	for v, set := range outline {
		outline[v] = slices.DeleteFunc(set, func(a release.Artifact) bool { return !slices.Contains(o.Arches, a.Arch) })
	}
	return outline
}

// Kubernetes is the file's version.
func (s *Resolver) Kubernetes() release.Version { return s.cluster.Kubernetes }

// Arches lists the architectures of the listed bundles, and without any amd64.
func (s *Resolver) Arches() []string {
	if len(s.bundles) == 0 {
		return []string{"amd64"}
	}
	return bundle.Contents{Artifacts: s.listed.All()}.Arches()
}

// ListedImage is an image that a cluster needs.
type ListedImage struct {
	// Name is what hosts call it, and Source where it is downloaded from.
	Name   string `json:"name"`
	Source string `json:"source"`
}

// Images lists the images that a bundle would have. It contacts nothing.
func (s *Resolver) Images(o Order) []ListedImage {
	var images []ListedImage
	all := s.outline(o).All()
	for _, name := range s.namedImages(o.AddonImages) {
		all = append(all, release.NamedImage(name, ""))
	}
	for _, a := range all {
		if a.Kind == release.Image && !slices.ContainsFunc(images, func(i ListedImage) bool { return i.Name == a.Ref() }) {
			images = append(images, ListedImage{a.Ref(), s.upstream.sites.Image(a)[0]})
		}
	}
	return images
}

// Gather gets all that the order needs ready for Write. It also returns the items that
// it left out: images of the user's that are built for only some of the architectures.
func (s *Resolver) Gather(ctx context.Context, o Order) (c bundle.Contents, leftOut []string, err error) {
	catalog, err := s.describeAll(ctx, s.outline(o))
	images, leftOut, imagesErr := s.gatherImages(ctx, o)
	charts, chartsErr := s.gatherCharts(ctx)
	if err := errors.Join(err, imagesErr, chartsErr); err != nil {
		return c, nil, err
	}
	parts := catalog.All()
	described := slices.Concat(parts, images)
	if err := s.lock.admit(described...); err != nil {
		return c, nil, err
	}
	packed := slices.Clone(described)
	if err := each(ctx, described, func(i int, a release.Artifact) (err error) {
		packed[i], err = s.check(ctx, a)
		return err
	}); err != nil {
		return c, nil, err
	}
	c = bundle.Arrange(replaced(catalog, parts, packed), s.cluster.Kubernetes)
	c.Extras, c.Whole = slices.Concat(packed[len(parts):], charts), true
	return c, leftOut, nil
}

func (s *Resolver) gatherImages(ctx context.Context, o Order) (images release.Set, leftOut []string, err error) {
	var errs []error
	for _, name := range s.namedImages(o.AddonImages) {
		var lacking []error
		for _, arch := range o.Arches {
			want := release.NamedImage(name, arch)
			if b, a := s.bundled(func(a release.Artifact) bool { return a.Item() == want.Item() }); b != nil {
				want = a
			}
			found, err := s.describe(ctx, release.Set{want})
			if errors.Is(err, download.ErrNoPlatform) {
				lacking, leftOut = append(lacking, err), append(leftOut, want.Item())
			} else {
				images, errs = append(images, found...), append(errs, err)
			}
		}
		if len(lacking) == len(o.Arches) {
			errs = append(errs, lacking...)
		}
	}
	return images, leftOut, errors.Join(errs...)
}

func (s *Resolver) gatherCharts(ctx context.Context) (release.Set, error) {
	var charts release.Set
	var errs []error
	for _, addon := range s.cluster.Addons {
		if addon.Chart.Remote() {
			chart, err := s.findChart(ctx, addon.Chart)
			if errs = append(errs, err); !slices.Contains(charts, chart) {
				charts = append(charts, chart)
			}
		}
	}
	return charts, errors.Join(errs...)
}

// Write makes a bundle of what Gather has returned.
func (s *Resolver) Write(ctx context.Context, path string, c bundle.Contents) error {
	return bundle.Write(ctx, path, c, func(a release.Artifact) (io.ReadCloser, error) { return s.open(a) })
}
