package engine

import (
	"context"
	"errors"
	"fmt"

	"github.com/slipway-k8s/slipway/internal/engine/loop"
	"github.com/slipway-k8s/slipway/internal/kube"
	"github.com/slipway-k8s/slipway/internal/plan"
	"github.com/slipway-k8s/slipway/internal/release"
	"github.com/slipway-k8s/slipway/internal/state"
	"github.com/slipway-k8s/slipway/internal/wire"
)

// act carries out one action. A test sees to it that none is missing here.
func (t *task) act(ctx context.Context, action plan.Action) error {
	switch a := action.(type) {
	// On the step's host.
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

	// Through the API and etcd.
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
	case plan.ClearNoSpace:
		return t.clearNoSpace(ctx, a)

	// Reboots and repairs.
	case plan.CheckPods:
		return t.checkPods(ctx, a)
	case plan.Evict:
		return t.evict(ctx, a)
	case plan.Quiesce:
		return tell(ctx, t, wire.Quiesce, a.Pods)
	case plan.Reboot:
		return tell(ctx, t, wire.Reboot, a.BootID)
	case plan.RunCommand:
		return runForNode(ctx, t.session.cluster, a)

	// Rotations.
	case plan.AdvanceKeys:
		return t.changeKeys(ctx, wire.AdvanceKeys, a.Next)
	case plan.AwaitPodFiles:
		return t.awaitPodFiles(ctx, a)
	case plan.SettleDependents:
		return t.settleDependents(ctx, a)
	case plan.RewriteSecrets:
		return t.rewriteSecrets(ctx, a)
	case plan.ForgetClientCAs:
		return t.persist(ctx, func(ctx context.Context, c *kube.Client) error { return c.ForgetClientCAs(ctx) })

	// Backups and restores.
	case plan.StageRestore:
		return t.stageRestore(ctx, a)
	case plan.SetAside:
		return tell(ctx, t, wire.SetAside, a.DropRecords)
	case plan.PlaceRestored:
		return tell(ctx, t, wire.PlaceRestored, a.Source)
	case plan.StopUnit:
		return tell(ctx, t, wire.StopUnit, wire.StopRequest(a))
	case plan.AwaitHeartbeats:
		return t.awaitHeartbeats(ctx, a)
	case plan.ReplaceProxies:
		return t.persist(ctx, func(ctx context.Context, c *kube.Client) error { return replaceProxies(ctx, c, a) })
	case plan.Archive:
		return t.archive(ctx, a)
	case plan.Retain:
		return t.retain(ctx, a)
	default:
		return fmt.Errorf("the engine cannot do %T", action)
	}
}

// await waits for the condition that ends the step.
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
		if err := t.awaitLeader(ctx, release.ControllerManager); !errors.As(err, new(loop.Rejection)) {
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
