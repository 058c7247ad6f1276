package engine

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"time"

	"github.com/slipway-k8s/slipway/internal/event"
	"github.com/slipway-k8s/slipway/internal/kube"
	"github.com/slipway-k8s/slipway/internal/plan"
	"github.com/slipway-k8s/slipway/internal/release"
	"github.com/slipway-k8s/slipway/internal/state"
	"github.com/slipway-k8s/slipway/internal/wire"
)

// task is a step under way, with all that it needs from the loop.
type task struct {
	id     int
	step   plan.Step
	cancel context.CancelCauseFunc
	// paused says that it was cancelled for a reconnection. Only the loop touches it.
	paused  bool
	session *Session
	events  event.Sink
	blobs   Blobs
	source  *Source
	via     servers
	// addresses has each host's address by the name of its node.
	addresses map[string]netip.Addr
	// away are the nodes whose pods an add-on does not wait for.
	away []string
	// contents has the files that the step refers to, by digest.
	contents map[string][]byte
	// swapping says that the host has a swap whose end has not been heard of.
	swapping bool
	// failedIn is the first action that has failed.
	failedIn plan.Action
	// issued are the certificates that the step has stored outside a swap.
	issued []wire.Issued
	// sent of total bytes have been uploaded.
	sent, total int64
	watch       stopwatch
	took        time.Duration
}

func (r *run) newTask(id int, step plan.Step) *task {
	t := &task{id: id, step: step, session: r.session, events: r.Events, blobs: r.Blobs, source: r.Source, contents: map[string][]byte{}}
	if step.ChangesCluster() || step.OfQueue() {
		t.via, t.addresses = r.lookUp().via.lastResort(step.Host), r.lookUp().addresses
	}
	if step.OnAddon() {
		t.away = away(r.state)
	}
	for _, f := range step.Files() {
		t.contents[f.Digest] = r.Planner.Content(f.Digest)
	}
	for _, artifact := range step.Uploads() {
		t.total += artifact.Blob.Size
	}
	return t
}

func (t *task) emit(e event.Event) {
	e.Time, e.Step, e.Node, e.Component = time.Now(), t.id, t.step.Node, t.step.Component
	t.events(e)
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
			t.watch.turnTo(event.PartStart)
		}
		return t.await(ctx)
	}
	if t.swapping && len(t.step.Undo) > 0 {
		// An uncordon, say, would let pods onto a node that is still changing.
		return fmt.Errorf("%w\nThe restart goes on by itself. Cleaning up is left to the next run", err)
	}
	ctx, cancel := t.slowdown().WithTimeout(context.WithoutCancel(ctx), undoTimeout)
	defer cancel()
	if undoErr := t.actAll(ctx, t.step.Undo); undoErr != nil {
		return fmt.Errorf("%w\nCleaning up is left to the next run: %w", err, undoErr)
	}
	return err
}

func (t *task) actAll(ctx context.Context, actions []plan.Action) error {
	for _, action := range actions {
		t.watch.turnTo(partOf(action))
		if err := t.act(ctx, action); err != nil {
			if t.failedIn == nil {
				t.failedIn = action
			}
			return err
		}
	}
	return nil
}

func (t *task) await(ctx context.Context) error {
	switch until := t.step.Until.(type) {
	case nil:
		return nil
	case plan.Healthy:
		return t.awaitHealthy(ctx, until)
	case plan.Answering:
		return t.awaitAnswers(ctx)
	case plan.Settled:
		// Its result is not this run's. What it left is observed, and planned for.
		_, err := ask(ctx, t.session, t.step.Host, wire.FinishSwap, wire.None{}, wire.Extras{Progress: t.waiting})
		return err
	case plan.Unlisted:
		return t.awaitUnlisted(ctx, until)
	case plan.Presents:
		return t.awaitPresented(ctx, until)
	case plan.Leading:
		// The first holder may have failed with settings that have been corrected since.
		if err := t.awaitLeader(ctx, release.ControllerManager); !errors.As(err, new(swapFailure)) {
			return err
		}
		return t.awaitLeader(ctx, release.ControllerManager)
	case plan.AddonReady:
		return t.awaitAddon(ctx, until)
	case plan.Ready:
		return t.awaitReady(ctx, until, nil)
	case plan.Carrying:
		return t.awaitPaths(ctx, until.Paths)
	default:
		return fmt.Errorf("the engine cannot wait for %T", until)
	}
}

func (t *task) act(ctx context.Context, action plan.Action) error {
	switch a := action.(type) {
	case plan.MakeKeys:
		return t.changeKeys(ctx, wire.MakeKeys, a.Set)
	case plan.Enrol:
		return t.enrol(ctx, a)
	case plan.SetIdentity:
		return tell(ctx, t, wire.SetIdentity, a.Identity)
	case plan.StoreApplied:
		return tell(ctx, t, wire.PutApplied, a.Applied)
	case plan.PutBinary:
		return t.deliver(ctx, a.Artifact, a.Path)
	case plan.PutImage:
		return t.deliver(ctx, a.Artifact, "")
	case plan.KeepHelper:
		return tell(ctx, t, wire.KeepHelper, a.Path)
	case plan.SetKernel:
		return tell(ctx, t, wire.SetKernel, wire.Kernel(a))
	case plan.MakeDirs:
		return tell(ctx, t, wire.PutFiles, wire.FilesRequest{Dirs: a.Dirs, Labels: a.Labels})
	case plan.PutFiles:
		return tell(ctx, t, wire.PutFiles, wire.FilesRequest{Files: t.files(a.Files)})
	case plan.RemoveFiles:
		return tell(ctx, t, wire.RemoveFiles, a.Paths)
	case plan.Issue:
		return t.issue(ctx, a)
	case plan.Declare:
		return tell(ctx, t, wire.Declare, a.Runner)
	case plan.Launch:
		return tell(ctx, t, wire.Launch, a.Process)
	case plan.StoreRoster:
		return tell(ctx, t, wire.PutRoster, a.Roster)
	case plan.StoreCourse:
		return tell(ctx, t, wire.PutCourse, a.Course)
	case plan.StoreQueue:
		return tell(ctx, t, wire.PutQueue, a.Queue)
	case plan.RepairRecords:
		return tell(ctx, t, wire.RepairRecords, wire.None{})
	case plan.RebuildLedger:
		return tell(ctx, t, wire.RebuildLedger, a.Request)
	case plan.TakeSnapshot:
		return tell(ctx, t, wire.TakeSnapshot, state.Snapshot(a))
	case plan.Prune:
		return tell(ctx, t, wire.Prune, wire.PruneRequest(a))
	case plan.RequestRestart:
		return tell(ctx, t, wire.RequestRestart, wire.RestartRequest(a))
	case plan.Swap:
		return t.swap(ctx, a)
	case plan.RemovePods:
		return tell(ctx, t, wire.RemovePods, a.Pods)
	case plan.Retire:
		return tell(ctx, t, wire.Retire, a.Process)
	case plan.PullImage:
		return tell(ctx, t, wire.PullImage, a.Ref)
	case plan.ResetEtcd:
		return tell(ctx, t, wire.ResetEtcd, wire.None{})
	case plan.Demote:
		return tell(ctx, t, wire.Demote, a.Identity)
	case plan.Claim:
		return tell(ctx, t, wire.Claim, wire.ClaimRequest(a))
	case plan.LetGo:
		return tell(ctx, t, wire.Release, wire.ReleaseRequest(a))
	case plan.Clean:
		return t.clean(ctx)
	default:
		return t.actOnCluster(ctx, action)
	}
}

func (t *task) actOnCluster(ctx context.Context, action plan.Action) error {
	switch a := action.(type) {
	case plan.RunGate:
		return runGate(ctx, t.session.cluster, a)
	case plan.ApplyObjects:
		return t.applyObjects(ctx, a)
	case plan.DeleteRecords:
		return t.persist(ctx, func(ctx context.Context, c *kube.Client) error { return c.DeleteSystemConfigMaps(ctx, a.Names) })
	case plan.ApplyAddon:
		return t.applyAddon(ctx, a)
	case plan.FillProxyChains:
		return t.fillProxyChains(ctx, a)
	case plan.MarkNode:
		return t.markNode(ctx, a)
	case plan.DrainNode:
		return t.drain(ctx, a)
	case plan.Uncordon:
		return t.persist(ctx, func(ctx context.Context, c *kube.Client) error { return c.Uncordon(ctx, a.Node) })
	case plan.DeleteNode:
		return t.persist(ctx, func(ctx context.Context, c *kube.Client) error { return c.DeleteNode(ctx, a.Node) })
	case plan.ReleaseLease:
		return t.persist(ctx, func(ctx context.Context, c *kube.Client) error { return c.ReleaseLease(ctx, a.Lease, a.Holder) })
	case plan.AwaitLeader:
		return t.awaitLeader(ctx, a.Lease)
	case plan.HandOver:
		return t.handOver(ctx, a)
	case plan.AwaitStorage:
		return t.awaitStorage(ctx, a)
	case plan.Compact:
		return t.compact(ctx)
	case plan.Defragment:
		return t.defragment(ctx)
	case plan.AddLearner:
		return t.addLearner(ctx, a)
	case plan.Promote:
		return t.promote(ctx, a)
	case plan.MoveMember:
		return t.moveMember(ctx, a)
	case plan.RemoveMember:
		return t.removeMember(ctx, a)
	default:
		return t.actOnQueue(ctx, action)
	}
}
