package engine

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"sync"

	"github.com/slipway-k8s/slipway/internal/engine/loop"
	"github.com/slipway-k8s/slipway/internal/model/agentapi"
	"github.com/slipway-k8s/slipway/internal/model/event"
	"github.com/slipway-k8s/slipway/internal/model/state"
	"github.com/slipway-k8s/slipway/internal/plan"
	"github.com/slipway-k8s/slipway/internal/plan/op/reboot"
)

// QueueJob is what work on the queue needs.
type QueueJob struct {
	// Serial is the serial of the applied spec when the work began.
	Serial int
	Holder state.Holder
	Events event.Sink
}

// ErrApplied ends work on the queue whose cluster file may be out of date.
var ErrApplied = errors.New("a cluster file has been applied meanwhile: the rest stays queued, and the same command goes on with it")

// Reconcile does the queue's next piece of work, if there is any, and holds the lock just for that.
// It observes only the hosts that the work needs, and those that do not answer.
// last is any earlier observation of the control plane.
func (s *Session) Reconcile(
	ctx context.Context, queue *reboot.Worker, last state.Cluster, job QueueJob,
) (*reboot.Turn, state.Cluster, error) {
	s.focus = queue.QueueHosts(last)
	defer func() { s.focus = nil }()
	s.focusOnAbsent()
	s.Redial(ctx)
	observed := s.Observe(ctx)
	turn := queue.Turn(observed)
	if !turn.Idle() {
		if err := s.TryLock(ctx, job.Holder); err != nil {
			return turn, observed, err
		}
		defer s.Unlock(ctx)
		s.rollCall(ctx)
		s.focusOnAbsent()
		observed = s.Observe(ctx)
		turn = queue.Turn(observed)
	}
	if applied, _ := observed.Records(s.cluster.Name); applied != nil && applied.Serial != job.Serial && len(turn.Refusals) == 0 {
		return turn, observed, ErrApplied
	}
	return turn, observed, s.Execute(ctx, turn, observed, job)
}

// Execute stores the queue's next state, runs its steps, and stores their results. It needs the lock.
func (s *Session) Execute(ctx context.Context, turn *reboot.Turn, observed state.Cluster, job QueueJob) error {
	if len(turn.Refusals) > 0 {
		return plan.Refused(turn.Refusals)
	}
	if err := s.storeQueue(ctx, turn, observed); err != nil {
		return err
	}
	w := s.newWorld(Job{Events: job.Events}, turn.Content)
	results := loop.Together(ctx, w, observed, turn.Steps, s.queueSteps)
	s.queueSteps += len(turn.Steps)
	for i, err := range results {
		if err != nil {
			results[i] = errors.New(s.secrets.Text(err.Error())) // the queue may shorten it
		}
	}
	turn.Conclude(results)
	err := s.storeQueue(ctx, turn, observed)
	if slices.ContainsFunc(turn.Keepers, func(addr netip.Addr) bool { return !s.connected(addr) }) {
		return nil // a host that keeps the queue has begun its reboot
	}
	return err
}

func (s *Session) storeQueue(ctx context.Context, turn *reboot.Turn, observed state.Cluster) error {
	if !turn.Changed {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, observeTimeout)
	defer cancel()
	for i := range turn.Next.Entries {
		turn.Next.Entries[i].Problem = s.secrets.Text(turn.Next.Entries[i].Problem)
	}
	errs := make([]error, len(turn.Keepers))
	var group sync.WaitGroup
	for i, addr := range turn.Keepers {
		group.Go(func() { _, errs[i] = ask(ctx, s, addr, agentapi.PutQueue, turn.Next, agentapi.Extras{}) })
	}
	group.Wait()
	if errs = slices.DeleteFunc(errs, func(err error) bool { return err == nil }); len(turn.Keepers)-len(errs) < turn.Majority {
		return fmt.Errorf("the queue cannot be stored on a majority of the control plane: %w", errors.Join(errs...))
	}
	if len(turn.Ended) > 0 {
		s.record(ctx, observed, turn.Ended...)
	}
	return nil
}
