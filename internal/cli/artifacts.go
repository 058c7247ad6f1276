package cli

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/spf13/cobra"

	"github.com/slipway-k8s/slipway/internal/artifact/resolve"
	"github.com/slipway-k8s/slipway/internal/cli/ui"
	"github.com/slipway-k8s/slipway/internal/client/addon"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile"
	"github.com/slipway-k8s/slipway/internal/model/event"
	"github.com/slipway-k8s/slipway/internal/model/release"
	"github.com/slipway-k8s/slipway/internal/model/state"
	"github.com/slipway-k8s/slipway/internal/plan"
)

// supply is a command's source of artifacts. It shows its downloads on stderr.
type supply struct {
	*resolve.Resolver
	cmd      *cobra.Command
	progress func() ui.Progress
	// addons is nil until they have been loaded.
	addons []addon.Addon
	// saved stands in for the hosts' records where they have none, in a restore.
	saved resolve.Situation
}

// openSupply contacts nothing. Every error is a usageError.
func openSupply(cmd *cobra.Command, c *clusterfile.Cluster, open func(*clusterfile.Cluster, event.Sink) (*resolve.Resolver, error)) (*supply, error) {
	s := &supply{cmd: cmd, progress: sync.OnceValue(func() ui.Progress { return newProgress(cmd, &options{}) })}
	var err error
	if s.Resolver, err = open(c, func(e event.Event) { s.progress().Event(e) }); err != nil {
		return nil, usageError{err}
	}
	return s, nil
}

func (s *supply) close() {
	s.Close()
	s.progress().Close()
}

// chartSource fetches charts from the bundles that exist, the cache, or their repositories.
func chartSource(cmd *cobra.Command, c *clusterfile.Cluster) addon.Charts {
	return func(ctx context.Context, chart clusterfile.Chart) ([]byte, error) {
		s, err := openSupply(cmd, c, resolve.OpenToPack)
		if err != nil {
			return nil, err
		}
		defer s.close()
		return s.Chart(ctx, chart)
	}
}

// stock gives a goal its artifacts, which depend on the hosts' architectures and records.
func (s *supply) stock(goal plan.Goal, observed state.Cluster) (plan.Goal, error) {
	c, now := goal.Cluster, s.saved
	if applied, _ := observed.Records(c.Name); applied != nil {
		now.Applied, now.Upgrade = applied, observed.Upgrade(c.Name)
	}
	for _, fact := range observed.Hosts {
		if h := fact.Get(); h != nil && !slices.Contains(now.Arches, h.System.Arch) {
			now.Arches = append(now.Arches, h.System.Arch)
		}
	}
	slices.Sort(now.Arches)
	catalog, target, err := s.Choose(s.cmd.Context(), now)
	if err == nil {
		goal.Catalog = catalog
		goal.Applied, err = plan.NewApplied(c, target.Artifacts)
	}
	if err == nil {
		images, sure := s.addonImages(c)
		goal.ExtraImages, err = s.ExtraImages(images)
		goal.ExtraImages.Unsure = !sure
	}
	return goal, err
}

// addonImages does what it can: a run that leaves add-ons alone must not fail for them.
func (s *supply) addonImages(c *clusterfile.Cluster) (images []string, sure bool) {
	addons := s.addons
	if addons == nil && len(c.Bundles) > 0 {
		addons, _ = loadAddons(s.cmd, c) // with an error there are none, which is told below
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
func (s *supply) verify(ctx context.Context, steps []plan.Step) error {
	var needed release.Set
	for _, step := range steps {
		for _, a := range step.Uploads() {
			if s == nil {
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
	return s.Prepare(ctx, needed)
}
