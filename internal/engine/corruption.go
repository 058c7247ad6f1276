package engine

import (
	"context"
	"maps"
	"net/netip"
	"slices"

	"github.com/slipway-k8s/slipway/internal/component"
	"github.com/slipway-k8s/slipway/internal/model/state"
)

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
