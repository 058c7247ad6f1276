//go:build linux

package node

import (
	"context"

	"github.com/slipway-k8s/slipway/internal/node/detour"
	"github.com/slipway-k8s/slipway/internal/release"
	"github.com/slipway-k8s/slipway/internal/wire"
)

// keepDetour moves the pods' traffic to the API away from a server that is about to stop. A host that runs no pods
// has no such traffic.
func (a *agent) keepDetour(ctx context.Context, req wire.DetourRequest, call *wire.Call) (wire.None, error) {
	if !a.units.Inspect(ctx, release.Kubelet).Running {
		return wire.None{}, nil
	}
	// The last detour may still be removing its table.
	a.detouring.Lock()
	defer a.detouring.Unlock()
	return wire.None{}, detour.Keep(ctx, req, a.processes.ReadyServers, func() { call.Progress("traffic has moved") })
}
