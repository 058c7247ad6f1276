package cli

import (
	"context"
	"slices"

	"github.com/spf13/cobra"

	"github.com/slipway-k8s/slipway/internal/cli/command"
	"github.com/slipway-k8s/slipway/internal/cli/ui"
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
		RunE: inSession(&o, command.ToCompare, command.ToContact, func(ctx context.Context, s *session) error {
			observed := s.Observe(ctx)
			goal, err := command.RecordedGoal(s.cluster, observed)
			if err != nil {
				return err
			}
			findings := preflight.All(goal, adopt, observed, s.inspect)
			err = o.Print(s.cmd.OutOrStdout(), struct {
				Cluster  string              `json:"cluster"`
				Findings []preflight.Finding `json:"findings"`
			}{s.cluster.Name, command.OrEmpty(findings)}, ui.Findings(findings))
			if err == nil && slices.ContainsFunc(findings, func(f preflight.Finding) bool { return f.Severity == preflight.Error }) {
				return command.ExitStatus(command.ExitRefused)
			}
			return err
		}),
	}
	o.AddFileAndOutput(cmd)
	cmd.Flags().BoolVar(&adopt, "adopt", false, "accept hosts that kubeadm set up, as apply --adopt does")
	return cmd
}
