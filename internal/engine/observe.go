package engine

import (
	"context"
	"errors"
	"maps"
	"net/netip"
	"slices"
	"sync"

	"github.com/slipway-k8s/slipway/internal/client/etcd"
	"github.com/slipway-k8s/slipway/internal/client/kube"
	"github.com/slipway-k8s/slipway/internal/component"
	"github.com/slipway-k8s/slipway/internal/model/agentapi"
	"github.com/slipway-k8s/slipway/internal/model/state"
	"github.com/slipway-k8s/slipway/internal/plan"
)

// ObserveFor reads what an operation needs.
func (s *Session) ObserveFor(ctx context.Context, facts plan.Facts) state.Cluster {
	switch facts {
	case plan.HostsOnly:
		return s.ObserveHosts(ctx)
	case plan.HostsAndEtcd:
		return s.ObserveEtcd(ctx)
	default:
		return s.Observe(ctx)
	}
}

// ObserveHosts asks every host for its facts.
func (s *Session) ObserveHosts(ctx context.Context) state.Cluster {
	return s.observeSome(ctx, slices.Collect(maps.Keys(s.hosts)), nil)
}

// Observe reads the hosts with their data paths and then, through one of them, etcd and the API.
func (s *Session) Observe(ctx context.Context) state.Cluster {
	observed := s.observeSome(ctx, slices.Collect(maps.Keys(s.hosts)), s.paths)
	observed.Etcd, observed.API = s.observeCluster(ctx, s.serving(observed))
	observed.Etcd = s.explainEtcd(ctx, observed)
	observed.Addons = s.observeAddons(ctx, observed)
	return observed
}

func (s *Session) observeSome(ctx context.Context, addrs []netip.Addr, paths *state.PathTargets) state.Cluster {
	addrs = slices.DeleteFunc(slices.Clone(addrs), func(addr netip.Addr) bool { return s.hosts[addr] == nil || !s.looksAt(s.hosts[addr]) })
	observe := func(addr netip.Addr) state.Fact[state.Host] { return s.observeHost(ctx, addr, paths) }
	return state.Cluster{Hosts: gather(slices.Values(addrs), observe)}
}

func (s *Session) observeHost(ctx context.Context, addr netip.Addr, paths *state.PathTargets) state.Fact[state.Host] {
	client, err := s.client(addr)
	if err != nil {
		return state.Observed[state.Host](nil, err)
	}
	ctx, cancel := s.slowdownOf(addr).WithTimeout(ctx, observeTimeout)
	defer cancel()
	node, known := &s.hosts[addr].node, s.reports.Known()
	facts, err := agentapi.Observe.Call(ctx, client, agentapi.ObserveRequest{
		Runtime: node.Runtime.Endpoint, Moved: node.Paths.Moved(), Reports: known.Digests(), Paths: paths,
	})
	if errors.Is(err, context.DeadlineExceeded) {
		err = errors.New("the host gave no answer in " + observeTimeout.String())
		client.Probe() // tells a dead connection, which can be made again, from a slow host
	}
	if facts != nil && s.resident != nil {
		facts, err = s.resident.Vet(node.Name, facts)
	}
	if facts != nil {
		s.reports.Complete(facts, known)
		facts.Share(s.latest.Load())
		s.latest.Store(new(*facts))
	}
	if facts != nil && facts.Identity != nil {
		s.identities.Store(addr, *facts.Identity)
	}
	return state.Observed(facts, err)
}

func (s *Session) observeEtcd(ctx context.Context, via servers) (members *state.Etcd, err error) {
	// An API server is ready only while its own etcd is.
	err = s.withEtcd(ctx, slices.Concat(via.etcd, via.api), func(ctx context.Context, c *etcd.Client) (err error) {
		members, err = c.Observe(ctx)
		return err
	})
	return members, err
}

func (s *Session) observeCluster(ctx context.Context, via servers) (members state.Fact[state.Etcd], _ state.Fact[state.API]) {
	var group sync.WaitGroup
	group.Go(func() { members = state.Observed(s.observeEtcd(ctx, via)) })
	var api *state.API
	err := s.withAPI(ctx, via, func(c *kube.Client) (err error) {
		api, err = c.Observe(ctx)
		return err
	})
	group.Wait()
	return members, state.Observed(api, err)
}

// explainEtcd names a CORRUPT alarm as the reason why etcd cannot be read. No member is healthy under
// that alarm, so it asks the members whose health check reports it.
func (s *Session) explainEtcd(ctx context.Context, observed state.Cluster) state.Fact[state.Etcd] {
	members := observed.Etcd.Get()
	if members == nil {
		generation := observed.Generation(s.cluster.Name)
		alarmed := slices.DeleteFunc(slices.SortedFunc(maps.Keys(observed.Hosts), netip.Addr.Compare), func(addr netip.Addr) bool {
			h := observed.Hosts[addr].Get()
			return !h.Of(s.cluster.Name, generation) || !h.Processes[component.Etcd].Corrupt
		})
		members, _ = s.observeEtcd(ctx, servers{etcd: alarmed}) // without an answer the first cause stands
	}
	if members != nil && members.Corruption() != nil {
		return state.Observed[state.Etcd](nil, members.Corruption())
	}
	return observed.Etcd
}

// Measure adds each serving member's size and quota to an observation.
func (s *Session) Measure(ctx context.Context, observed state.Cluster) state.Cluster {
	if observed.Etcd.Get() == nil {
		return observed
	}
	observed = observed.Clone()
	members := observed.Etcd.Get().Members
	var mu sync.Mutex
	bounded(slices.Values(s.serving(observed).etcd), func(addr netip.Addr) {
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
	return observed
}

// ObserveEtcd reads the hosts and etcd with its sizes, and not the API.
func (s *Session) ObserveEtcd(ctx context.Context) state.Cluster {
	observed := s.ObserveHosts(ctx)
	observed.Etcd = state.Observed(s.observeEtcd(ctx, s.serving(observed)))
	observed.Etcd = s.explainEtcd(ctx, observed)
	return s.Measure(ctx, observed)
}
