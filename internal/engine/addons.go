package engine

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/slipway-k8s/slipway/internal/client/addon"
	"github.com/slipway-k8s/slipway/internal/client/kube"
	"github.com/slipway-k8s/slipway/internal/model/state"
	"github.com/slipway-k8s/slipway/internal/plan/action"
)

const compareTimeout = 2 * time.Minute

// WatchAddons has every later Observe compare the user's add-ons. With nil it compares none.
func (s *Session) WatchAddons(addons []addon.Addon) { s.addons = addons }

func (s *Session) withAddons(ctx context.Context, via servers, away []string, fn func(*addon.Cluster) error) error {
	var result error
	err := s.withAPI(ctx, via, func(c *kube.Client) error {
		cluster, err := addon.Open(c.Config(), s.addons, away)
		if err == nil {
			// Only a server that does not answer is a reason to try the next.
			_, err = c.Get(ctx, state.ObjectRef{Kind: "Service", Namespace: "default", Name: "kubernetes"})
		}
		if err == nil {
			result = fn(cluster)
		}
		return err
	})
	return cmp.Or(err, result)
}

// observeAddons returns nil if they are not watched, or if the API cannot be read.
func (s *Session) observeAddons(ctx context.Context, observed state.Cluster) map[string]state.Addon {
	api := observed.API.Get()
	if s.addons == nil || api == nil {
		return nil
	}
	found := map[string]state.Addon{}
	for ref := range api.Objects {
		if name, recorded := strings.CutPrefix(ref.Name, state.AddonRecordPrefix); recorded {
			found[name] = state.Addon{Gone: !slices.ContainsFunc(s.addons, func(a addon.Addon) bool { return a.Name == name })}
		}
	}
	if len(found)+len(s.addons) == 0 {
		return found
	}
	ctx, cancel := context.WithTimeout(ctx, compareTimeout)
	defer cancel()
	var compared map[string]state.Addon
	err := s.withAddons(ctx, s.serving(observed), away(observed), func(c *addon.Cluster) (err error) {
		compared, err = c.Observe(ctx)
		return err
	})
	if err == nil {
		return compared
	}
	for name, a := range found {
		a.Task = "apply, although it cannot be compared: " + err.Error()
		found[name] = a
	}
	return found
}

// away names the Nodes that are not Ready and whose hosts are unreachable.
func away(observed state.Cluster) []string {
	var names []string
	if api := observed.API.Get(); api != nil {
		for name, node := range api.Nodes {
			if !node.Ready && observed.Hosts[node.Address].Get() == nil {
				names = append(names, name)
			}
		}
	}
	return names
}

func (t *task) applyAddon(ctx context.Context, a action.ApplyAddon) error {
	return t.session.withAddons(ctx, t.via, t.away, func(c *addon.Cluster) error { return c.Apply(ctx, a.Name, a.Prunes, t.waiting) })
}

func (t *task) awaitAddon(ctx context.Context, until action.AddonReady) error {
	return t.session.withAddons(ctx, t.via, t.away, func(c *addon.Cluster) error { return c.Await(ctx, until.Name, t.waiting) })
}
