package cli

import (
	"context"
	"fmt"
	"io"
	"slices"

	"github.com/spf13/cobra"

	"github.com/slipway-k8s/slipway/internal/artifact/resolve"
	"github.com/slipway-k8s/slipway/internal/cli/command"
	"github.com/slipway-k8s/slipway/internal/client/addon"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile"
	"github.com/slipway-k8s/slipway/internal/model/release"
	"github.com/slipway-k8s/slipway/internal/model/state"
	"github.com/slipway-k8s/slipway/internal/plan"
)

// resolver is the source of artifacts for a command that changes hosts.
type resolver struct {
	*command.Artifacts
	cmd *cobra.Command
	// addons is nil until they have been loaded.
	addons []addon.Addon
	// saved stands in for the hosts' records where they have none, in a restore.
	saved resolve.Situation
}

// resolve gives a goal its artifacts, which depend on the hosts' architectures and records.
func (r *resolver) resolve(goal plan.Goal, observed state.Cluster) (plan.Goal, error) {
	c, now := goal.Cluster, r.saved
	if applied, _ := observed.Records(c.Name); applied != nil {
		now.Applied, now.Upgrade = applied, observed.Upgrade(c.Name)
	}
	for _, fact := range observed.Hosts {
		if h := fact.Get(); h != nil && !slices.Contains(now.Arches, h.System.Arch) {
			now.Arches = append(now.Arches, h.System.Arch)
		}
	}
	slices.Sort(now.Arches)
	catalog, target, err := r.Choose(r.cmd.Context(), now)
	if err == nil {
		goal.Catalog = catalog
		goal.Applied, err = plan.NewApplied(c, target.Artifacts)
	}
	if err == nil {
		images, sure := r.addonImages(c)
		goal.ExtraImages, err = r.ExtraImages(images)
		goal.ExtraImages.Unsure = !sure
	}
	return goal, err
}

// addonImages returns the add-ons' images, and whether those are all. It never fails, because a run that
// skips the add-ons must not fail on account of them.
func (r *resolver) addonImages(c *clusterfile.Cluster) (images []string, sure bool) {
	addons := r.addons
	if addons == nil && len(c.Bundles) > 0 {
		addons, _ = command.LoadAddons(r.cmd, c) // with an error there are none, which is told below
	}
	sure = len(addons) == len(c.Addons)
	for i := range addons {
		more, err := addon.Images(addons[i : i+1])
		images, sure = append(images, more...), sure && err == nil
	}
	return images, sure
}

// verify gets ready what the steps will deliver, so that a missing or damaged item is
// found before any host changes.
func (r *resolver) verify(ctx context.Context, steps []plan.Step) error {
	var needed release.Set
	for _, step := range steps {
		for _, a := range step.Uploads() {
			if r == nil {
				return fmt.Errorf("%s lacks %s: run slipway apply first", step.Node, a.Name)
			}
			if !slices.Contains(needed, a) {
				needed = append(needed, a)
			}
		}
	}
	if needed == nil {
		return nil
	}
	return r.Prepare(ctx, needed)
}

// Upkeep needs no bundle, so a command without a resolver can send it too.
func (*resolver) Upkeep(arch string) (release.Artifact, io.Reader, error) {
	return resolve.Upkeep(arch)
}
