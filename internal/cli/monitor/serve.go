package monitor

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"github.com/slipway-k8s/slipway/internal/cli/command"
	"github.com/slipway-k8s/slipway/internal/cli/survey"
	"github.com/slipway-k8s/slipway/internal/cli/ui"
	"github.com/slipway-k8s/slipway/internal/engine/serve"
	"github.com/slipway-k8s/slipway/internal/engine/serve/dashboard"
	"github.com/slipway-k8s/slipway/internal/lib/lists"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile/permit"
	"github.com/slipway-k8s/slipway/internal/model/event"
)

type serveOptions struct {
	command.Options
	ssh         survey.Flags
	files       []string
	hosts       []string
	permits     []string
	allow       command.Allowances
	dir, listen string
	interval    time.Duration
}

// NewServeCommand returns slipway serve.
func NewServeCommand() *cobra.Command {
	var o serveOptions
	cmd := &cobra.Command{
		Use:   "serve {-f FILE... | --host ADDRESS}",
		Short: "Keep a cluster healthy and equal to what was last applied, and show it",
		Long: `Keep a cluster equal to the file that was last applied, which it reads from the hosts. It repairs drift
and stopped components, renews certificates, takes backups, defragments etcd and works the queue.
It never bootstraps or restores, and replaces a node only in a pool with replaceAfter.
Several may run at once. On this machine it runs and reads only what --permit names, or the file of -f has.

It serves a read-only page, /healthz and /metrics. With -f repeated it keeps each of those clusters by
itself, and the page has a line for each.`,
		Example: "  slipway serve --host 192.0.2.11,192.0.2.12,192.0.2.13 --ssh-user ops --ssh-identity ./id_ed25519",
		RunE:    func(cmd *cobra.Command, _ []string) error { return o.run(cmd) },
	}
	flags := cmd.Flags()
	command.AddFiles(cmd, &o.files, nil, "the cluster `file`, for its logins, permits and pools, in place of --host; may be repeated")
	flags.StringSliceVar(&o.hosts, "host", nil, "control-plane hosts, each as `[user@]host[:port]`; one that answers is enough")
	o.ssh.Add(flags)
	flags.StringVar(&o.dir, "dir", ".", "the `folder` that stands for the cluster file's: for secret files, commands and backups")
	flags.StringArrayVar(&o.permits, "permit", nil,
		"what the applied spec may use here, as `KIND=VALUE`: "+
			"command, env, file, backup, recipient, retention, vault, vault-env or vault-file")
	flags.StringVar(&o.listen, "listen", "127.0.0.1:7440", "the `address` of the page, which has no login")
	flags.DurationVar(&o.interval, "interval", 10*time.Second, "how often it looks at the cluster")
	o.allow.Add(cmd)
	o.AddOutput(cmd)
	return cmd
}

// clusters returns those to keep. It contacts nothing.
func (o *serveOptions) clusters(cmd *cobra.Command) ([]servedCluster, error) {
	o.files = command.DistinctFiles(o.files)
	for _, flag := range []string{"host", "ssh-user", "ssh-identity", "ssh-known-hosts", "ssh-jump", "dir"} {
		if len(o.files) > 0 && cmd.Flags().Changed(flag) {
			return nil, command.BadUsagef("--%s cannot go with -f, whose file has the logins and the folder", flag)
		}
	}
	switch {
	case slices.Contains(o.files, ""):
		return nil, command.BadUsagef("-f is empty")
	case len(o.files) <= 1:
		connect, err := o.connector(cmd)
		return []servedCluster{{connect, dashboard.New()}}, err
	case len(o.permits) > 0:
		return nil, command.BadUsagef("--permit cannot go with several files, since every cluster's hosts could use it; " +
			"each file permits what it has itself")
	}
	return serveSeveral(cmd.Context(), o.files)
}

// connector returns the way to the applied spec of the only cluster.
func (o *serveOptions) connector(cmd *cobra.Command) (func(context.Context) (*serve.Link, error), error) {
	permits, err := permit.Parse(o.permits)
	if err != nil {
		return nil, command.BadUsagef("--permit: %w", err)
	}
	if len(o.files) > 0 {
		source, err := newFileSource(cmd.Context(), o.files[0], permits)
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
	for _, host := range o.hosts {
		_, taken, err := o.ssh.Routes(host, dir)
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
	clusters, err := o.clusters(cmd)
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
	handler := clusters[0].board.Handler
	if len(clusters) > 1 {
		handler = dashboard.Overview(lists.Map(clusters, func(c servedCluster) *dashboard.Board { return c.board })).Handler
	}
	server := &http.Server{
		Handler:           handler(listener.Addr()),
		ReadHeaderTimeout: 10 * time.Second,
		WriteTimeout:      time.Minute,
		IdleTimeout:       time.Minute,
	}
	go func() { stop(server.Serve(listener)) }()
	defer server.Close()

	progress := o.log(cmd, func() string { return "" })
	defer progress.Close()
	progress.Event(event.Event{Time: time.Now(), Kind: event.Notice, Message: "the page is at http://" + listener.Addr().String()})
	if o.keep(ctx, cmd, clusters); cmd.Context().Err() == nil {
		return context.Cause(ctx)
	}
	return nil
}

// keep gives each cluster a loop of its own, so that none waits for another. It returns when ctx ends.
func (o *serveOptions) keep(ctx context.Context, cmd *cobra.Command, clusters []servedCluster) {
	var keepers sync.WaitGroup
	for _, c := range clusters {
		keepers.Go(func() {
			progress := o.log(cmd, c.board.Name)
			defer progress.Close()
			keeper := serve.Keeper{
				Connect:     c.connect,
				Interval:    o.interval,
				Who:         command.WhoAmI(),
				AllowOutage: o.allow.Granted().Outage,
				Events:      progress.Event,
				Board:       c.board,
			}
			keeper.Run(ctx)
		})
	}
	keepers.Wait()
}

func (o *serveOptions) log(cmd *cobra.Command, cluster func() string) *ui.Progress {
	if o.JSON() {
		return ui.NewJSONFor(cmd.OutOrStdout(), cluster)
	}
	return ui.NewPlainFor(cmd.ErrOrStderr(), cluster)
}
