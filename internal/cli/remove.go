package cli

import (
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/slipway-k8s/slipway/internal/cli/command"
	"github.com/slipway-k8s/slipway/internal/model/state"
	"github.com/slipway-k8s/slipway/internal/plan"
	"github.com/slipway-k8s/slipway/internal/plan/catalog"
	"github.com/slipway-k8s/slipway/internal/plan/snapshot"
)

func newRemoveCommand() *cobra.Command {
	var (
		o     runOptions
		allow allowances
	)
	cmd := &cobra.Command{
		Use:   "remove NODE",
		Short: "Take a node out of the cluster, alive or dead, listed or not",
		Long: "Drain a node, take it out of etcd, clean its host and delete its Node. NODE is its name, host name or address.\n" +
			"While the file still lists it, it comes back only with apply --rejoin.",
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			cluster, err := command.LoadCluster(cmd.Context(), o.File, toCompare)
			if err != nil {
				return err
			}
			next := ""
			return o.run(cmd, change{
				cluster: cluster, title: "Remove " + args[0] + " from " + cluster.Name,
				question: "Remove " + args[0] + " from cluster " + cluster.Name + "?", idle: args[0] + " has already been removed.",
				done: func(took time.Duration) string { return fmt.Sprintf("Removed %s in %s.%s", args[0], took, next) },
				settle: func(session *session, observed *state.Cluster) (intent, error) {
					goal, err := recordedGoal(cluster, *observed)
					if err != nil {
						return intent{}, err
					}
					node, listed, err := snapshot.Lookup(cluster, *observed, args[0])
					if err != nil {
						return intent{}, err
					}
					if listed && cluster.HasSource() {
						next = " Next: take it out of the source that nodesFrom names, and out of " + command.FileName(o.File)
					} else if listed {
						next = " Next: delete it from " + command.FileName(o.File)
					}
					if _, contacted := observed.Hosts[node.IP()]; !contacted {
						session.Add(cmd.Context(), node)
						err = o.lock(session)
						*observed = session.Observe(cmd.Context())
					}
					return intent{goal, catalog.ForRemoval(node, plan.Allow{PruneData: allow.granted().PruneData})}, err
				},
			})
		},
	}
	o.add(cmd)
	allow.add(cmd)
	return cmd
}
