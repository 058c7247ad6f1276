package monitor

import (
	"context"
	"errors"
	"fmt"

	"github.com/slipway-k8s/slipway/internal/cli/command"
	"github.com/slipway-k8s/slipway/internal/cli/survey"
	"github.com/slipway-k8s/slipway/internal/client/remote"
	"github.com/slipway-k8s/slipway/internal/engine"
	"github.com/slipway-k8s/slipway/internal/engine/serve"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile/permit"
	"github.com/slipway-k8s/slipway/internal/model/state"
)

// recordSource finds a cluster's applied spec with no file: at first through the seeds,
// and from then on through the control plane that it last saw.
type recordSource struct {
	dir     string
	permits *permit.Set
	seeds   []survey.Route
	// guide is nil until a seed has answered.
	guide *survey.Surveyor
	// identity is that seed's, and membership the newest that was seen.
	identity   state.Identity
	membership *state.Membership
}

func (r *recordSource) connect(ctx context.Context) (*serve.Link, error) {
	return openLink(ctx, r.read)
}

// openLink logs in to the hosts of the applied spec that read finds.
func openLink(ctx context.Context, read func(context.Context, engine.Dialer) (*serve.Link, error)) (*serve.Link, error) {
	dialer := remote.NewDialer(nil)
	link, err := read(ctx, dialer)
	if err != nil {
		_ = dialer.Close() // nothing is left to flush
		return nil, err
	}
	link.Session = engine.Connect(ctx, dialer, link.Cluster, command.ToContact(link.Cluster))
	link.Close = func() {
		link.Session.Close()
		_ = dialer.Close() // likewise
	}
	if link.Issuers, err = link.Session.Issuers(ctx); err != nil {
		link.Close()
		return nil, link.Session.Secrets().Error(err) // the dashboard shows it
	}
	return link, nil
}

func (r *recordSource) read(ctx context.Context, dialer engine.Dialer) (*serve.Link, error) {
	var errs []error
	if r.guide != nil {
		link, err := r.readVoters(ctx, dialer)
		if err == nil {
			return link, nil
		}
		errs = append(errs, err)
	}
	for _, seed := range r.seeds {
		guide := &survey.Surveyor{Dialer: dialer, Route: seed}
		fact, name := guide.Greet(ctx), seed.Named().Host
		switch h := fact.Get(); {
		case h == nil:
			errs = append(errs, fmt.Errorf("%s: %w", name, fact.Cause()))
		case h.Identity == nil || h.Membership == nil:
			errs = append(errs, fmt.Errorf("%s is no control-plane host of a cluster of Slipway's", name))
		case r.guide != nil && h.Identity.ClusterID != r.identity.ClusterID:
			errs = append(errs, fmt.Errorf("%s now belongs to another cluster; start slipway serve again to keep that one", name))
		default:
			guide.Orient(ctx, h)
			r.guide, r.identity, r.membership = guide, *h.Identity, h.Membership
			return r.readVoters(ctx, dialer)
		}
	}
	return nil, errors.Join(errs...)
}

func (r *recordSource) readVoters(ctx context.Context, dialer engine.Dialer) (*serve.Link, error) {
	session := engine.Connect(ctx, dialer, &clusterfile.Cluster{}, r.guide.Voters(r.membership))
	defer session.Close()
	observed := session.ObserveHosts(ctx)
	source := observed.AppliedOn(r.identity.Cluster)
	if !source.IsValid() || observed.Hosts[source].Get().Identity.ClusterID != r.identity.ClusterID {
		return nil, fmt.Errorf("no control-plane host of cluster %s can be read", r.identity.Cluster)
	}
	if _, membership := observed.Records(r.identity.Cluster); membership != nil {
		r.membership = membership
		r.guide.Follow(membership)
	}
	applied, err := session.ReadRecord(ctx, source)
	if err != nil {
		return nil, err
	}
	return newLink(ctx, *applied, r.dir, r.permits, func(m state.Member) clusterfile.Node { return r.guide.Node(m.Address) })
}

// newLink gives an applied spec its secrets, as far as the permits go, and its nodes their logins. The link has no session yet.
func newLink(
	ctx context.Context, applied state.Applied, dir string, permits *permit.Set, login func(state.Member) clusterfile.Node,
) (*serve.Link, error) {
	c, err := clusterfile.ParseRecord(applied.Spec)
	if err != nil {
		return nil, err
	}
	sources := command.Sources(command.ToCompare)
	sources.Permits = permits
	if err := c.Resolve(dir, sources); err != nil {
		return nil, fmt.Errorf("the applied spec cannot be used on this machine: %w", err)
	}
	command.SecretsOf(ctx).Add(c.SecretValues()...)
	for i, n := range c.Nodes {
		c.Nodes[i].SSH = login(state.Member{Name: n.Name, Address: n.IP()}).SSH
	}
	return &serve.Link{Cluster: c, Applied: applied}, nil
}
