package converge

import (
	"maps"
	"slices"

	"github.com/slipway-k8s/slipway/internal/component"
	"github.com/slipway-k8s/slipway/internal/model/release"
	"github.com/slipway-k8s/slipway/internal/plan"
	"github.com/slipway-k8s/slipway/internal/plan/action"
	"github.com/slipway-k8s/slipway/internal/plan/desired"
	"github.com/slipway-k8s/slipway/internal/plan/snapshot"
)

// PruneArtifacts bounds the disk that upgrades take. It leaves all that an upgrade step under way,
// or its revert, could need.
func PruneArtifacts(v *desired.View) plan.Verdict {
	if v.Upgrade.UpgradeStep != nil || !v.Bootstrapped {
		return plan.Verdict{}
	}
	var steps []plan.Step
	for _, h := range v.Managed {
		if v.Unsettled(h) || v.Lags(h) {
			continue
		}
		binaries, images, snapshots := maps.Clone(h.Facts.Binaries), maps.Clone(h.Facts.Imported), maps.Clone(h.Facts.Snapshots)
		for _, c := range v.Changes(h) {
			delete(binaries, c.Agent)
			delete(binaries, c.Upkeep)
			for _, b := range c.Binaries {
				delete(binaries, b.Path)
			}
			for _, image := range c.Images {
				delete(images, image.Ref())
			}
		}
		spareNamedImages(v, h, images)
		for _, f := range h.Facts.Files {
			delete(binaries, f.Link)
		}
		// These stay although the host's role, or an image in the file, has no use for them.
		for i := 0; i < len(v.Upgrade.Settled.Artifacts) && len(binaries)+len(images) > 0; i++ {
			if a := v.Upgrade.Settled.Artifacts[i]; a.Kind == release.Image {
				delete(images, a.Ref())
			} else {
				delete(binaries, component.StorePath(a))
			}
		}
		due, _ := v.DueSnapshot()
		delete(snapshots, due.Name)
		for _, s := range v.Upgrade.Snapshots {
			delete(snapshots, s.Name)
		}
		unused := action.Prune{
			Binaries:  slices.Sorted(maps.Keys(binaries)),
			Images:    slices.Sorted(maps.Keys(images)),
			Snapshots: slices.Sorted(maps.Keys(snapshots)),
		}
		if all := slices.Concat(unused.Snapshots, unused.Images, unused.Binaries); len(all) > 0 {
			steps = append(steps, h.Step(plan.KindPrune, "remove "+plan.BaseNames(all), unused))
		}
	}
	return plan.Offer(steps...)
}

// spareNamedImages keeps what the file names although no listed bundle has it any more.
func spareNamedImages(v *desired.View, h *snapshot.Host, unused map[string]bool) {
	switch {
	case v.Goal.Catalog == nil: // a goal without bundles does not know the add-ons' images
		clear(unused)
	case v.Goal.ExtraImages != nil && v.Goal.ExtraImages.Unsure, len(v.Addons().Pending) > 0: // their old pods may yet have to start
		maps.DeleteFunc(unused, func(name string, _ bool) bool { return !release.IsPart(name) })
	case v.Goal.ExtraImages != nil && len(unused) > 0:
		for _, name := range component.NamedImages(v.Goal.Cluster, *h.Node, v.Goal.ExtraImages.Addons) {
			delete(unused, name)
		}
	}
}
