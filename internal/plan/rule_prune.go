package plan

import (
	"maps"
	"slices"

	"github.com/slipway-k8s/slipway/internal/component"
	"github.com/slipway-k8s/slipway/internal/release"
)

// pruneArtifacts bounds the disk that upgrades take. It leaves all that a hop under way,
// or its revert, could need.
func pruneArtifacts(v *View) Verdict {
	if v.course.Hop != nil || !v.bootstrapped {
		return Verdict{}
	}
	var steps []Step
	for _, h := range v.managed {
		if v.unsettled(h) || v.lags(h) {
			continue
		}
		binaries, images, snapshots := maps.Clone(h.facts.Binaries), maps.Clone(h.facts.Imported), maps.Clone(h.facts.Snapshots)
		for _, c := range v.changes(h) {
			delete(binaries, c.Helper)
			for _, b := range c.Binaries {
				delete(binaries, b.Path)
			}
			for _, image := range c.Images {
				delete(images, image.Ref())
			}
		}
		spareNamedImages(v, h, images)
		for _, f := range h.facts.Files {
			delete(binaries, f.Link)
		}
		// These stay although the host's role, or an image in the file, has no use for them.
		for i := 0; i < len(v.course.Settled.Artifacts) && len(binaries)+len(images) > 0; i++ {
			if a := v.course.Settled.Artifacts[i]; a.Kind == release.Image {
				delete(images, a.Ref())
			} else {
				delete(binaries, component.StorePath(a))
			}
		}
		due, _ := v.dueSnapshot()
		delete(snapshots, due.Name)
		for _, s := range v.course.Snapshots {
			delete(snapshots, s.Name)
		}
		unused := Prune{Binaries: slices.Sorted(maps.Keys(binaries)), Images: slices.Sorted(maps.Keys(images)), Snapshots: slices.Sorted(maps.Keys(snapshots))}
		if all := slices.Concat(unused.Snapshots, unused.Images, unused.Binaries); len(all) > 0 {
			steps = append(steps, h.step(KindPrune, "remove "+baseNames(all), unused))
		}
	}
	return Verdict{steps: steps}
}

// spareNamedImages keeps what the file names although no listed bundle has it any more.
func spareNamedImages(v *View, h *Host, unused map[string]bool) {
	switch {
	case v.goal.Catalog == nil: // status, which does not know the add-ons' images
		clear(unused)
	case v.goal.Cargo != nil && v.goal.Cargo.Unsure, len(v.pendingAddons()) > 0: // their old pods may yet have to start
		maps.DeleteFunc(unused, func(name string, _ bool) bool { return !release.IsPart(name) })
	case v.goal.Cargo != nil && len(unused) > 0:
		for _, name := range component.NamedImages(v.goal.Cluster, *h.Node, v.goal.Cargo.Addons) {
			delete(unused, name)
		}
	}
}
