//go:build linux

package node

import (
	"context"
	"encoding/json"
	"fmt"
	"net/netip"

	"github.com/slipway-k8s/slipway/internal/layout"
	"github.com/slipway-k8s/slipway/internal/node/balancer"
	"github.com/slipway-k8s/slipway/internal/node/detour"
	"github.com/slipway-k8s/slipway/internal/release"
	"github.com/slipway-k8s/slipway/internal/wire"
)

// keepDetour has nothing to move on a host that runs no pods.
func (h *agent) keepDetour(ctx context.Context, req wire.DetourRequest, call *wire.Call) (wire.None, error) {
	if !h.units.inspect(ctx, release.Kubelet).Running {
		return wire.None{}, nil
	}
	// The last detour may still be removing its table.
	h.detouring.Lock()
	defer h.detouring.Unlock()
	return wire.None{}, detour.Keep(ctx, req, h.processes.readyServers, func() { call.Progress("traffic has moved") })
}

// readyServers asks the host's balancer which API servers are ready.
func (s *supervisor) readyServers(ctx context.Context) (ready []netip.AddrPort) {
	lines, err := s.http.probe(ctx, fmt.Sprintf("http://127.0.0.1:%d/backends", layout.BalancerHealthPort))
	var backends []balancer.BackendStatus
	if err != nil || json.Unmarshal([]byte(lines[0]), &backends) != nil {
		return nil
	}
	for _, b := range backends {
		if server, err := netip.ParseAddrPort(b.Address); err == nil && b.State == balancer.Ready {
			ready = append(ready, server)
		}
	}
	return ready
}
