package engine

import (
	"cmp"
	"context"
	"errors"
	"io"
	"maps"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/slipway-k8s/slipway/internal/engine/loop"
	"github.com/slipway-k8s/slipway/internal/model/agentapi"
	"github.com/slipway-k8s/slipway/internal/model/event"
	"github.com/slipway-k8s/slipway/internal/model/release"
	"github.com/slipway-k8s/slipway/internal/model/state"
	"github.com/slipway-k8s/slipway/internal/plan"
	"github.com/slipway-k8s/slipway/internal/plan/op/reboot"
	"github.com/slipway-k8s/slipway/internal/plan/planner"
)

// Blobs says how an artifact gets to a host.
type Blobs interface {
	// Origin returns where the host can pull it, or nil if it is to be sent.
	Origin(context.Context, release.Artifact) (*agentapi.Origin, error)
	// Blob returns the bytes that travel, which may be packed otherwise than the artifact says.
	// Unless has is nil, an image comes without the layers that it returns.
	Blob(ctx context.Context, a release.Artifact, has func(layers []string) ([]string, error)) (io.ReadCloser, release.Blob, error)
	// Upkeep returns slipway-upkeep for an architecture, which comes with Slipway and in no bundle.
	Upkeep(arch string) (release.Artifact, io.Reader, error)
}

// Job is an approved plan to carry out.
type Job struct {
	Planner  *planner.Planner
	Approval plan.Approval
	Blobs    Blobs
	Events   event.Sink
	// Source is nil except in a restore.
	Source *Source
	// Entry goes into the history, with its nodes and result filled in. Without an ID nothing does.
	Entry state.Run

	// backup is nil except in a backup.
	backup *backupRun
}

// entries are what the job adds to the history: its own entry, and those that a restore brings back.
func (j Job) entries(own state.Run) []state.Run {
	if j.Source == nil {
		return []state.Run{own}
	}
	return append(slices.Clone(j.Source.History), own)
}

// Run plans and acts until the cluster matches the goal, and returns the last
// decision. It needs the lock. observed is the state that was approved.
func (s *Session) Run(ctx context.Context, observed state.Cluster, job Job) (plan.Decision, error) {
	w := s.newWorld(job, job.Planner.Content)
	w.reads, w.resumes = job.Planner.Reads(), true
	if job.Entry.ID != "" {
		job.Entry.Result = state.Unfinished
		w.history = s.record(ctx, observed, job.entries(job.Entry)...)
	}
	result, err := loop.Run(ctx, w, observed, loop.Job{Planner: job.Planner, Approval: job.Approval, Redact: s.secrets.Text})
	w.conclude(ctx, result, cmp.Or(err, plan.SkippedHosts(result.Decision.Notes)))
	return result.Decision, err
}

// conclude records on the hosts how the run ended. It ignores errors, since they must not change the run's result.
func (w *world) conclude(ctx context.Context, result loop.Result, err error) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 10*time.Second)
	defer cancel()
	for _, step := range result.Halt {
		_ = w.newTask(0, step, &surroundings{known: result.Known}).run(ctx)
	}
	entry := w.Entry
	if entry.ID == "" {
		return
	}
	entry.Result, entry.Seconds = state.Succeeded, time.Since(entry.Time).Round(100*time.Millisecond).Seconds()
	entry.Nodes, entry.Steps = slices.Sorted(maps.Keys(w.changed)), w.timed
	if err != nil {
		entry.Result = state.Failed
		entry.Error, _, _ = strings.Cut(err.Error(), "\n")
	}
	w.session.record(ctx, result.Known, w.entries(entry)...)
}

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
