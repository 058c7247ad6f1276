package cli

import (
	"slices"

	"github.com/spf13/cobra"

	"github.com/slipway-k8s/slipway/internal/cli/ui"
	"github.com/slipway-k8s/slipway/internal/plan"
	"github.com/slipway-k8s/slipway/internal/plan/preflight"
)

func newCheckCommand() *cobra.Command {
	var (
		o     options
		adopt bool
	)
	cmd := &cobra.Command{
		Use:   "check",
		Short: "Show all that is wrong with the hosts; exit with 4 if a finding is an error",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			cluster, err := loadCluster(cmd.Context(), o.file, toCompare)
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
			findings := preflight.All(goal, adopt, observed, func(i plan.Inspection) plan.Inspected { return session.Inspect(cmd.Context(), i) })
			if o.json() {
				err = printJSON(cmd.OutOrStdout(), struct {
					Cluster  string              `json:"cluster"`
					Findings []preflight.Finding `json:"findings"`
				}{cluster.Name, orEmpty(findings)})
			} else {
				err = ui.Findings(cmd.OutOrStdout(), findings)
			}
			if err == nil && slices.ContainsFunc(findings, func(f preflight.Finding) bool { return f.Severity == preflight.Error }) {
				return ExitStatus(ExitRefused)
			}
			return err
		},
	}
	o.addFile(cmd)
	o.addOutput(cmd)
	cmd.Flags().BoolVar(&adopt, "adopt", false, "accept hosts that kubeadm set up, as apply --adopt does")
	return cmd
}
