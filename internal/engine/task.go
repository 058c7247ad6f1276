package engine

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"time"

	"github.com/slipway-k8s/slipway/internal/model/agentapi"
	"github.com/slipway-k8s/slipway/internal/model/event"
	"github.com/slipway-k8s/slipway/internal/model/state"
	"github.com/slipway-k8s/slipway/internal/plan"
	"github.com/slipway-k8s/slipway/internal/plan/action"
)

// task is a step under way, with all that it needs from the loop.
type task struct {
	id      int
	step    plan.Step
	cancel  context.CancelCauseFunc
	session *Session
	// world is for what its job has given it, which does not change.
	world *world
	via   servers
	// addresses has each host's address by the name of its node.
	addresses map[string]netip.Addr
	// away are the nodes whose pods an add-on does not wait for.
	away []string
	// contents has the files that the step refers to, by digest.
	contents map[string][]byte
	// restarting says that the host has begun a restart, and has not reported its end.
	restarting bool
	// failedIn is the first action that has failed.
	failedIn action.Action
	// issued are the certificates that the step has stored outside a restart.
	issued []agentapi.Issued
	// packed is a parcel that the host has got, and has yet to unpack.
	packed *agentapi.KeptRequest
	// reserve is nil until evictsBelow has worked it out.
	reserve *state.Reserve
	// sent of total bytes have been uploaded.
	sent, total int64
	watch       stopwatch
	took        time.Duration
}

func (w *world) newTask(id int, step plan.Step, around *surroundings) *task {
	t := &task{id: id, step: step, session: w.session, world: w, contents: map[string][]byte{}}
	if step.ChangesCluster() || step.OfQueue() {
		around.lookUp(w.session)
		t.via, t.addresses = around.via.lastResort(step.Host), around.addresses
	}
	if step.OnAddon() {
		t.away = away(around.known)
	}
	for _, f := range step.Files() {
		t.contents[f.Digest] = w.content(f.Digest)
	}
	for _, artifact := range step.Uploads() {
		t.total += artifact.Blob.Size
	}
	return t
}

func (t *task) emit(e event.Event) {
	e.Time, e.Step, e.Node, e.Component = time.Now(), t.id, t.step.Node, t.step.Component()
	t.world.Events(e)
}

func (t *task) waiting(message string) { t.emit(event.Event{Kind: event.Waiting, Message: message}) }

// report does the work between the events that frame a step.
func (t *task) report(work func() error) error {
	began := time.Now()
	t.emit(event.Event{Kind: event.Started, Message: t.step.Reason})
	err := work()
	t.took = time.Since(began)
	end := event.Event{Kind: event.Done, Message: t.step.Reason, Seconds: t.took.Seconds(), Parts: t.watch.stop()}
	if err != nil {
		end.Kind, end.Message = event.Failed, err.Error()
	}
	t.emit(end)
	return err
}

// undoTimeout bounds the cleaning up after a step that failed or was interrupted.
const undoTimeout = 90 * time.Second

func (t *task) run(ctx context.Context) error {
	err := t.actAll(ctx, t.step.Actions)
	if err == nil {
		if t.step.Until != nil {
			t.watch.switchTo(event.PartStart)
		}
		return t.await(ctx)
	}
	if t.restarting && len(t.step.Undo) > 0 {
		// An uncordon, say, would let pods onto a node that is still changing.
		return fmt.Errorf("%w\nThe restart goes on by itself. Cleaning up is left to the next run", err)
	}
	if errors.Is(err, errUnproven) {
		return err
	}
	ctx, cancel := t.slowdown().WithTimeout(context.WithoutCancel(ctx), undoTimeout)
	defer cancel()
	if undoErr := t.actAll(ctx, t.step.Undo); undoErr != nil {
		return fmt.Errorf("%w\nCleaning up is left to the next run: %w", err, undoErr)
	}
	return err
}

func (t *task) actAll(ctx context.Context, actions []action.Action) error {
	for i, action := range actions {
		t.watch.switchTo(partOf(action))
		err := t.act(ctx, action)
		if uploadFollows := i+1 < len(actions) && isUpload(actions[i+1]); err == nil && !uploadFollows {
			err = t.unpack(ctx)
		}
		if err != nil {
			if t.packed = nil; t.failedIn == nil {
				t.failedIn = action
			}
			return err
		}
	}
	return nil
}
