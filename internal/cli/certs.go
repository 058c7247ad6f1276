package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/slipway-k8s/slipway/internal/cli/command"
	"github.com/slipway-k8s/slipway/internal/cli/ui"
	"github.com/slipway-k8s/slipway/internal/engine"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile"
	"github.com/slipway-k8s/slipway/internal/model/state"
	"github.com/slipway-k8s/slipway/internal/plan"
	"github.com/slipway-k8s/slipway/internal/plan/status"
)

func newCertsCommand() *cobra.Command {
	var o command.Options
	cmd := &cobra.Command{
		Use:   "certs",
		Short: "List every certificate with its expiry, on disk and as served",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			cluster, err := command.LoadCluster(cmd.Context(), o.File, clusterfile.ForLogin|clusterfile.ForHosts)
			if err != nil {
				return err
			}
			session, done := connect(cmd, cluster, toContact(cluster))
			defer done()
			certs, notes, err := listCertificates(cmd.Context(), session, cluster, session.ObserveHosts(cmd.Context()))
			if err != nil {
				return err
			}
			if o.JSON() {
				err = command.PrintJSON(cmd.OutOrStdout(), struct {
					Certificates []status.CertificateStatus `json:"certificates"`
					Notes        []plan.Note                `json:"notes"`
				}{command.OrEmpty(certs), command.OrEmpty(notes)})
			} else {
				err = ui.Certificates(cmd.OutOrStdout(), certs)
				ui.Notes(cmd.ErrOrStderr(), notes)
			}
			if err == nil && plan.SkippedHosts(notes) != nil {
				return command.Shown(plan.SkippedHosts(notes))
			}
			return err
		},
	}
	o.AddFile(cmd)
	o.AddOutput(cmd)
	return cmd
}

func listCertificates(
	ctx context.Context, session *engine.Session, cluster *clusterfile.Cluster, observed state.Cluster,
) ([]status.CertificateStatus, []plan.Note, error) {
	goal, err := recordedGoal(cluster, observed)
	if err != nil {
		return nil, nil, err
	}
	certs, notes := status.Certificates(goal, observed)
	session.AddServed(ctx, certs)
	return certs, notes, nil
}
