package cli

import (
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/slipway-k8s/slipway/internal/plan"
	"github.com/slipway-k8s/slipway/internal/ui"
)

// goalOptions are the flags that plan and apply share.
type goalOptions struct {
	allow     []string
	stageOnly bool
}

var allowances = []string{"outage", "downgrade", "prune-data"}

func (o *goalOptions) add(cmd *cobra.Command) {
	cmd.Flags().StringSliceVar(&o.allow, "allow", nil, "accept what --yes does not cover: outage")
	cmd.Flags().BoolVar(&o.stageOnly, "stage-only", false, "only put the runtime, binaries and images on the hosts")
	offer(cmd, "allow", allowances...)
}

// goal reads the cluster file and its bundles. The caller closes the supply.
func (o *goalOptions) goal(file string) (plan.Goal, *supply, error) {
	for _, word := range o.allow {
		if !slices.Contains(allowances, word) {
			return plan.Goal{}, nil, usageError{fmt.Errorf("--allow %s: use one of %v", word, allowances)}
		}
	}
	cluster, err := loadCluster(file)
	if err != nil {
		return plan.Goal{}, nil, err
	}
	s, err := openSupply(cluster)
	if err != nil {
		return plan.Goal{}, nil, err
	}
	applied, err := plan.NewApplied(cluster, s.artifacts)
	if err != nil {
		s.close()
		return plan.Goal{}, nil, err
	}
	return plan.Goal{Cluster: cluster, Applied: applied, StageOnly: o.stageOnly, AllowOutage: slices.Contains(o.allow, "outage")}, s, nil
}

func newPlanCommand() *cobra.Command {
	var (
		o        options
		g        goalOptions
		exitCode bool
	)
	cmd := &cobra.Command{
		Use:   "plan",
		Short: "Show what apply would do",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			goal, supply, err := g.goal(o.file)
			if err != nil {
				return err
			}
			defer supply.close()
			session, done := connect(cmd, goal.Cluster, goal.Cluster.Nodes)
			defer done()
			// A plan names an outage; only apply needs it allowed.
			allowed := goal.AllowOutage
			goal.AllowOutage = true
			d, err := plan.New(goal).Predict(session.Observe(cmd.Context()))
			if err == nil {
				err = printPlan(cmd, &o, goal.Cluster.Name, d)
			}
			if err != nil {
				return err
			}
			if !allowed && slices.ContainsFunc(d.Steps, func(s plan.Step) bool { return s.Impact == plan.Outage }) {
				fmt.Fprintln(cmd.ErrOrStderr(), "The API will be down for a moment, so apply needs --allow outage.")
			}
			switch {
			case len(d.Refusals) > 0:
				return plan.Refused(d.Refusals)
			case leftOut(d.Notes) != nil:
				return exitStatus(exitFailed)
			case exitCode && len(d.Steps) > 0:
				return exitStatus(exitAttention)
			}
			return nil
		},
	}
	o.addFile(cmd)
	o.addOutput(cmd)
	g.add(cmd)
	cmd.Flags().BoolVar(&exitCode, "exit-code", false, "exit with 2 if there is something to do")
	return cmd
}

func printPlan(cmd *cobra.Command, o *options, name string, d plan.Decision) error {
	if o.json() {
		return printJSON(cmd.OutOrStdout(), struct {
			Cluster  string         `json:"cluster"`
			Steps    []plan.Step    `json:"steps"`
			Notes    []plan.Note    `json:"notes"`
			Refusals []plan.Refusal `json:"refusals"`
		}{name, append([]plan.Step{}, d.Steps...), append([]plan.Note{}, d.Notes...), append([]plan.Refusal{}, d.Refusals...)})
	}
	if len(d.Refusals) > 0 {
		return nil
	}
	printNotes(cmd, d.Notes)
	if len(d.Steps) > 0 {
		return ui.Plan(cmd.OutOrStdout(), d.Steps)
	}
	message := "Nothing to do: cluster " + name + " matches its file."
	if leftOut(d.Notes) != nil {
		message = "Nothing to do on the hosts that can be reached."
	}
	_, err := fmt.Fprintln(cmd.OutOrStdout(), message)
	return err
}
