package cli

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/slipway-k8s/slipway/internal/cli/command"
	"github.com/slipway-k8s/slipway/internal/cli/ui"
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
				return command.BadUsagef("--interval must be at least 1s")
			}
			s, err := openSession(cmd, o.File, toCompare, toContact)
			if err != nil {
				return err
			}
			defer s.Close()
			addons, unreadable := command.LoadAddons(cmd, s.cluster)
			s.WatchAddons(addons)
			if o.watch {
				return o.follow(s, unreadable)
			}
			status, _, err := s.readStatus(cmd.Context(), unreadable)
			if err == nil {
				err = o.Print(cmd.OutOrStdout(), status, ui.Status(status))
			}
			if err == nil && len(status.Attention) > 0 {
				return command.ExitStatus(command.ExitAttention)
			}
			return err
		},
	}
	o.AddFileAndOutput(cmd)
	cmd.Flags().BoolVarP(&o.watch, "watch", "w", false, "go on until Ctrl-C, with the queue")
	cmd.Flags().DurationVar(&o.interval, "interval", 3*time.Second, "how often --watch looks")
	return cmd
}

// readStatus reports unreadable, unless it is nil, as the reason why the add-ons are not known.
func (s *session) readStatus(ctx context.Context, unreadable error) (status.Status, state.Queue, error) {
	observed := s.Measure(ctx, s.Observe(ctx))
	report, err := status.Describe(s.cluster, observed)
	if err != nil {
		return report, state.Queue{}, err
	}
	certs, _, err := s.listCertificates(ctx, observed)
	report.Add(status.ServedFindings(certs)...)
	report.Add(s.IssuerFindings(ctx, observed)...)
	if unreadable != nil {
		report.Add(plan.Note{Code: plan.CodeInvalidInput, Message: unreadable.Error()})
	}
	// The table and the screen alter and cut its text, so the output could not mask it.
	return report.Redacted(command.SecretsOf(ctx).Text), observed.Queue(s.cluster.Name), err
}

// follow redraws a terminal. Anywhere else it prints each status that differs from the last.
func (o *statusOptions) follow(s *session, unreadable error) error {
	ctx, out := s.cmd.Context(), s.cmd.OutOrStdout()
	fd, live := command.Terminal(command.Exact(out))
	tick := time.NewTicker(o.interval)
	defer tick.Stop()
	for shown := ""; ; s.Redial(ctx) {
		status, queue, err := s.readStatus(ctx, unreadable)
		var text bytes.Buffer
		switch {
		case ctx.Err() != nil:
			return nil
		case err != nil:
			return err
		case o.JSON():
			err = json.NewEncoder(&text).Encode(status)
		default:
			text.WriteString(ui.Status(status) + ui.Queue(queue))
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
