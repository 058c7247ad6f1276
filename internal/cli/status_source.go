package cli

import (
	"context"
	"errors"
	"time"

	"github.com/spf13/cobra"

	"github.com/slipway-k8s/slipway/internal/cli/command"
	"github.com/slipway-k8s/slipway/internal/cli/ui"
	"github.com/slipway-k8s/slipway/internal/client/kube"
	"github.com/slipway-k8s/slipway/internal/engine"
	"github.com/slipway-k8s/slipway/internal/lib/lists"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile"
	"github.com/slipway-k8s/slipway/internal/model/state"
	"github.com/slipway-k8s/slipway/internal/plan/status"
)

// statusSource is a cluster as the command line names it.
type statusSource struct {
	path         string
	isKubeconfig bool
	// context is empty for a kubeconfig's current one.
	context string
}

func (o *statusOptions) sources() []statusSource {
	switch {
	case o.kubeconfigs == nil:
		return lists.Map(command.DistinctFiles(o.files), func(path string) statusSource { return statusSource{path: path} })
	case o.contexts == nil:
		return lists.Map(command.DistinctFiles(o.kubeconfigs), func(path string) statusSource { return statusSource{path, true, ""} })
	}
	return lists.Map(lists.Distinct(o.contexts), func(name string) statusSource { return statusSource{o.kubeconfigs[0], true, name} })
}

// statusReader looks at one cluster, as often as it is asked to.
type statusReader interface {
	name() string
	read(ctx context.Context) (statusReport, error)
	// addBackups completes the summary of the last read, if it can.
	addBackups(ctx context.Context, summary *status.Summary)
	close()
}

// statusReport is one look at a cluster, in each form that is shown.
type statusReport struct {
	object      any
	text, queue string
	summary     status.Summary
}

// open contacts no cluster, and every error is one of usage.
func (o *statusOptions) open(cmd *cobra.Command, source statusSource) (statusReader, error) {
	if source.isKubeconfig {
		viewer, err := kube.NewViewer(source.path, source.context)
		if err != nil {
			return nil, command.BadUsagef("--kubeconfig: %w", err)
		}
		return apiReader{viewer}, nil
	}
	cluster, err := command.LoadFile(cmd.Context(), source.path, toCompare)
	if err != nil {
		return nil, err
	}
	return &hostReader{cmd: cmd, path: source.path, cluster: cluster, dialer: o.dialer(cluster.Name)}, nil
}

// hostReader logs in to a cluster's hosts.
type hostReader struct {
	cmd     *cobra.Command
	path    string
	cluster *clusterfile.Cluster
	dialer  engine.Dialer
	// session is nil before the first read. The dialer is not its own.
	session *session
	// unreadable says why the add-ons are not known, if they are not.
	unreadable error
	observed   state.Cluster
	// outdated says that nodes have come or gone since the session's hosts were chosen.
	outdated bool
}

func (r *hostReader) name() string { return r.cluster.Name }

func (r *hostReader) read(ctx context.Context) (statusReport, error) {
	if r.outdated {
		r.startOver(ctx)
	}
	if r.session == nil {
		located, err := command.Locator{Dialer: r.dialer, Warn: command.WarnOf(r.cmd)}.Locate(ctx, r.path, r.cluster)
		if err != nil {
			return statusReport{}, err
		}
		chosen, err := command.Choose(ctx, r.dialer, located)
		if err != nil {
			return statusReport{}, err
		}
		r.session = &session{Session: engine.Connect(ctx, r.dialer, chosen, toContact(chosen)), cmd: r.cmd, cluster: chosen}
		addons, err := command.LoadAddons(r.cmd, r.cluster)
		r.session.watchAddons(addons)
		r.unreadable = err
	} else {
		r.session.Redial(ctx)
	}
	_, before := r.observed.Records(r.cluster.Name)
	r.observed = r.session.Measure(ctx, r.session.Observe(ctx))
	_, after := r.observed.Records(r.cluster.Name)
	r.outdated = before != nil && after != nil && before.Serial != after.Serial
	report, certs, err := r.session.readStatus(ctx, r.observed, r.unreadable)
	return statusReport{report, ui.Status(report), ui.Queue(r.observed.Queue(r.cluster.Name)), status.Summarize(report, certs)}, err
}

// startOver takes the file and its source of hosts as they are now, or else as they were.
func (r *hostReader) startOver(ctx context.Context) {
	r.close()
	r.session, r.outdated = nil, false
	if cluster, err := command.LoadFile(ctx, r.path, toCompare); err == nil && cluster.Name == r.cluster.Name {
		r.cluster = cluster
	}
}

func (r *hostReader) addBackups(ctx context.Context, summary *status.Summary) {
	const patience = 30 * time.Second
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	if history, err := r.session.History(ctx, r.observed); err == nil {
		summary.AddBackups(history)
	}
}

func (r *hostReader) close() {
	if r.session != nil {
		r.session.Session.Close()
	}
}

// apiReader asks only the API.
type apiReader struct{ viewer *kube.Viewer }

func (r apiReader) name() string { return r.viewer.Context }

func (r apiReader) read(ctx context.Context) (statusReport, error) {
	view, err := r.viewer.Observe(ctx)
	if ctx.Err() != nil || errors.Is(err, kube.ErrNoAccess) {
		return statusReport{}, errors.Join(err, ctx.Err())
	}
	report := status.DescribeOutside(r.name(), state.Observed(view, err), time.Now())
	return statusReport{object: report, text: ui.Outside(report), summary: report.Summary}, nil
}

func (apiReader) addBackups(context.Context, *status.Summary) {}

func (apiReader) close() {}
