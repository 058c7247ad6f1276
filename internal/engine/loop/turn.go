package loop

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"

	"github.com/slipway-k8s/slipway/internal/model/agentapi"
	"github.com/slipway-k8s/slipway/internal/model/state"
	"github.com/slipway-k8s/slipway/internal/plan"
	"github.com/slipway-k8s/slipway/internal/plan/op/reboot"
)

// QueueWorld is a World that also keeps the queue of reboots and repairs.
type QueueWorld interface {
	World
	// StoreQueue gives a queue to the hosts, and returns an error for each that has not stored it.
	StoreQueue(ctx context.Context, hosts []netip.Addr, queue state.Queue) []error
	// Record adds entries to the history.
	Record(ctx context.Context, known state.Cluster, entries []state.Run)
}

// Turn is one turn of the queue to carry out.
type Turn struct {
	*reboot.Turn
	// Known is the observation that the turn was planned from.
	Known state.Cluster
	// Redact hides secrets in an error that is to be stored on hosts.
	Redact func(string) string
}

// RunTurn is one pass of the loop, between two writes of the queue. It needs the lock. The next pass is the caller's, who
// frees the lock meanwhile, so it neither observes nor connects again.
func RunTurn(ctx context.Context, world QueueWorld, turn Turn) error {
	if len(turn.Refusals) > 0 {
		return plan.Refused(turn.Refusals)
	}
	if err := turn.store(ctx, world); err != nil {
		return err
	}
	tasks := make([]Task, len(turn.Steps))
	for i, step := range turn.Steps {
		tasks[i] = Task{ID: i + 1, Step: step}
	}
	world.Start(ctx, turn.Known, tasks)
	results := map[int]error{}
	for left := len(tasks); left > 0; {
		for _, o := range world.Await() {
			left--
			switch index := o.ID - 1; {
			case o.Err == nil:
				results[index] = nil
			case ctx.Err() != nil, errors.Is(o.Err, agentapi.ErrConnectionLost):
				// Its host may have gone down as it was told to, and the next turn sees what came of it.
			default:
				results[index] = errors.New(turn.Redact(o.Err.Error())) // before the queue shortens it
			}
		}
	}
	turn.Conclude(results)
	err := turn.store(ctx, world)
	if slices.ContainsFunc(turn.Keepers, func(addr netip.Addr) bool { return !world.Connected(addr) }) {
		return nil // a host that keeps the queue has begun its reboot
	}
	return err
}

func (turn Turn) store(ctx context.Context, world QueueWorld) error {
	if !turn.Changed {
		return nil
	}
	for i := range turn.Next.Entries {
		turn.Next.Entries[i].Problem = turn.Redact(turn.Next.Entries[i].Problem)
	}
	if errs := world.StoreQueue(ctx, turn.Keepers, turn.Next); len(turn.Keepers)-len(errs) < turn.Majority {
		return fmt.Errorf("the queue cannot be stored on a majority of the control plane: %w", errors.Join(errs...))
	}
	if len(turn.Ended) > 0 {
		world.Record(ctx, turn.Known, turn.Ended)
	}
	return nil
}
