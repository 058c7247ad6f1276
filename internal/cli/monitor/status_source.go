package monitor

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
	"github.com/slipway-k8s/slipway/internal/plan"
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
	cluster, err := command.LoadFile(cmd.Context(), source.path, command.ToCompare)
	if err != nil {
		return nil, err
	}
	return &hostReader{followedFile: followedFile{source.path, cluster}, cmd: cmd, dialer: o.dialer(cluster.Name)}, nil
}

// hostReader logs in to a cluster's hosts.
type hostReader struct {
	followedFile
	cmd    *cobra.Command
	dialer engine.Dialer
	// session is nil before the first read. It is for chosen, which is the file with the nodes of its pools.
	session *engine.Session
	chosen  *clusterfile.Cluster
	// unreadable says why the add-ons are not known, if they are not.
	unreadable error
	observed   state.Cluster
	// outdated says that nodes have come or gone since the session's hosts were chosen.
	outdated bool
}

func (r *hostReader) name() string { return r.written.Name }

func (r *hostReader) read(ctx context.Context) (statusReport, error) {
	if r.outdated {
		r.close()
		r.session, r.outdated = nil, false
		_ = r.reread(ctx) // the file then stays as it was
	}
	if r.session == nil {
		located, err := command.Locator{Dialer: r.dialer, Warn: command.WarnOf(r.cmd)}.Locate(ctx, r.path, r.written)
		if err != nil {
			return statusReport{}, err
		}
		if r.chosen, err = command.Choose(ctx, r.dialer, located); err != nil {
			return statusReport{}, err
		}
		r.session = engine.Connect(ctx, r.dialer, r.chosen, command.ToContact(r.chosen))
		addons, err := command.LoadAddons(r.cmd, r.written)
		if r.unreadable = err; err == nil {
			r.session.WatchAddons(addons)
		}
	} else {
		r.session.Redial(ctx)
	}
	_, before := r.observed.Records(r.written.Name)
	r.observed = r.session.Measure(ctx, r.session.Observe(ctx))
	_, after := r.observed.Records(r.written.Name)
	r.outdated = before != nil && after != nil && before.Serial != after.Serial
	report, certs, err := r.describe(ctx)
	return statusReport{report, ui.Status(report), ui.Queue(r.observed.Queue(r.written.Name)), status.Summarize(report, certs)}, err
}

// describe returns the status of what was last observed.
func (r *hostReader) describe(ctx context.Context) (status.Status, []status.CertificateStatus, error) {
	report, err := status.Describe(r.chosen, r.observed)
	if err != nil {
		return report, nil, err
	}
	certs, _, err := command.ListCertificates(ctx, r.session, r.chosen, r.observed)
	report.Add(status.ServedFindings(certs)...)
	report.Add(r.session.IssuerFindings(ctx, r.observed)...)
	if r.unreadable != nil {
		report.Add(plan.Note{Code: plan.CodeInvalidInput, Message: r.unreadable.Error()})
	}
	// The table and the screen alter and cut its text, so the output could not mask it.
	return report.Redacted(command.SecretsOf(ctx).Text), certs, err
}

func (r *hostReader) addBackups(ctx context.Context, summary *status.Summary) {
	const patience = 30 * time.Second
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	if history, err := r.session.History(ctx, r.observed); err == nil {
		summary.AddBackups(history, time.Now())
	}
}

func (r *hostReader) close() {
	if r.session != nil {
		r.session.Close()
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
