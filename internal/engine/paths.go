package engine

import (
	"context"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"sync"

	"github.com/slipway-k8s/slipway/internal/plan"
	"github.com/slipway-k8s/slipway/internal/state"
	"github.com/slipway-k8s/slipway/internal/wait"
	"github.com/slipway-k8s/slipway/internal/wire"
)

// reach has, by node, addresses that the node must reach.
type reach map[string][]netip.Addr

// take moves some of the nodes to a reach of their own.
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

// tryPaths has each of the nodes try its paths now.
func (t *task) tryPaths(ctx context.Context, nodes []string) map[string]state.Fact[state.DataPath] {
	found := map[string]state.Fact[state.DataPath]{}
	if t.session.paths == nil {
		return found
	}
	var mu sync.Mutex
	bounded(slices.Values(nodes), func(node string) {
		fact := state.Observed(askBriefly(ctx, t.session, t.addresses[node], wire.TryPaths, *t.session.paths))
		mu.Lock()
		defer mu.Unlock()
		found[node] = fact
	})
	return found
}

// reached returns what the nodes reach before a change.
func (t *task) reached(ctx context.Context, nodes []string) reach {
	before := reach{}
	for node, fact := range t.tryPaths(ctx, nodes) {
		if working := fact.Get().Working(); working != nil {
			before[node] = working
		}
	}
	return before
}

// awaitPaths asks a node no more once it has reached all that it must. A host that
// cannot be asked is left to the next observation, which reports it as unreachable.
func (t *task) awaitPaths(ctx context.Context, wanted reach) error {
	left := slices.Sorted(maps.Keys(wanted))
	return wait.For(ctx, listInterval, wire.PathPatience, t.waiting, func(ctx context.Context) (string, error) {
		found := t.tryPaths(ctx, left)
		if ctx.Err() != nil {
			return "", context.Cause(ctx)
		}
		left = slices.DeleteFunc(left, func(node string) bool { return found[node].Get().Lost(wanted[node]) == nil })
		if len(left) == 0 {
			return "", nil
		}
		// The node that has lost the most is the likeliest to be at fault.
		worst := slices.MinFunc(left, func(a, b string) int { return len(found[a].Get().Working()) - len(found[b].Get().Working()) })
		paths := found[worst].Get()
		problem := plan.Unreached(worst, paths.FromHost, *paths.Lost(wanted[worst]))
		if len(left) > 1 {
			problem += fmt.Sprintf(". slipway status shows the paths of all %d nodes that have broken ones", len(left))
		}
		return problem, nil
	})
}
