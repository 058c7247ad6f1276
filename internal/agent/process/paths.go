package process

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/slipway-k8s/slipway/internal/agent/detour"
	"github.com/slipway-k8s/slipway/internal/agent/inventory"
	"github.com/slipway-k8s/slipway/internal/agent/podnet"
	"github.com/slipway-k8s/slipway/internal/lib/wait"
	"github.com/slipway-k8s/slipway/internal/model/agentapi"
	"github.com/slipway-k8s/slipway/internal/model/release"
	"github.com/slipway-k8s/slipway/internal/model/state"
)

// TryPaths tries the node's data path. If the request names kube-proxy's health page, it fails until kube-proxy
// has written its rules.
func (s *Supervisor) TryPaths(ctx context.Context, req agentapi.PathRequest) (*state.DataPath, error) {
	if req.ProxyHealth != "" {
		lines, err := s.http.probe(ctx, req.ProxyHealth)
		if err != nil {
			return nil, fmt.Errorf("kube-proxy: %w", err)
		}
		if !proxyHasSynced(strings.Join(lines, "")) {
			return nil, errors.New("kube-proxy has not written its rules yet")
		}
	}
	return podnet.TryPaths(ctx, req.PathTargets)
}

// proxyHasSynced reads kube-proxy's health page. It is healthy from its start, and lists a time
// for each family only once it has synced.
func proxyHasSynced(page string) bool {
	var health struct {
		Status map[string]struct{ LastUpdated time.Time }
	}
	synced := json.Unmarshal([]byte(page), &health) == nil && len(health.Status) > 0
	for _, family := range health.Status {
		synced = synced && !family.LastUpdated.IsZero()
	}
	return synced
}

// KeepDetour moves the pods' traffic to the API away from a server that is about to stop. A host that runs no pods
// has no such traffic.
func (s *Supervisor) KeepDetour(ctx context.Context, req agentapi.DetourRequest, call *agentapi.Call) (agentapi.None, error) {
	if !s.units.Inspect(ctx, release.Kubelet).Running {
		return agentapi.None{}, nil
	}
	return agentapi.None{}, detour.Keep(ctx, req, s.ReadyServers, call.Milestone)
}

// takeBaseline returns nil without targets.
func takeBaseline(ctx context.Context, targets *state.PathTargets) (*inventory.PathBaseline, error) {
	if targets == nil {
		return nil, nil
	}
	found, err := podnet.TryPaths(ctx, *targets)
	return &inventory.PathBaseline{Targets: *targets, Reached: found.Working()}, err
}

// awaitBaseline waits until the node reaches all that it reached before. A nil baseline asks for nothing.
func awaitBaseline(ctx context.Context, b *inventory.PathBaseline, slowdown wait.Slowdown, report func(string)) error {
	if b == nil {
		return nil
	}
	err := slowdown.For(ctx, 200*time.Millisecond, agentapi.PathPatience, report, func(ctx context.Context) (string, error) {
		found, err := podnet.TryPaths(ctx, b.Targets)
		if err != nil {
			return err.Error(), nil
		}
		return found.Regression(b.Reached), nil
	})
	if err != nil {
		return fmt.Errorf("the change broke the node's data path: %w", err)
	}
	return nil
}
