package engine

import (
	"context"
	"errors"
	"net/netip"
	"slices"

	"github.com/slipway-k8s/slipway/internal/engine/loop"
	"github.com/slipway-k8s/slipway/internal/model/agentapi"
	"github.com/slipway-k8s/slipway/internal/model/event"
	"github.com/slipway-k8s/slipway/internal/model/state"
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

// Execute carries out a turn of the queue. It needs the lock.
func (s *Session) Execute(ctx context.Context, turn *reboot.Turn, observed state.Cluster, job QueueJob) error {
	w := s.newWorld(Job{Events: job.Events}, turn.Content)
	w.earlierSteps = s.queueSteps
	s.queueSteps += len(turn.Steps)
	return loop.RunTurn(ctx, w, loop.Turn{Turn: turn, Known: observed, Redact: s.secrets.Text})
}

func (w *world) StoreQueue(ctx context.Context, hosts []netip.Addr, queue state.Queue) []error {
	ctx, cancel := context.WithTimeout(ctx, observeTimeout)
	defer cancel()
	return failures(gather(slices.Values(hosts), func(addr netip.Addr) error {
		_, err := ask(ctx, w.session, addr, agentapi.PutQueue, queue)
		return err
	}))
}

func (w *world) Record(ctx context.Context, known state.Cluster, entries []state.Run) {
	w.session.record(ctx, known, entries...)
}

// focusOnAbsent adds the hosts that have no connection to those that are looked at.
func (s *Session) focusOnAbsent() {
	for addr, c := range s.hosts {
		if !s.connected(addr) && !s.looksAt(c) {
			s.focus = append(s.focus, addr)
		}
	}
}
