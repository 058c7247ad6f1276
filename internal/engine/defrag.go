package engine

import (
	"cmp"
	"context"
	"errors"
	"net/netip"
	"slices"
	"sync"
	"time"

	"github.com/slipway-k8s/slipway/internal/client/etcd"
	"github.com/slipway-k8s/slipway/internal/model/state"
	"github.com/slipway-k8s/slipway/internal/plan/action"
)

// rewriteTimeout bounds work that goes through a member's whole database.
const rewriteTimeout = 15 * time.Minute

// Measure adds each serving member's size and quota to an observation.
func (s *Session) Measure(ctx context.Context, observed state.Cluster) state.Cluster {
	if observed.Etcd.Get() == nil {
		return observed
	}
	observed = observed.Clone()
	members := observed.Etcd.Get().Members
	var mu sync.Mutex
	var group sync.WaitGroup
	for _, addr := range s.serving(observed).etcd {
		group.Go(func() {
			// One that does not answer stays unknown.
			_ = s.withEtcd(ctx, []netip.Addr{addr}, func(ctx context.Context, c *etcd.Client) error {
				id, space, err := c.Space(ctx)
				mu.Lock()
				defer mu.Unlock()
				if i := slices.IndexFunc(members, func(m state.EtcdMember) bool { return m.ID == id }); i >= 0 && err == nil {
					members[i].Space = space
				}
				return err
			})
		})
	}
	group.Wait()
	return observed
}

// ObserveEtcd reads the hosts and etcd with its sizes, and not the API.
func (s *Session) ObserveEtcd(ctx context.Context) state.Cluster {
	observed := s.ObserveHosts(ctx)
	observed.Etcd = state.Observed(s.observeEtcd(ctx, s.serving(observed)))
	observed.Etcd = s.explainEtcd(ctx, observed)
	return s.Measure(ctx, observed)
}

func (t *task) clearNoSpace(ctx context.Context, a action.ClearNoSpace) error {
	if a.StillFull != nil {
		return a.StillFull
	}
	return t.session.withEtcd(ctx, t.via.etcd, func(ctx context.Context, c *etcd.Client) error { return c.ClearNoSpace(ctx) })
}

func (t *task) defragment(ctx context.Context) error {
	return t.rewrite(ctx, t.step.Host, func(ctx context.Context, c *etcd.Client) error { return c.Defragment(ctx) })
}

func (t *task) compact(ctx context.Context) error {
	var revision int64
	if err := t.session.withEtcd(ctx, t.via.etcd, func(ctx context.Context, c *etcd.Client) (err error) {
		revision, err = c.Revision(ctx)
		return err
	}); err != nil {
		return err
	}
	for _, addr := range t.via.etcd {
		if err := t.rewrite(ctx, addr, func(ctx context.Context, c *etcd.Client) error { return c.Compact(ctx, revision) }); err != nil {
			return err
		}
	}
	return nil
}

// rewrite is withEtcd for a call that takes long.
func (t *task) rewrite(ctx context.Context, addr netip.Addr, call func(context.Context, *etcd.Client) error) error {
	ctx, cancel := context.WithTimeoutCause(ctx, rewriteTimeout, errors.New("etcd has not finished in "+rewriteTimeout.String()))
	defer cancel()
	err := t.session.withEtcd(ctx, []netip.Addr{addr}, func(_ context.Context, c *etcd.Client) error { return call(ctx, c) })
	return cmp.Or(context.Cause(ctx), err)
}
