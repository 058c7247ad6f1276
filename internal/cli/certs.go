package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/slipway-k8s/slipway/internal/cli/command"
	"github.com/slipway-k8s/slipway/internal/cli/ui"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile"
	"github.com/slipway-k8s/slipway/internal/plan"
	"github.com/slipway-k8s/slipway/internal/plan/status"
)

func newCertsCommand() *cobra.Command {
	var o command.Options
	return o.AddFileAndOutput(&cobra.Command{
		Use:   "certs",
		Short: "List every certificate with its expiry, on disk and as served",
		Args:  cobra.NoArgs,
		RunE: inSession(&o, clusterfile.ForLogin|clusterfile.ForHosts, command.ToContact, func(ctx context.Context, s *session) error {
			certs, notes, err := command.ListCertificates(ctx, s.Session, s.cluster, s.ObserveHosts(ctx))
			if err != nil {
				return err
			}
			err = o.Print(s.cmd.OutOrStdout(), struct {
				Certificates []status.CertificateStatus `json:"certificates"`
				Notes        []plan.Note                `json:"notes"`
			}{command.OrEmpty(certs), command.OrEmpty(notes)}, ui.Certificates(certs))
			if !o.JSON() {
				ui.Notes(s.cmd.ErrOrStderr(), notes)
			}
			if err == nil && plan.SkippedHosts(notes) != nil {
				return command.Shown(plan.SkippedHosts(notes))
			}
			return err
		}),
	})
}
