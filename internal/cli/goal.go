package cli

import (
	"fmt"
	"slices"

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

// allowances is the value of --allow.
type allowances []string

func (a *allowances) add(cmd *cobra.Command) {
	const usage = "accept what --yes does not cover: outage, downgrade, prune-data"
	command.AddChoices(cmd, (*[]string)(a), "allow", usage, "outage", "downgrade", "prune-data")
}

func (a *allowances) granted() plan.Allow {
	return plan.Allow{
		Outage:    slices.Contains(*a, "outage"),
		Downgrade: slices.Contains(*a, "downgrade"),
		PruneData: slices.Contains(*a, "prune-data"),
	}
}

// goalOptions are the flags that plan and apply share.
type goalOptions struct {
	allow allowances
	plan.SavedFlags
	// shape holds the planner's options that follow from the flags. load and settle fill it in.
	shape catalog.Options
}

// shapingFlags are those that a saved plan carries.
var shapingFlags = []string{"stage-only", "adopt", "drain", "selector", "rejoin"}

func (o *goalOptions) add(cmd *cobra.Command) {
	o.allow.add(cmd)
	cmd.Flags().BoolVar(&o.StageOnly, "stage-only", false, "only put the runtime, binaries and images on the hosts")
	cmd.Flags().BoolVar(&o.Drain, "drain", false, "drain nodes to apply kubelet settings that are pending")
	cmd.Flags().BoolVar(&o.Adopt, "adopt", false, "take over the listed hosts that kubeadm set up")
	cmd.MarkFlagsMutuallyExclusive("adopt", "stage-only")
	cmd.Flags().StringVarP(&o.Selector, "selector", "l", "", "limit the run to the workers whose labels match")
	cmd.Flags().StringSliceVar(&o.Rejoin, "rejoin", nil, "let a node that was removed come back")
}

// load reads the cluster file and its bundles. The caller resolves the goal's artifacts, and closes the resolver.
func (o *goalOptions) load(cmd *cobra.Command, file string) (goal plan.Goal, _ *resolver, err error) {
	o.shape = catalog.Options{Allow: o.allow.granted(), Drain: o.Drain, Adopt: o.Adopt}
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
	if err != nil {
		return goal, nil, err
	}
	return goal, &resolver{Artifacts: artifacts, cmd: cmd}, nil
}

// settle finds the nodes that the flags name, and the artifacts.
func (o *goalOptions) settle(goal plan.Goal, observed state.Cluster, resolver *resolver) (plan.Goal, error) {
	for _, word := range o.Rejoin {
		node, err := listedNode(goal.Cluster, observed, word)
		if err != nil {
			return goal, fmt.Errorf("--rejoin: %w", err)
		}
		o.shape.Rejoin = append(o.shape.Rejoin, node.IP())
	}
	return resolver.resolve(goal, observed)
}

// operation returns the operation that plan and apply run.
func (o *goalOptions) operation() planner.Operation {
	if o.StageOnly {
		return catalog.ForStaging(o.shape)
	}
	return catalog.ForApply(o.shape)
}

// loadWithAddons is load for plan and apply, whose goal has the file's add-ons unless the flags leave them alone.
func (o *goalOptions) loadWithAddons(cmd *cobra.Command, file string) (plan.Goal, *resolver, error) {
	goal, resolver, err := o.load(cmd, file)
	if err != nil || o.StageOnly || o.Selector != "" {
		return goal, resolver, err
	}
	if resolver.addons, err = command.LoadAddons(cmd, goal.Cluster); err != nil {
		resolver.Close()
		return goal, nil, err
	}
	goal.Addons = make([]action.Addon, len(resolver.addons))
	for i, a := range resolver.addons {
		goal.Addons[i] = action.Addon{Name: a.Name, Digest: a.Digest, Network: a.Network, Admits: a.Admits(), HasJobs: a.HasJobs()}
	}
	return goal, resolver, nil
}
