package command

import (
	"context"
	"fmt"
	"io"
	"slices"
	"sync"

	"github.com/spf13/cobra"

	"github.com/slipway-k8s/slipway/internal/artifact/resolve"
	"github.com/slipway-k8s/slipway/internal/client/addon"
	"github.com/slipway-k8s/slipway/internal/lib/lists"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile"
	"github.com/slipway-k8s/slipway/internal/model/event"
	"github.com/slipway-k8s/slipway/internal/model/release"
	"github.com/slipway-k8s/slipway/internal/model/state"
	"github.com/slipway-k8s/slipway/internal/plan"
)

// Artifacts is a resolver that shows its downloads on stderr.
type Artifacts struct {
	*resolve.Resolver
	// Addons is nil until they have been loaded.
	Addons addon.Set
	// Saved stands in for the hosts' records where they have none, in a restore.
	Saved resolve.Situation

	cmd      *cobra.Command
	progress func() Progress
}

type opener func(*clusterfile.Cluster, event.Sink) (*resolve.Resolver, error)

// OpenArtifacts opens a resolver with resolve.Open or resolve.OpenToPack. It contacts nothing, and every error is one of usage.
func OpenArtifacts(cmd *cobra.Command, c *clusterfile.Cluster, open opener) (*Artifacts, error) {
	progress := sync.OnceValue(func() Progress { return NewProgress(cmd, false) })
	resolver, err := open(c, func(e event.Event) { progress().Event(e) })
	if err != nil {
		return nil, BadUsage(err)
	}
	return &Artifacts{Resolver: resolver, cmd: cmd, progress: progress}, nil
}

// Close closes the resolver and ends the display of its downloads.
func (a *Artifacts) Close() {
	a.Resolver.Close()
	a.progress().Close()
}

// LoadAddons reads a cluster's add-ons. Charts come from the bundles that exist, the cache, or their repositories.
// Without an error the result is never nil, so that a file that lists no add-ons removes them all.
func LoadAddons(cmd *cobra.Command, c *clusterfile.Cluster) (addon.Set, error) {
	fetchFailed := false
	addons, err := addon.Load(cmd.Context(), c, func(ctx context.Context, chart clusterfile.Chart) (archive []byte, err error) {
		artifacts, err := OpenArtifacts(cmd, c, resolve.OpenToPack)
		if err == nil {
			defer artifacts.Close()
			archive, err = artifacts.Chart(ctx, chart)
		}
		fetchFailed = fetchFailed || err != nil
		return archive, err
	})
	switch {
	case fetchFailed: // the file need not be at fault
		return nil, err
	case err != nil:
		return nil, BadUsage(err)
	}
	return addons, nil
}

// Resolve gives a goal its artifacts, which depend on the hosts' architectures and records.
func (a *Artifacts) Resolve(goal plan.Goal, observed state.Cluster) (plan.Goal, error) {
	c, now := goal.Cluster, a.Saved
	if applied, _ := observed.Records(c.Name); applied != nil {
		now.Applied, now.Upgrade = applied, observed.Upgrade(c.Name)
	}
	for _, fact := range observed.Hosts {
		if h := fact.Get(); h != nil {
			now.Arches = lists.AppendNew(now.Arches, h.System.Arch)
		}
	}
	slices.Sort(now.Arches)
	catalog, target, err := a.Choose(a.cmd.Context(), now)
	if err == nil {
		goal.Catalog = catalog
		goal.Applied, err = plan.NewApplied(c, target.Artifacts)
	}
	if err == nil {
		images, sure := a.addonImages(c)
		goal.ExtraImages, err = a.ExtraImages(images)
		goal.ExtraImages.Unsure = !sure
	}
	return goal, err
}

// addonImages returns the add-ons' images, and whether those are all. It never fails, because a run that
// skips the add-ons must not fail on account of them.
func (a *Artifacts) addonImages(c *clusterfile.Cluster) (images []string, sure bool) {
	addons := a.Addons
	if addons == nil && len(c.Bundles) > 0 {
		addons, _ = LoadAddons(a.cmd, c) // with an error there are none, which is told below
	}
	sure = len(addons) == len(c.Addons)
	for i := range addons {
		more, err := addon.Images(addons[i : i+1])
		images, sure = append(images, more...), sure && err == nil
	}
	return images, sure
}

// Verify gets ready what the steps will deliver, so that a missing or damaged item is
// found before any host changes.
func (a *Artifacts) Verify(ctx context.Context, steps []plan.Step) error {
	var needed release.Set
	for _, step := range steps {
		for _, upload := range step.Uploads() {
			if a == nil {
				return fmt.Errorf("%s lacks %s: run slipway apply first", step.Node, upload.Name)
			}
			needed = lists.AppendNew(needed, upload)
		}
	}
	if needed == nil {
		return nil
	}
	return a.Prepare(ctx, needed)
}

// Upkeep needs no bundle, so a command without Artifacts can send it too.
func (*Artifacts) Upkeep(arch string) (release.Artifact, io.Reader, error) {
	return resolve.Upkeep(arch)
}
