package engine

import (
	"context"
	"maps"
	"net/netip"
	"slices"
	"sync"

	"github.com/slipway-k8s/slipway/internal/lib/wait"
	"github.com/slipway-k8s/slipway/internal/model/agentapi"
)

// slowdownOf asks the hosts how overloaded they are, and uses the worst. A host that does not answer extends no timeout.
func (s *Session) slowdownOf(addrs ...netip.Addr) wait.Slowdown {
	agents := map[netip.Addr]*agentapi.Client{}
	for _, addr := range addrs {
		if agent, err := s.client(addr); err == nil {
			agents[addr] = agent
		}
	}
	return func(ctx context.Context) (slowest float64) {
		var mu sync.Mutex
		bounded(maps.Values(agents), func(agent *agentapi.Client) {
			factor, _ := agentapi.Slowdown.Call(ctx, agent, agentapi.None{})
			mu.Lock()
			defer mu.Unlock()
			slowest = max(slowest, factor)
		})
		return slowest
	}
}

// slowdown is that of the step's host, the control plane and the named nodes.
func (t *task) slowdown(nodes ...string) wait.Slowdown {
	addrs := slices.Concat([]netip.Addr{t.step.Host}, t.via.etcd, t.via.api)
	for _, node := range nodes {
		addrs = append(addrs, t.addresses[node])
	}
	return t.session.slowdownOf(addrs...)
}
