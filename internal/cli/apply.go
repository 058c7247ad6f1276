package cli

import (
	"encoding/json"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/slipway-k8s/slipway/internal/cli/command"
	"github.com/slipway-k8s/slipway/internal/lib/userfile"
	"github.com/slipway-k8s/slipway/internal/model/state"
	"github.com/slipway-k8s/slipway/internal/plan"
	"github.com/slipway-k8s/slipway/internal/plan/snapshot"
)

func newApplyCommand() *cobra.Command {
	var (
		o        runOptions
		g        goalOptions
		planFile string
	)
	cmd := &cobra.Command{
		Use:   "apply",
		Short: "Make the hosts match the cluster file",
		Long: "Make the hosts match the cluster file. It shows the plan and asks first.\n" +
			"It can be interrupted at any point: the same command then finishes the job.",
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			var c change
			if planFile != "" {
				saved, err := readSavedPlan(planFile)
				if err != nil {
					return command.BadUsage(err)
				}
				g.SavedFlags = saved.Flags
				c.review = func(goal plan.Goal, observed state.Cluster, steps []plan.Step) error {
					return saved.Check(goal, snapshot.ClusterID(goal.Cluster, observed), steps)
				}
			}
			goal, resolver, err := g.loadWithAddons(cmd, o.File)
			if err != nil {
				return err
			}
			defer resolver.Close()
			name := goal.Cluster.Name
			c.cluster, c.resolver = goal.Cluster, resolver
			c.question, c.idle = "Apply this plan to cluster "+name+"?", nothingToDo(name)
			c.settle = func(_ *session, observed *state.Cluster) (intent, error) {
				settled, err := g.settle(goal, *observed, resolver)
				return intent{settled, g.operation()}, err
			}
			c.done = func(took time.Duration) string {
				if g.StageOnly {
					return fmt.Sprintf("The hosts were staged in %s. Next: slipway apply -f %s", took, o.File)
				}
				return fmt.Sprintf("Cluster %s is ready after %s. Next: %s", name, took, kubeconfigHint(o.File))
			}
			return o.run(cmd, c)
		},
	}
	o.add(cmd)
	g.add(cmd)
	cmd.Flags().StringVar(&planFile, "plan", "", "run only what this file from plan --out has")
	for _, flag := range shapingFlags {
		cmd.MarkFlagsMutuallyExclusive("plan", flag)
	}
	return cmd
}

func nothingToDo(cluster string) string {
	return "Nothing to do: cluster " + cluster + " matches its file."
}

func readSavedPlan(path string) (plan.Saved, error) {
	var saved plan.Saved
	data, err := userfile.ReadText(path, userfile.SavedPlan)
	if err != nil {
		return saved, err
	}
	if err = json.Unmarshal(data, &saved); err == nil {
		err = saved.Valid()
	}
	if err != nil {
		return saved, fmt.Errorf("cannot use %s as a plan: %w", path, err)
	}
	return saved, nil
}
