package cli

import (
	"cmp"

	"github.com/spf13/cobra"

	"github.com/slipway-k8s/slipway/internal/cli/command"
	"github.com/slipway-k8s/slipway/internal/cli/ui"
	"github.com/slipway-k8s/slipway/internal/engine"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile"
	"github.com/slipway-k8s/slipway/internal/plan"
	"github.com/slipway-k8s/slipway/internal/plan/catalog"
	"github.com/slipway-k8s/slipway/internal/plan/op/destroy"
	"github.com/slipway-k8s/slipway/internal/plan/planner"
)

func newDestroyCommand() *cobra.Command {
	var o approvalOptions
	cmd := &cobra.Command{
		Use:   "destroy NAME",
		Short: "Remove the cluster, and all that Slipway installed, from the file's hosts",
		Long: "Remove the cluster, with etcd's data and its keys, from the file's hosts. NAME must be the cluster's name.\n" +
			"Only what Slipway installed is removed, and nothing is deleted across a mount.",
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			cluster, err := command.LoadCluster(cmd.Context(), o.File, clusterfile.ForLogin)
			if err != nil {
				return err
			}
			if args[0] != cluster.Name {
				return command.BadUsagef("%s describes cluster %q, not %q: nothing was destroyed", o.File, cluster.Name, args[0])
			}
			if err := o.checkConsent(cmd); err != nil {
				return err
			}
			session := connect(cmd, cluster, cluster.Nodes)
			defer session.Close()
			if err := o.lock(session); err != nil {
				return err
			}
			observed := session.ObserveHosts(cmd.Context())
			planner := planner.New(plan.Goal{Cluster: cluster}, catalog.ForDestroy(destroy.Settle(cluster, observed)))
			d, err := planner.Predict(observed)
			if err := cmp.Or(err, plan.Refused(d.Refusals)); err != nil {
				return err
			}
			if len(d.Steps) == 0 {
				return plan.SkippedHosts(d.Notes)
			}
			shown := ui.Plan{Cluster: cluster, Title: "Destroy " + cluster.Name, Decision: d}
			if err := o.approve(cmd, shown, nil, "Destroy cluster "+cluster.Name+" and all its data?"); err != nil {
				return err
			}
			progress := command.NewProgress(cmd, o.JSON())
			// This run has no entry in the history, which is deleted with the cluster.
			job := engine.Job{Planner: planner, Approval: plan.Approve(d.Steps), Events: progress.Event}
			_, err = session.Run(cmd.Context(), observed, job)
			progress.Close()
			if err != nil {
				return err
			}
			return o.conclude(cmd, d.Notes, "Cluster "+cluster.Name+" is destroyed.")
		},
	}
	o.add(cmd)
	return cmd
}
