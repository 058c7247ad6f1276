package cli

import (
	"cmp"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/slipway-k8s/slipway/internal/cli/command"
	"github.com/slipway-k8s/slipway/internal/cli/ui"
	"github.com/slipway-k8s/slipway/internal/engine"
	"github.com/slipway-k8s/slipway/internal/plan"
	"github.com/slipway-k8s/slipway/internal/plan/catalog"
	"github.com/slipway-k8s/slipway/internal/plan/planner"
)

func newEtcdCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "etcd", Short: "Look after etcd"}
	cmd.AddCommand(newDefragCommand())
	return cmd
}

func newDefragCommand() *cobra.Command {
	var (
		o       approvalOptions
		allow   command.Allowances
		message string
	)
	cmd := &cobra.Command{
		Use:   "defrag",
		Short: "Shrink etcd's databases, one member at a time, and clear a NOSPACE alarm",
		Long: "Shrink etcd's databases, one member at a time and the leader last, and clear a NOSPACE alarm.\n" +
			"It needs nothing of the Kubernetes API.",
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			cluster, err := command.LoadCluster(cmd.Context(), o.File, command.ToUseAPI)
			if err != nil {
				return err
			}
			if err := o.checkConsent(cmd); err != nil {
				return err
			}
			session := connectToControlPlane(cmd, cluster)
			defer session.Close()
			if err := o.lock(session); err != nil {
				return err
			}
			observed := session.ObserveEtcd(cmd.Context())
			planner := planner.New(plan.Goal{Cluster: cluster}, catalog.ForDefrag(allow.Granted()))
			d, err := planner.Predict(observed)
			if err := cmp.Or(err, plan.Refused(d.Refusals)); err != nil {
				return err
			}
			shown := ui.Plan{Cluster: cluster, Title: "Defragment etcd in " + cluster.Name, Decision: d}
			if err := o.approve(cmd, shown, nil, "Defragment etcd as planned?"); err != nil {
				return err
			}
			entry := historyEntry(cmd, message, changedNodes(d.Steps))
			progress := command.NewProgress(cmd, o.JSON())
			job := engine.Job{Planner: planner, Approval: plan.Approve(d.Steps), Events: progress.Event, Entry: entry}
			last, err := session.Run(cmd.Context(), observed, job)
			progress.Close()
			if err != nil {
				return err
			}
			took := time.Since(entry.Time).Round(100 * time.Millisecond)
			return o.conclude(cmd, last.Notes, fmt.Sprintf("Defragmented etcd in %s. It has no alarm.", took))
		},
	}
	o.add(cmd)
	allow.Add(cmd)
	cmd.Flags().StringVarP(&message, "message", "m", "", "a note for the history")
	return cmd
}
