package engine

import (
	"context"
	"maps"
	"net/netip"
	"slices"
	"sync"

	"github.com/slipway-k8s/slipway/internal/engine/loop"
	"github.com/slipway-k8s/slipway/internal/model/state"
	"github.com/slipway-k8s/slipway/internal/plan/snapshot"
)

func (w *world) Observe(ctx context.Context, known state.Cluster, hosts []netip.Addr) loop.Observation {
	s, stamp := w.session, w.clock.Add(1)
	if hosts == nil {
		return loop.Observation{Cluster: s.ObserveFor(ctx, w.reads), Extent: loop.Everything, Stamp: stamp}
	}
	s.rollCall(ctx) // the loop resumes after any connection that this ends, and observes every host
	observed := s.observeSome(ctx, hosts, nil)
	known.Hosts = maps.Clone(known.Hosts)
	maps.Copy(known.Hosts, observed.Hosts)
	observed.Etcd, observed.API = s.observeCluster(ctx, s.serving(known))
	return loop.Observation{Cluster: observed, Extent: loop.HostsAndCluster, Stamp: stamp}
}

// observeAfter runs in the task's own goroutine.
func (w *world) observeAfter(ctx context.Context, t *task, extent loop.Extent) loop.Observation {
	if extent == loop.Everything {
		return w.Observe(ctx, state.Cluster{}, nil)
	}
	after := loop.Observation{Extent: extent, Stamp: w.clock.Add(1)}
	if addr := t.step.Host; extent >= loop.Hosts && w.session.hosts[addr] != nil {
		after.Hosts = map[netip.Addr]state.Fact[state.Host]{addr: w.session.observeHost(ctx, addr, nil)}
	}
	if extent == loop.HostsAndCluster {
		after.Etcd, after.API = w.clusterSince(ctx, after.Stamp, t.via)
	}
	return after
}

// surroundings are what the tasks that start together share. They are worked out on first use.
type surroundings struct {
	known state.Cluster
	via   servers
	// addresses has each host's address by the name of its node.
	addresses map[string]netip.Addr
}

func (a *surroundings) lookUp(s *Session) {
	if a.addresses != nil {
		return
	}
	a.via, a.addresses = s.serving(a.known), map[string]netip.Addr{}
	_, membership := a.known.Records(s.cluster.Name)
	for addr, c := range s.hosts {
		a.addresses[snapshot.NodeName(c.node, a.known.Hosts[addr].Get(), membership)] = addr
	}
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
func (w *world) clusterSince(ctx context.Context, stamp int64, via servers) (state.Fact[state.Etcd], state.Fact[state.API]) {
	l := &w.lastLook
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.began < stamp || !slices.Equal(l.via.etcd, via.etcd) || !slices.Equal(l.via.api, via.api) {
		l.began, l.via = w.clock.Add(1), via
		if l.etcd, l.api = w.session.observeCluster(ctx, via); ctx.Err() != nil {
			l.began = 0 // cut short for this step alone
		}
	}
	return l.etcd, l.api
}
