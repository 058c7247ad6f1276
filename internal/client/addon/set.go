package addon

import (
	"context"

	"k8s.io/client-go/rest"

	"github.com/slipway-k8s/slipway/internal/lib/lists"
	"github.com/slipway-k8s/slipway/internal/model/state"
)

// Set is a file's add-ons, in order. Each of its methods opens the cluster anew. away names the nodes whose pods do not count.
type Set []Addon

// Names lists them.
func (s Set) Names() []string { return lists.Map(s, func(a Addon) string { return a.Name }) }

// Observe is Cluster.Observe.
func (s Set) Observe(ctx context.Context, config *rest.Config, away []string) (map[string]state.Addon, error) {
	c, err := Open(config, s, away)
	if err != nil {
		return nil, err
	}
	return c.Observe(ctx)
}

// Apply is Cluster.Apply.
func (s Set) Apply(ctx context.Context, config *rest.Config, away []string, name string, prunes []state.AddonObject, report func(string)) error {
	c, err := Open(config, s, away)
	if err != nil {
		return err
	}
	return c.Apply(ctx, name, prunes, report)
}

// Await is Cluster.Await.
func (s Set) Await(ctx context.Context, config *rest.Config, away []string, name string, report func(string)) error {
	c, err := Open(config, s, away)
	if err != nil {
		return err
	}
	return c.Await(ctx, name, report)
}
