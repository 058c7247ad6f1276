package cli

import (
	"slices"

	"github.com/spf13/cobra"

	"github.com/slipway-k8s/slipway/internal/cli/command"
	"github.com/slipway-k8s/slipway/internal/cli/ui"
	"github.com/slipway-k8s/slipway/internal/plan"
	"github.com/slipway-k8s/slipway/internal/plan/preflight"
)

func newCheckCommand() *cobra.Command {
	var (
		o     command.Options
		adopt bool
	)
	cmd := &cobra.Command{
		Use:   "check",
		Short: "Show all that is wrong with the hosts; exit with 4 if a finding is an error",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			cluster, err := command.LoadCluster(cmd.Context(), o.File, toCompare)
			if err != nil {
				return err
			}
			session, done := connect(cmd, cluster, toContact(cluster))
			defer done()
			observed := session.Observe(cmd.Context())
			goal, err := recordedGoal(cluster, observed)
			if err != nil {
				return err
			}
			inspect := func(i plan.Inspection) plan.Inspected { return session.Inspect(cmd.Context(), i) }
			findings := preflight.All(goal, adopt, observed, inspect)
			if o.JSON() {
				err = command.PrintJSON(cmd.OutOrStdout(), struct {
					Cluster  string              `json:"cluster"`
					Findings []preflight.Finding `json:"findings"`
				}{cluster.Name, command.OrEmpty(findings)})
			} else {
				err = ui.Findings(cmd.OutOrStdout(), findings)
			}
			if err == nil && slices.ContainsFunc(findings, func(f preflight.Finding) bool { return f.Severity == preflight.Error }) {
				return command.ExitStatus(command.ExitRefused)
			}
			return err
		},
	}
	o.AddFile(cmd)
	o.AddOutput(cmd)
	cmd.Flags().BoolVar(&adopt, "adopt", false, "accept hosts that kubeadm set up, as apply --adopt does")
	return cmd
}
