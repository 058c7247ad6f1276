package cli

import (
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/slipway-k8s/slipway/internal/cli/command"
	"github.com/slipway-k8s/slipway/internal/model/state"
	"github.com/slipway-k8s/slipway/internal/plan"
	"github.com/slipway-k8s/slipway/internal/plan/catalog"
	"github.com/slipway-k8s/slipway/internal/plan/op/adoption"
)

func newReleaseCommand() *cobra.Command {
	var o runOptions
	cmd := &cobra.Command{
		Use:   "release",
		Short: "Give the running cluster to kubeadm",
		Long: "Point every node at api.endpoint, and remove the balancers and Slipway's records.\n" +
			"Binaries, units and the pod network stay, and no pod restarts. slipway adopt takes the cluster back.",
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			cluster, err := command.LoadCluster(cmd.Context(), o.File, command.ToCompare)
			if err != nil {
				return err
			}
			return o.run(cmd, change{
				cluster: cluster, title: "Give " + cluster.Name + " to kubeadm",
				question: "Give cluster " + cluster.Name + " to kubeadm?", idle: "Nothing to do: the hosts belong to kubeadm.",
				done: func(took time.Duration) string {
					return fmt.Sprintf("Cluster %s belongs to kubeadm after %s.", cluster.Name, took)
				},
				settle: func(_ *session, observed *state.Cluster) (intent, error) {
					goal, err := command.RecordedGoal(cluster, *observed)
					return intent{goal, catalog.ForRelease()}, err
				},
				review: func(goal plan.Goal, observed state.Cluster, _ []plan.Step) error {
					for _, warning := range adoption.ReleaseWarnings(goal, observed) {
						fmt.Fprintln(cmd.ErrOrStderr(), "Warning:", warning)
					}
					return nil
				},
			})
		},
	}
	o.add(cmd)
	return cmd
}
