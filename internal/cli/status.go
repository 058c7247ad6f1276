package cli

import (
	"github.com/spf13/cobra"

	"github.com/slipway-k8s/slipway/internal/plan"
	"github.com/slipway-k8s/slipway/internal/ui"
)

func newStatusCommand() *cobra.Command {
	var o options
	cmd := &cobra.Command{
		Use:   "status",
		Short: "Show the cluster's health; exit with 2 if something needs attention",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			cluster, err := loadCluster(o.file)
			if err != nil {
				return err
			}
			session, done := connect(cmd, cluster, toContact(cluster))
			defer done()
			addons, unreadable := loadAddons(cmd, cluster)
			session.WatchAddons(addons)
			observed := session.Measure(cmd.Context(), session.Observe(cmd.Context()))
			status, err := plan.Describe(cluster, observed)
			if err != nil {
				return err
			}
			certs, _, err := listCertificates(cmd.Context(), session, cluster, observed)
			status.Attention = append(status.Attention, plan.ServedAilments(certs)...)
			if unreadable != nil {
				status.Attention = append(status.Attention, unreadable.Error())
			}
			for i, line := range status.Attention {
				status.Attention[i] = newRedactor(cluster).Replace(line)
			}
			switch {
			case err != nil:
			case o.json():
				err = printJSON(cmd.OutOrStdout(), status)
			default:
				err = ui.Status(cmd.OutOrStdout(), status)
			}
			if err == nil && len(status.Attention) > 0 {
				return exitStatus(exitAttention)
			}
			return err
		},
	}
	o.addFile(cmd)
	o.addOutput(cmd)
	return cmd
}
