package cli

import (
	"context"
	"slices"

	"github.com/spf13/cobra"

	"github.com/slipway-k8s/slipway/internal/client/addon"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile"
	"github.com/slipway-k8s/slipway/internal/plan"
	"github.com/slipway-k8s/slipway/internal/plan/action"
)

// loadAddons never returns nil without an error, so that a file without any removes them all.
func loadAddons(cmd *cobra.Command, c *clusterfile.Cluster) ([]addon.Addon, error) {
	fetch, unfetched := chartSource(cmd, c), false
	addons, err := addon.Load(cmd.Context(), c, func(ctx context.Context, chart clusterfile.Chart) ([]byte, error) {
		archive, err := fetch(ctx, chart)
		unfetched = unfetched || err != nil
		return archive, err
	})
	if unfetched { // which need be no fault of the file
		return nil, err
	} else if err != nil {
		return nil, usageError{err}
	}
	return addons, nil
}

// withAddons gives a goal the add-ons of its file.
func (o *goalOptions) withAddons(cmd *cobra.Command, goal *plan.Goal) ([]addon.Addon, error) {
	if o.StageOnly || o.Selector != "" {
		return nil, nil
	}
	addons, err := loadAddons(cmd, goal.Cluster)
	goal.Addons = make([]action.Addon, len(addons))
	for i, a := range addons {
		goal.Addons[i] = action.Addon{Name: a.Name, Digest: a.Digest, Network: a.Network, Admits: a.Admits(), HasJobs: a.HasJobs()}
	}
	return addons, err
}

// checkLocalAddons reads all that needs no download.
func checkLocalAddons(cmd *cobra.Command, c *clusterfile.Cluster) error {
	local := *c
	local.Addons = slices.DeleteFunc(slices.Clone(c.Addons), func(a clusterfile.Addon) bool { return a.Chart.Remote() })
	_, err := loadAddons(cmd, &local)
	return err
}
