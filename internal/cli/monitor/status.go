package monitor

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/slipway-k8s/slipway/internal/cli/command"
	"github.com/slipway-k8s/slipway/internal/cli/ui"
	"github.com/slipway-k8s/slipway/internal/client/remote"
	"github.com/slipway-k8s/slipway/internal/engine"
)

type statusOptions struct {
	command.Options
	files, kubeconfigs, contexts []string
	summary, watch               bool
	interval, timeout            time.Duration
	// dialer replaces SSH in tests.
	dialer func(cluster string) engine.Dialer
}

// NewStatusCommand returns slipway status.
func NewStatusCommand() *cobra.Command { return new(statusOptions).command() }

func (o *statusOptions) command() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "status",
		Short: "Show the health of one cluster or several; exit with 2 if something needs attention",
		Long: `Show a cluster's health, and exit with 2 if something needs attention.

Several clusters are checked at once, and get a line each with health, version, drift, next expiry and
last backup. If one of them cannot be checked, the exit code is 1.

With --kubeconfig it needs no cluster file and no SSH, only the view role. It then shows what the API can
tell, and lists what it could not check.`,
		Example: "  slipway status -f prod.yaml -f staging.yaml\n  slipway status --kubeconfig ~/.kube/config --context prod",
		RunE:    func(cmd *cobra.Command, _ []string) error { return o.run(cmd) },
	}
	command.AddFiles(cmd, &o.files, []string{"cluster.yaml"}, "the cluster `file`, or - for standard input; may be repeated")
	o.AddOutput(cmd)
	flags := cmd.Flags()
	flags.StringArrayVar(&o.kubeconfigs, "kubeconfig", nil, "ask only the API, with this `file`; may be repeated")
	flags.StringArrayVar(&o.contexts, "context", nil, "the `name` of a context in --kubeconfig, in place of its current one; may be repeated")
	flags.BoolVar(&o.summary, "summary", false, "show even a single cluster as one line")
	flags.DurationVar(&o.timeout, "timeout", 0, "among several clusters, give up on those that take longer, and ask no questions")
	flags.BoolVarP(&o.watch, "watch", "w", false, "go on until Ctrl-C, with the queue")
	flags.DurationVar(&o.interval, "interval", 3*time.Second, "how often --watch looks")
	return cmd
}

func (o *statusOptions) run(cmd *cobra.Command) error {
	sources := o.sources()
	inLines := o.summary || len(sources) > 1
	switch {
	case o.interval < time.Second:
		return command.BadUsagef("--interval must be at least 1s")
	case slices.Contains(o.files, ""), slices.Contains(o.kubeconfigs, ""), slices.Contains(o.contexts, ""):
		return command.BadUsagef("--file, --kubeconfig and --context cannot be empty")
	case o.kubeconfigs != nil && cmd.Flags().Changed("file"):
		return command.BadUsagef("--kubeconfig takes the place of the cluster file: give it or -f, not both")
	case o.contexts != nil && len(o.kubeconfigs) != 1:
		return command.BadUsagef("--context needs exactly one --kubeconfig")
	case o.timeout < 0:
		return command.BadUsagef("--timeout cannot be negative")
	case o.timeout > 0 && (o.watch || !inLines):
		return command.BadUsagef("--timeout is for several clusters or --summary, without --watch")
	}
	ctx, cancel := context.WithCancel(cmd.Context())
	defer cancel()
	cmd.SetContext(ctx)
	if o.dialer == nil {
		ssh := command.NewDialer(cmd)
		if o.timeout > 0 {
			ssh = remote.NewDialer(nil) // A question that is given up on would leave the terminal without its echo.
		}
		defer ssh.Close()
		o.dialer = func(string) engine.Dialer { return ssh }
		if inLines {
			o.dialer = func(cluster string) engine.Dialer { return ssh.ForCluster(cluster) }
		}
	}
	if inLines {
		return o.showLines(cmd, sources, cancel)
	}
	return o.showOne(cmd, sources[0])
}

func (o *statusOptions) showOne(cmd *cobra.Command, source statusSource) error {
	reader, err := o.open(cmd, source)
	if err != nil {
		return err
	}
	defer reader.close()
	if o.watch {
		return o.follow(cmd, func() (any, string, error) {
			report, err := reader.read(cmd.Context())
			return report.object, report.text + report.queue, err
		})
	}
	report, err := reader.read(cmd.Context())
	if err == nil {
		err = o.Print(cmd.OutOrStdout(), report.object, report.text)
	}
	if err == nil && len(report.summary.Findings) > 0 {
		return command.ExitStatus(command.ExitAttention)
	}
	return err
}

// follow redraws a terminal. Anywhere else it prints each status that differs from the last.
func (o *statusOptions) follow(cmd *cobra.Command, look func() (object any, text string, err error)) error {
	ctx, out := cmd.Context(), cmd.OutOrStdout()
	fd, live := command.Terminal(command.Exact(out))
	tick := time.Tick(o.interval)
	for shown := ""; ; {
		object, seen, err := look()
		var text bytes.Buffer
		switch {
		case ctx.Err() != nil:
			return nil
		case err != nil:
			return err
		case o.JSON():
			err = json.NewEncoder(&text).Encode(object)
		default:
			text.WriteString(seen)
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
		case <-tick:
		}
	}
}
