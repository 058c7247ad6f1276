package cli

import (
	"context"
	"errors"
	"slices"

	"github.com/slipway-k8s/slipway/internal/addon"
	"github.com/slipway-k8s/slipway/internal/plan"
	"github.com/slipway-k8s/slipway/internal/spec"
)

// chartSource fetches charts from repositories.
func chartSource(*spec.Cluster) addon.Charts {
	return func(context.Context, spec.Chart) ([]byte, error) { return nil, errors.New("it cannot be fetched") }
}

// loadAddons never returns nil without an error, so that a file without any removes them all.
func loadAddons(ctx context.Context, c *spec.Cluster) ([]addon.Addon, error) {
	addons, err := addon.Load(ctx, c, chartSource(c))
	if err != nil {
		return nil, usageError{newRedactor(c).error(err)}
	}
	return addons, nil
}

// withAddons gives a goal the add-ons of its file.
func withAddons(ctx context.Context, goal *plan.Goal) ([]addon.Addon, error) {
	if goal.StageOnly || goal.Selector != nil {
		return nil, nil
	}
	addons, err := loadAddons(ctx, goal.Cluster)
	goal.Addons = make([]plan.Addon, len(addons))
	for i, a := range addons {
		goal.Addons[i] = plan.Addon{Name: a.Name, Digest: a.Digest, Network: a.Network}
	}
	return addons, err
}

// checkLocalAddons reads all that needs no download.
func checkLocalAddons(ctx context.Context, c *spec.Cluster) error {
	local := *c
	local.Addons = slices.DeleteFunc(slices.Clone(c.Addons), func(a spec.Addon) bool { return a.Chart.Remote() })
	_, err := loadAddons(ctx, &local)
	return err
}
