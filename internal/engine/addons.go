package engine

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"k8s.io/client-go/rest"

	"github.com/slipway-k8s/slipway/internal/client/kube"
	"github.com/slipway-k8s/slipway/internal/model/state"
	"github.com/slipway-k8s/slipway/internal/plan/action"
)

const compareTimeout = 2 * time.Minute

// Addons compares and applies the user's add-ons. It is an interface so that the hosts' upkeep need not link Helm.
type Addons interface {
	Names() []string
	Observe(ctx context.Context, api *rest.Config, away []string) (map[string]state.Addon, error)
	Apply(ctx context.Context, api *rest.Config, away []string, name string, prunes []state.AddonObject, report func(string)) error
	Await(ctx context.Context, api *rest.Config, away []string, name string, report func(string)) error
}

// WatchAddons has every later Observe compare the user's add-ons.
func (s *Session) WatchAddons(addons Addons) { s.addons = addons }

// withAnsweringAPI tries the next server only if one does not answer, and never for a failure of fn.
func (s *Session) withAnsweringAPI(ctx context.Context, via servers, fn func(*rest.Config) error) error {
	var result error
	err := s.withAPI(ctx, via, func(c *kube.Client) error {
		_, err := c.Get(ctx, state.ObjectRef{Kind: "Service", Namespace: "default", Name: "kubernetes"})
		if err == nil {
			result = fn(c.Config())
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
			found[name] = state.Addon{Gone: !slices.Contains(s.addons.Names(), name)}
		}
	}
	if len(found)+len(s.addons.Names()) == 0 {
		return found
	}
	ctx, cancel := context.WithTimeout(ctx, compareTimeout)
	defer cancel()
	var compared map[string]state.Addon
	err := s.withAnsweringAPI(ctx, s.serving(observed), func(api *rest.Config) (err error) {
		compared, err = s.addons.Observe(ctx, api, away(observed))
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
	return t.session.withAnsweringAPI(ctx, t.via, func(api *rest.Config) error {
		return t.session.addons.Apply(ctx, api, t.away, a.Name, a.Prunes, t.waiting)
	})
}

func (t *task) awaitAddon(ctx context.Context, until action.AddonReady) error {
	return t.session.withAnsweringAPI(ctx, t.via, func(api *rest.Config) error {
		return t.session.addons.Await(ctx, api, t.away, until.Name, t.waiting)
	})
}
