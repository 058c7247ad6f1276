package engine

import (
	"context"
	"maps"
	"net/netip"

	"github.com/slipway-k8s/slipway/internal/model/clusterfile"
	"github.com/slipway-k8s/slipway/internal/model/state"
)

// Survey observes the hosts that next asks for, until it asks for none. It takes no lock, since they may be of other clusters.
func Survey(
	ctx context.Context, dialer Dialer, file *clusterfile.Cluster, next func(*clusterfile.Cluster, state.Cluster) []clusterfile.Node,
) state.Cluster {
	observed := state.Cluster{Hosts: map[netip.Addr]state.Fact[state.Host]{}}
	for nodes := next(file, observed); len(nodes) > 0; nodes = next(file, observed) {
		maps.Copy(observed.Hosts, Glance(ctx, dialer, nodes).Hosts)
	}
	return observed
}

// Glance logs in to some hosts, observes them once, and logs out.
func Glance(ctx context.Context, dialer Dialer, nodes []clusterfile.Node) state.Cluster {
	s := Connect(ctx, dialer, &clusterfile.Cluster{}, nodes)
	defer s.Close()
	return s.ObserveHosts(ctx)
}
