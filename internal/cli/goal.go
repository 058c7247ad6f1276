package cli

import (
	"fmt"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/slipway-k8s/slipway/internal/artifact/resolve"
	"github.com/slipway-k8s/slipway/internal/cli/command"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile"
	"github.com/slipway-k8s/slipway/internal/model/state"
	"github.com/slipway-k8s/slipway/internal/plan"
	"github.com/slipway-k8s/slipway/internal/plan/action"
	"github.com/slipway-k8s/slipway/internal/plan/catalog"
	"github.com/slipway-k8s/slipway/internal/plan/planner"
)

// goalOptions are the flags that plan and apply share.
type goalOptions struct {
	allow command.Allowances
	plan.SavedFlags
	// shape holds the planner's options that follow from the flags. load and settle fill it in.
	shape catalog.Options
}

// shapingFlags are those that a saved plan carries.
var shapingFlags = []string{"stage-only", "adopt", "drain", "selector", "rejoin"}

func (o *goalOptions) add(cmd *cobra.Command) {
	o.allow.Add(cmd)
	cmd.Flags().BoolVar(&o.StageOnly, "stage-only", false, "only put the runtime, binaries and images on the hosts")
	cmd.Flags().BoolVar(&o.Drain, "drain", false, "drain nodes to apply kubelet settings that are pending")
	cmd.Flags().BoolVar(&o.Adopt, "adopt", false, "take over the listed hosts that kubeadm set up")
	cmd.MarkFlagsMutuallyExclusive("adopt", "stage-only")
	cmd.Flags().StringVarP(&o.Selector, "selector", "l", "", "limit the run to the workers whose labels match")
	cmd.Flags().StringSliceVar(&o.Rejoin, "rejoin", nil, "let a node that was removed come back")
}

// load reads the cluster file and its bundles. The caller resolves the goal's artifacts, and closes the resolver.
func (o *goalOptions) load(cmd *cobra.Command, file string) (goal plan.Goal, _ *command.Artifacts, err error) {
	o.shape = catalog.Options{Allow: o.allow.Granted(), Drain: o.Drain, Adopt: o.Adopt}
	if o.Selector != "" {
		if o.shape.Selector, err = labels.Parse(o.Selector); err != nil {
			return goal, nil, command.BadUsagef("--selector: %w", err)
		}
	}
	// Loading the add-ons asks for their secrets, in a run that does not leave them alone.
	if goal.Cluster, err = command.LoadCluster(cmd.Context(), file, clusterfile.ForAll&^clusterfile.ForAddons, o.Rejoin...); err != nil {
		return goal, nil, err
	}
	artifacts, err := command.OpenArtifacts(cmd, goal.Cluster, resolve.Open)
	return goal, artifacts, err
}

// settle finds the nodes that the flags name, and the artifacts.
func (o *goalOptions) settle(goal plan.Goal, observed state.Cluster, resolver *command.Artifacts) (plan.Goal, error) {
	for _, word := range o.Rejoin {
		node, err := listedNode(goal.Cluster, observed, word)
		if err != nil {
			return goal, fmt.Errorf("--rejoin: %w", err)
		}
		o.shape.Rejoin = append(o.shape.Rejoin, node.IP())
	}
	return resolver.Resolve(goal, observed)
}

// operation returns the operation that plan and apply run.
func (o *goalOptions) operation() planner.Operation {
	if o.StageOnly {
		return catalog.ForStaging(o.shape)
	}
	return catalog.ForApply(o.shape)
}

// loadWithAddons is load for plan and apply, whose goal has the file's add-ons unless the flags leave them alone.
func (o *goalOptions) loadWithAddons(cmd *cobra.Command, file string) (plan.Goal, *command.Artifacts, error) {
	goal, resolver, err := o.load(cmd, file)
	if err != nil || o.StageOnly || o.Selector != "" {
		return goal, resolver, err
	}
	if resolver.Addons, err = command.LoadAddons(cmd, goal.Cluster); err != nil {
		resolver.Close()
		return goal, nil, err
	}
	goal.Addons = make([]action.Addon, len(resolver.Addons))
	for i, a := range resolver.Addons {
		goal.Addons[i] = action.Addon{Name: a.Name, Digest: a.Digest, Network: a.Network, Admits: a.Admits(), HasJobs: a.HasJobs()}
	}
	return goal, resolver, nil
}
