//go:build linux

package agent

import (
	"context"

	"github.com/slipway-k8s/slipway/internal/agent/detour"
	"github.com/slipway-k8s/slipway/internal/model/agentapi"
	"github.com/slipway-k8s/slipway/internal/model/release"
)

// keepDetour moves the pods' traffic to the API away from a server that is about to stop. A host that runs no pods
// has no such traffic.
func (a *agent) keepDetour(ctx context.Context, req agentapi.DetourRequest, call *agentapi.Call) (agentapi.None, error) {
	if !a.units.Inspect(ctx, release.Kubelet).Running {
		return agentapi.None{}, nil
	}
	// The last detour may still be removing its table.
	a.detouring.Lock()
	defer a.detouring.Unlock()
	return agentapi.None{}, detour.Keep(ctx, req, a.processes.ReadyServers, call.Milestone)
}
