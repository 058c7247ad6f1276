package engine

import (
	"context"
	"net/netip"
	"slices"
	"sync"

	"github.com/slipway-k8s/slipway/internal/plan"
	"github.com/slipway-k8s/slipway/internal/state"
)

// refresh observes what a decision rests on, and says whether any of that was old.
func (r *run) refresh(ctx context.Context, d plan.Decision) bool {
	if r.fresh || d.Witnesses != nil && !slices.ContainsFunc(d.Witnesses, func(addr netip.Addr) bool { return !r.looked[addr] }) {
		return false
	}
	stamp := r.clock.Add(1)
	if r.fresh = d.Witnesses == nil; r.fresh {
		r.absorb(stamp, r.session.Observe(ctx), true)
		return true
	}
	r.session.rollCall(ctx) // the loop resumes after any connection that this ends, and observes every host
	observed := r.session.observeSome(ctx, d.Witnesses, nil)
	r.absorb(stamp, observed, false)
	observed.Etcd, observed.API = r.session.observeCluster(ctx, r.session.serving(r.state))
	r.absorb(stamp, state.Cluster{Etcd: observed.Etcd, API: observed.API}, true)
	if r.looked == nil {
		r.looked = map[netip.Addr]bool{}
	}
	for _, addr := range d.Witnesses {
		r.looked[addr] = true
	}
	return true
}

// collectEnded waits for a step to end and takes in all that have, since planning costs the
// same after one as after a thousand. It says whether the run can go on.
func (r *run) collectEnded() bool {
	for goOn := r.collect(<-r.outcomes); goOn; {
		select {
		case o := <-r.outcomes:
			goOn = r.collect(o)
		default:
			return true
		}
	}
	return false
}

// directory is what the tasks that start together share.
type directory struct {
	via servers
	// addresses has each host's address by the name of its node.
	addresses map[string]netip.Addr
}

func (r *run) lookUp() *directory {
	if r.directory == nil {
		r.directory = &directory{r.session.serving(r.state), map[string]netip.Addr{}}
		_, roster := r.state.Records(r.session.cluster.Name)
		for addr, c := range r.session.hosts {
			r.directory.addresses[plan.NodeName(c.node, r.state.Hosts[addr].Get(), roster)] = addr
		}
	}
	return r.directory
}

// clusterLook is the last reading of etcd and the API after a step.
type clusterLook struct {
	mu    sync.Mutex
	began int64
	via   servers
	etcd  state.Fact[state.Etcd]
	api   state.Fact[state.API]
}

// clusterSince returns a reading that began after the stamp. It lists every Node, so
// steps that end together share one.
func (r *run) clusterSince(ctx context.Context, stamp int64, via servers) (state.Fact[state.Etcd], state.Fact[state.API]) {
	l := &r.lastLook
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.began < stamp || !slices.Equal(l.via.etcd, via.etcd) || !slices.Equal(l.via.api, via.api) {
		l.began, l.via = r.clock.Add(1), via
		if l.etcd, l.api = r.session.observeCluster(ctx, via); ctx.Err() != nil {
			l.began = 0 // cut short for this step alone
		}
	}
	return l.etcd, l.api
}
