//go:build linux

package node

import (
	"context"
	"fmt"
	"net/netip"
	"time"

	"github.com/slipway-k8s/slipway/internal/node/podnet"
	"github.com/slipway-k8s/slipway/internal/state"
	"github.com/slipway-k8s/slipway/internal/wait"
	"github.com/slipway-k8s/slipway/internal/wire"
)

// pathBaseline is what a node reached before a change, and so must reach after it.
type pathBaseline struct {
	Targets state.PathTargets `json:"targets"`
	Reached []netip.Addr      `json:"reached"`
}

// takeBaseline returns nil without targets.
func takeBaseline(ctx context.Context, targets *state.PathTargets) (*pathBaseline, error) {
	if targets == nil {
		return nil, nil
	}
	found, err := podnet.TryPaths(ctx, *targets)
	return &pathBaseline{*targets, found.Working()}, err
}

// await takes a nil baseline, which asks for nothing.
func (b *pathBaseline) await(ctx context.Context, report func(string)) error {
	if b == nil {
		return nil
	}
	err := wait.For(ctx, 200*time.Millisecond, wire.PathPatience, report, func(ctx context.Context) (string, error) {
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
