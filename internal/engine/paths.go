package engine

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"slices"

	"github.com/slipway-k8s/slipway/internal/component"
	"github.com/slipway-k8s/slipway/internal/model/agentapi"
	"github.com/slipway-k8s/slipway/internal/model/state"
	"github.com/slipway-k8s/slipway/internal/plan"
	"github.com/slipway-k8s/slipway/internal/plan/action"
)

// reach has, by node, addresses that the node must reach.
type reach map[string]state.Reach

// add has a node reach one more address.
func (r reach) add(node string, addr netip.Addr) {
	r[node] = state.Reach{FromHost: r[node].FromHost, Addresses: append(r[node].Addresses, addr)}
}

// take removes the given nodes from r, and returns them.
func (r reach) take(nodes []string) reach {
	taken := reach{}
	for _, node := range nodes {
		if addrs, has := r[node]; has {
			taken[node] = addrs
			delete(r, node)
		}
	}
	return taken
}

// tryPaths has each of the nodes try its paths now. With newProxy, its kube-proxy must have written its rules.
func (t *task) tryPaths(ctx context.Context, nodes []string, newProxy bool) map[string]state.Fact[state.DataPath] {
	if t.session.paths == nil {
		return nil
	}
	return gather(slices.Values(nodes), func(node string) state.Fact[state.DataPath] {
		request := agentapi.PathRequest{PathTargets: *t.session.paths}
		if newProxy {
			request.ProxyHealth = component.KubeProxyHealth(t.session.cluster, t.addresses[node])
		}
		return state.Observed(askBriefly(ctx, t.session, t.addresses[node], agentapi.TryPaths, request))
	})
}

// reached returns what the nodes reach before a change.
func (t *task) reached(ctx context.Context, nodes []string) reach {
	before := reach{}
	for node, fact := range t.tryPaths(ctx, nodes, false) {
		if working := fact.Get().Working(); working.Addresses != nil {
			before[node] = working
		}
	}
	return before
}

// awaitPaths waits until each node has reached all that it must. A node that has is not asked again.
func (t *task) awaitPaths(ctx context.Context, wanted reach) error {
	left := slices.Sorted(maps.Keys(wanted))
	newProxy := t.step.IsOf(component.KubeProxy) || plan.Has[action.UpgradeProxy](t.step)
	return t.slowdown(left...).For(ctx, listInterval, agentapi.PathPatience, t.waiting, func(ctx context.Context) (string, error) {
		found := t.tryPaths(ctx, left, newProxy)
		left = slices.DeleteFunc(left, func(node string) bool {
			return found[node].Cause() == nil && found[node].Get().Lost(wanted[node]) == nil
		})
		if len(left) == 0 {
			return "", nil
		}
		for _, node := range left {
			if cause := found[node].Cause(); errors.Is(cause, agentapi.ErrConnectionLost) {
				return "", fmt.Errorf("%s: %w", node, cause)
			}
		}
		// The node that reaches the least is the likeliest to be at fault.
		reaches := func(node string) int { return len(found[node].Get().Working().Addresses) }
		worst := slices.MinFunc(left, func(a, b string) int { return reaches(a) - reaches(b) })
		paths := found[worst].Get()
		if paths == nil {
			return fmt.Sprintf("the paths of %s cannot be tried: %v", worst, found[worst].Cause()), nil
		}
		problem := plan.Unreached(worst, paths.FromHost, *paths.Lost(wanted[worst]))
		if len(left) > 1 {
			problem += fmt.Sprintf(". slipway status shows the paths of all %d nodes that have broken ones", len(left))
		}
		return problem, nil
	})
}
