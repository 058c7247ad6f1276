//go:build linux

package node

import (
	"context"

	"github.com/slipway-k8s/slipway/internal/node/detour"
	"github.com/slipway-k8s/slipway/internal/release"
	"github.com/slipway-k8s/slipway/internal/wire"
)

// keepDetour has nothing to move on a host that runs no pods.
func (h *agent) keepDetour(ctx context.Context, req wire.DetourRequest, call *wire.Call) (wire.None, error) {
	if !h.units.Inspect(ctx, release.Kubelet).Running {
		return wire.None{}, nil
	}
	// The last detour may still be removing its table.
	h.detouring.Lock()
	defer h.detouring.Unlock()
	return wire.None{}, detour.Keep(ctx, req, h.processes.ReadyServers, func() { call.Progress("traffic has moved") })
}
