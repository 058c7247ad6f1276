package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/slipway-k8s/slipway/internal/cli/command"
	"github.com/slipway-k8s/slipway/internal/cli/ui"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile"
)

func newHistoryCommand() *cobra.Command {
	var o command.Options
	return o.AddFileAndOutput(&cobra.Command{
		Use:   "history",
		Short: "List who changed the cluster or got a kubeconfig, when, where, and how it went",
		Long: "List who changed the cluster or got a kubeconfig, when, where, and how it went.\n\n" +
			"The last 200 runs are kept, with at most 20 each of backups, reboots, repairs, and runs of serve or\n" +
			"the upkeep. With --output json, the last 30 also have the time of each step, or of the 50 slowest.\n" +
			"Kubeconfigs are counted apart: the newest 100 are kept, and of the older ones the 900 that expire last.",
		Args: cobra.NoArgs,
		RunE: inSession(&o, clusterfile.ForLogin, command.ControlPlane, func(ctx context.Context, s *session) error {
			runs, err := s.History(ctx, s.ObserveHosts(ctx))
			if err != nil {
				return err
			}
			return o.Print(s.cmd.OutOrStdout(), command.List("runs", runs), ui.History(runs))
		}),
	})
}
