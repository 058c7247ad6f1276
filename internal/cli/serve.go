package cli

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"path/filepath"
	"time"

	"github.com/spf13/cobra"

	"github.com/slipway-k8s/slipway/internal/cli/command"
	"github.com/slipway-k8s/slipway/internal/cli/ui"
	"github.com/slipway-k8s/slipway/internal/engine/serve"
	"github.com/slipway-k8s/slipway/internal/engine/serve/dashboard"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile/permit"
	"github.com/slipway-k8s/slipway/internal/model/event"
)

type serveOptions struct {
	command.Options
	ssh         sshFlags
	hosts       []string
	permits     []string
	allow       allowances
	dir, listen string
	interval    time.Duration
}

func newServeCommand() *cobra.Command {
	var o serveOptions
	cmd := &cobra.Command{
		Use:   "serve {-f FILE | --host ADDRESS}",
		Short: "Keep a cluster healthy and equal to what was last applied, and show it",
		Long: `Keep a cluster equal to the file that was last applied, which it reads from the hosts. It repairs drift
and stopped components, renews certificates, takes backups, defragments etcd and works the queue.
It never bootstraps, removes a node or restores. Several may run at once.
On this machine it runs and reads only what --permit names, or the file of -f has.

It serves a read-only page, /healthz and /metrics.`,
		Example: "  slipway serve --host 192.0.2.11,192.0.2.12,192.0.2.13 --ssh-user ops --ssh-identity ./id_ed25519",
		Args:    cobra.NoArgs,
		RunE:    func(cmd *cobra.Command, _ []string) error { return o.run(cmd) },
	}
	flags := cmd.Flags()
	flags.StringVarP(&o.File, "file", "f", "", "the cluster file, for its logins and permits, in place of --host")
	flags.StringSliceVar(&o.hosts, "host", nil, "control-plane hosts, each as `[user@]host[:port]`; one that answers is enough")
	o.ssh.add(flags)
	flags.StringVar(&o.dir, "dir", ".", "the `folder` that stands for the cluster file's: for secret files, commands and backups")
	flags.StringArrayVar(&o.permits, "permit", nil,
		"what the applied spec may use here, as `KIND=VALUE`: "+
			"command, env, file, backup, recipient, retention, vault, vault-env or vault-file")
	flags.StringVar(&o.listen, "listen", "127.0.0.1:7440", "the `address` of the page, which has no login")
	flags.DurationVar(&o.interval, "interval", 10*time.Second, "how often it looks at the cluster")
	o.allow.add(cmd)
	o.AddOutput(cmd)
	return cmd
}

// connector returns the way to the cluster's applied spec. It contacts nothing.
func (o *serveOptions) connector(cmd *cobra.Command) (func(context.Context) (*serve.Link, error), error) {
	permits, err := permit.Parse(o.permits)
	if err != nil {
		return nil, command.BadUsagef("--permit: %w", err)
	}
	if o.File != "" {
		for _, flag := range []string{"host", "ssh-user", "ssh-identity", "ssh-known-hosts", "ssh-jump", "dir"} {
			if cmd.Flags().Changed(flag) {
				return nil, command.BadUsagef("--%s cannot go with -f, whose file has the logins and the folder", flag)
			}
		}
		source, err := newFileSource(cmd.Context(), o.File, permits)
		return source.connect, err
	}
	if len(o.hosts) == 0 {
		return nil, command.BadUsagef("name the cluster with -f or --host")
	}
	dir, err := filepath.Abs(o.dir)
	if err != nil {
		return nil, err
	}
	source := &recordSource{dir: dir, permits: permits}
	for _, o.ssh.host = range o.hosts {
		_, taken, err := o.ssh.routes(dir)
		if err != nil {
			return nil, err
		}
		source.seeds = append(source.seeds, taken)
	}
	return source.connect, nil
}

func (o *serveOptions) run(cmd *cobra.Command) error {
	if o.interval < time.Second {
		return command.BadUsagef("--interval must be at least 1s")
	}
	connect, err := o.connector(cmd)
	if err != nil {
		return err
	}
	command.ExpectCleanup(cmd)
	ctx, stop := context.WithCancelCause(cmd.Context())
	defer stop(nil)
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", o.listen)
	if err != nil {
		return fmt.Errorf("--listen: %w", err)
	}
	board := dashboard.New()
	server := &http.Server{
		Handler:           board.Handler(listener.Addr()),
		ReadHeaderTimeout: 10 * time.Second,
		WriteTimeout:      time.Minute,
		IdleTimeout:       time.Minute,
	}
	go func() { stop(server.Serve(listener)) }()
	defer server.Close()

	progress := ui.NewPlain(cmd.ErrOrStderr())
	if o.JSON() {
		progress = ui.NewJSON(cmd.OutOrStdout())
	}
	defer progress.Close()
	progress.Event(event.Event{Time: time.Now(), Kind: event.Notice, Message: "the page is at http://" + listener.Addr().String()})
	keeper := serve.Keeper{
		Connect:     connect,
		Interval:    o.interval,
		Who:         whoAmI(),
		AllowOutage: o.allow.granted().Outage,
		Events:      progress.Event,
		Board:       board,
	}
	if keeper.Run(ctx); cmd.Context().Err() == nil {
		return context.Cause(ctx)
	}
	return nil
}
