package cli

import (
	"github.com/spf13/cobra"

	"github.com/slipway-k8s/slipway/internal/cli/command"
	"github.com/slipway-k8s/slipway/internal/client/addon"
	"github.com/slipway-k8s/slipway/internal/plan"
	"github.com/slipway-k8s/slipway/internal/plan/action"
)

// withAddons gives a goal the add-ons of its file.
func (o *goalOptions) withAddons(cmd *cobra.Command, goal *plan.Goal) ([]addon.Addon, error) {
	if o.StageOnly || o.Selector != "" {
		return nil, nil
	}
	addons, err := command.LoadAddons(cmd, goal.Cluster)
	goal.Addons = make([]action.Addon, len(addons))
	for i, a := range addons {
		goal.Addons[i] = action.Addon{Name: a.Name, Digest: a.Digest, Network: a.Network, Admits: a.Admits(), HasJobs: a.HasJobs()}
	}
	return addons, err
}
