package cli

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/slipway-k8s/slipway/internal/cli/command"
	"github.com/slipway-k8s/slipway/internal/lib/lists"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile"
	"github.com/slipway-k8s/slipway/internal/model/state"
	"github.com/slipway-k8s/slipway/internal/plan"
	"github.com/slipway-k8s/slipway/internal/plan/catalog"
	"github.com/slipway-k8s/slipway/internal/plan/snapshot"
)

func newRemoveCommand() *cobra.Command {
	var (
		o     runOptions
		allow command.Allowances
	)
	cmd := &cobra.Command{
		Use:   "remove NODE...",
		Short: "Take nodes out of the cluster, alive or dead, listed or not",
		Long: "Drain a node, take it out of etcd, clean its host and delete its Node. NODE is its name, host name or address.\n" +
			"Several go one after the other, in an order that keeps etcd's quorum. If one is refused, none is touched.\n" +
			"While the file still lists a node, it comes back only with apply --rejoin.",
		Args: cobra.MinimumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			cluster, err := command.LoadCluster(cmd.Context(), o.File, command.ToCompare)
			if err != nil {
				return err
			}
			names, has, next := strings.Join(args, ", "), "has", ""
			if len(args) > 1 {
				has = "have"
			}
			return o.run(cmd, change{
				cluster: cluster, title: "Remove " + names + " from " + cluster.Name,
				question: "Remove " + names + " from cluster " + cluster.Name + "?", idle: names + " " + has + " already been removed.",
				done: func(took time.Duration) string { return fmt.Sprintf("Removed %s in %s.%s", names, took, next) },
				settle: func(session *session, observed *state.Cluster) (intent, error) {
					goal, err := command.RecordedGoal(cluster, *observed)
					if err != nil {
						return intent{}, err
					}
					nodes, unlisted, err := snapshot.LookupAll(cluster, *observed, args)
					if err != nil {
						return intent{}, err
					}
					next = afterRemoval(cluster, o.File, nodes, unlisted)
					isContacted := func(n clusterfile.Node) bool { _, contacted := observed.Hosts[n.IP()]; return contacted }
					if !lists.All(nodes, isContacted) {
						session.Add(cmd.Context(), nodes...)
						err = o.lock(session)
						*observed = session.Observe(cmd.Context())
					}
					return intent{goal, catalog.ForRemoval(nodes, plan.Allow{PruneData: allow.Granted().PruneData})}, err
				},
			})
		},
	}
	o.add(cmd)
	allow.Add(cmd)
	return cmd
}

// afterRemoval says what is left to do about the removed nodes that the file still lists.
func afterRemoval(c *clusterfile.Cluster, file string, nodes []clusterfile.Node, unlisted []string) string {
	names := lists.Map(nodes, func(n clusterfile.Node) string { return n.Name })
	listed := strings.Join(lists.Without(names, func(name string) bool { return slices.Contains(unlisted, name) }), ", ")
	if listed == "" {
		return ""
	}
	if len(nodes) == 1 {
		listed = "it"
	}
	if c.Choice() != nil && lists.All(names, func(name string) bool { return c.Choice().Members[name] != "" }) {
		return " Next: slipway apply, which fills the pools from their spares"
	}
	if c.HasSource() {
		return " Next: take " + listed + " out of the source that nodesFrom names, and out of " + command.FileName(file)
	}
	return " Next: delete " + listed + " from " + command.FileName(file)
}
