package cli

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/slipway-k8s/slipway/internal/cli/command"
	"github.com/slipway-k8s/slipway/internal/cli/ui"
	"github.com/slipway-k8s/slipway/internal/engine"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile"
	"github.com/slipway-k8s/slipway/internal/model/state"
	"github.com/slipway-k8s/slipway/internal/plan"
	"github.com/slipway-k8s/slipway/internal/plan/status"
)

type statusOptions struct {
	command.Options
	watch    bool
	interval time.Duration
}

func newStatusCommand() *cobra.Command {
	var o statusOptions
	cmd := &cobra.Command{
		Use:   "status",
		Short: "Show the cluster's health; exit with 2 if something needs attention",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if o.interval < time.Second {
				return command.BadUsage(errors.New("--interval must be at least 1s"))
			}
			cluster, err := command.LoadCluster(cmd.Context(), o.File, toCompare)
			if err != nil {
				return err
			}
			session, done := connect(cmd, cluster, toContact(cluster))
			defer done()
			addons, unreadable := command.LoadAddons(cmd, cluster)
			session.WatchAddons(addons)
			if o.watch {
				return o.follow(cmd, session, cluster, unreadable)
			}
			status, _, err := readStatus(cmd, session, cluster, unreadable)
			switch {
			case err != nil:
			case o.JSON():
				err = command.PrintJSON(cmd.OutOrStdout(), status)
			default:
				err = ui.Status(cmd.OutOrStdout(), status)
			}
			if err == nil && len(status.Attention) > 0 {
				return command.ExitStatus(command.ExitAttention)
			}
			return err
		},
	}
	o.AddFile(cmd)
	o.AddOutput(cmd)
	cmd.Flags().BoolVarP(&o.watch, "watch", "w", false, "go on until Ctrl-C, with the queue")
	cmd.Flags().DurationVar(&o.interval, "interval", 3*time.Second, "how often --watch looks")
	return cmd
}

func readStatus(
	cmd *cobra.Command, session *engine.Session, cluster *clusterfile.Cluster, unreadable error,
) (status.Status, state.Queue, error) {
	observed := session.Measure(cmd.Context(), session.Observe(cmd.Context()))
	report, err := status.Describe(cluster, observed)
	if err != nil {
		return report, state.Queue{}, err
	}
	certs, _, err := listCertificates(cmd.Context(), session, cluster, observed)
	report.Add(status.ServedFindings(certs)...)
	report.Add(session.IssuerFindings(cmd.Context(), observed)...)
	if unreadable != nil {
		report.Add(plan.Note{Code: plan.CodeInvalidInput, Message: unreadable.Error()})
	}
	// The table and the screen alter and cut its text, so the output could not mask it.
	return report.Redacted(command.SecretsOf(cmd.Context()).Text), observed.Queue(cluster.Name), err
}

// follow redraws a terminal. Anywhere else it prints each status that differs from the last.
func (o *statusOptions) follow(cmd *cobra.Command, session *engine.Session, cluster *clusterfile.Cluster, unreadable error) error {
	ctx, out := cmd.Context(), cmd.OutOrStdout()
	fd, live := command.Terminal(command.Exact(out))
	tick := time.NewTicker(o.interval)
	defer tick.Stop()
	for shown := ""; ; session.Redial(ctx) {
		status, queue, err := readStatus(cmd, session, cluster, unreadable)
		var text bytes.Buffer
		switch {
		case ctx.Err() != nil:
			return nil
		case err != nil:
			return err
		case o.JSON():
			err = json.NewEncoder(&text).Encode(status)
		default:
			err = errors.Join(ui.Status(&text, status), ui.Queue(&text, queue))
		}
		now := time.Now().Format(time.DateTime)
		switch {
		case err != nil:
		case live && !o.JSON() && os.Getenv("TERM") != "dumb":
			width, height := command.TerminalSize(fd)
			_, err = io.WriteString(out, ui.Screen(now+"  Ctrl-C ends it\n"+text.String(), width, height))
		case text.String() == shown:
		case o.JSON():
			_, err = out.Write(text.Bytes())
		default:
			_, err = fmt.Fprintf(out, "%s\n%s\n", now, &text)
		}
		if shown = text.String(); err != nil {
			return err
		}
		select {
		case <-ctx.Done():
			return nil
		case <-tick.C:
		}
	}
}
