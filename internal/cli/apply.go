package cli

import (
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/slipway-k8s/slipway/internal/engine"
	"github.com/slipway-k8s/slipway/internal/plan"
)

func newApplyCommand() *cobra.Command {
	var (
		o changeOptions
		g goalOptions
	)
	cmd := &cobra.Command{
		Use:   "apply",
		Short: "Make the hosts match the cluster file",
		Long: "Make the hosts match the cluster file. It shows the plan and asks first.\n" +
			"It can be interrupted at any point: the same command then finishes the job.",
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			goal, supply, err := g.goal(o.file)
			if err != nil {
				return err
			}
			defer supply.close()
			if err := o.checkConsent(cmd); err != nil {
				return err
			}
			return apply(cmd, &o, goal, supply)
		},
	}
	o.add(cmd)
	g.add(cmd)
	return cmd
}

func apply(cmd *cobra.Command, o *changeOptions, goal plan.Goal, supply *supply) error {
	ctx, cluster := cmd.Context(), goal.Cluster
	session, done := connect(cmd, cluster, cluster.Nodes)
	defer done()
	if err := o.lock(cmd, session); err != nil {
		return err
	}
	observed, planner := session.Observe(ctx), plan.New(goal)
	predicted, err := planner.Predict(observed)
	switch {
	case err != nil:
		return err
	case len(predicted.Refusals) > 0:
		return plan.Refused(predicted.Refusals)
	case len(predicted.Steps) == 0:
		return o.conclude(cmd, predicted.Notes, "Nothing to do: cluster "+cluster.Name+" matches its file.")
	}
	if err := supply.verify(ctx, predicted.Steps); err != nil {
		return err
	}
	if err := o.approve(cmd, predicted, "Apply this plan to cluster "+cluster.Name+"?"); err != nil {
		return err
	}
	began := time.Now()
	if !o.yes {
		observed = session.Observe(ctx) // the question may have stood for a long time
	}

	secrets, progress := newRedactor(cluster), newProgress(cmd, &o.options)
	last, err := session.Run(ctx, observed, engine.Job{
		Planner: planner, Approval: plan.Approve(predicted.Steps), Blobs: supply, Events: secrets.events(progress.Event),
	})
	progress.Close()
	if err != nil {
		return secrets.error(err)
	}
	took := time.Since(began).Round(100 * time.Millisecond)
	if goal.StageOnly {
		return o.conclude(cmd, last.Notes, fmt.Sprintf("The hosts were staged in %s. Next: slipway apply -f %s", took, o.file))
	}
	return o.conclude(cmd, last.Notes, fmt.Sprintf("Cluster %s is ready after %s. Next: slipway kubeconfig -f %s > kubeconfig", cluster.Name, took, o.file))
}
