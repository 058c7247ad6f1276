package cli

import (
	"github.com/spf13/cobra"

	"github.com/slipway-k8s/slipway/internal/cli/command"
	"github.com/slipway-k8s/slipway/internal/cli/ui"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile"
	"github.com/slipway-k8s/slipway/internal/model/state"
)

func newHistoryCommand() *cobra.Command {
	var o command.Options
	cmd := &cobra.Command{
		Use:   "history",
		Short: "List who changed the cluster or got a kubeconfig, when, where, and how it went",
		Long: "List who changed the cluster or got a kubeconfig, when, where, and how it went.\n\n" +
			"The last 200 runs are kept, with at most 20 each of backups, reboots, repairs and runs of serve. With\n" +
			"--output json, the last 30 also have the time of each step, or of the 50 slowest. Kubeconfigs are counted\n" +
			"apart: the newest 100 are kept, and of the older ones the 900 that expire last.",
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			cluster, err := command.LoadCluster(cmd.Context(), o.File, clusterfile.ForLogin)
			if err != nil {
				return err
			}
			session, done := connect(cmd, cluster, controlPlane(cluster))
			defer done()
			runs, err := session.History(cmd.Context(), session.ObserveHosts(cmd.Context()))
			switch {
			case err != nil:
				return err
			case o.JSON():
				return command.PrintJSON(cmd.OutOrStdout(), struct {
					Runs []state.Run `json:"runs"`
				}{command.OrEmpty(runs)})
			}
			return ui.History(cmd.OutOrStdout(), runs)
		},
	}
	o.AddFile(cmd)
	o.AddOutput(cmd)
	return cmd
}
