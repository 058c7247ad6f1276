package engine

import (
	"context"
	"errors"
	"fmt"

	"github.com/slipway-k8s/slipway/internal/client/kube"
	"github.com/slipway-k8s/slipway/internal/engine/loop"
	"github.com/slipway-k8s/slipway/internal/model/agentapi"
	"github.com/slipway-k8s/slipway/internal/model/release"
	"github.com/slipway-k8s/slipway/internal/model/state"
	"github.com/slipway-k8s/slipway/internal/plan/action"
)

// act carries out one action. A test sees to it that none is missing here.
func (t *task) act(ctx context.Context, act action.Action) error {
	switch a := act.(type) {
	// On the step's host.
	case action.MakeKeys:
		return t.changeKeys(ctx, agentapi.MakeKeys, a.Set)
	case action.Enrol:
		return t.enrol(ctx, a)
	case action.SetIdentity:
		return tell(ctx, t, agentapi.SetIdentity, a.Identity)
	case action.StoreApplied:
		return tell(ctx, t, agentapi.PutApplied, a.Applied)
	case action.PutBinary:
		return t.deliver(ctx, a.Artifact, a.Path)
	case action.PutImage:
		return t.deliver(ctx, a.Artifact, "")
	case action.KeepAgent:
		return tell(ctx, t, agentapi.KeepAgent, a.Path)
	case action.PutUpkeep:
		return t.putUpkeep(ctx, a)
	case action.SetKernel:
		return tell(ctx, t, agentapi.SetKernel, agentapi.Kernel(a))
	case action.MakeDirs:
		return tell(ctx, t, agentapi.PutFiles, agentapi.FilesRequest{Dirs: a.Dirs, Labels: a.Labels})
	case action.PutFiles:
		return tell(ctx, t, agentapi.PutFiles, agentapi.FilesRequest{Files: t.files(a.Files)})
	case action.RemoveFiles:
		return tell(ctx, t, agentapi.RemoveFiles, a.Paths)
	case action.Issue:
		return t.issue(ctx, a)
	case action.Declare:
		return tell(ctx, t, agentapi.Declare, a.Runner)
	case action.Launch:
		return tell(ctx, t, agentapi.Launch, a.Process)
	case action.StoreMembership:
		return tell(ctx, t, agentapi.PutMembership, a.Membership)
	case action.StoreUpgrade:
		return tell(ctx, t, agentapi.PutUpgrade, a.Upgrade)
	case action.StoreQueue:
		return tell(ctx, t, agentapi.PutQueue, a.Queue)
	case action.RepairRecords:
		return tell(ctx, t, agentapi.RepairRecords, agentapi.None{})
	case action.RebuildInventory:
		return tell(ctx, t, agentapi.RebuildInventory, a.Request)
	case action.TakeSnapshot:
		return tell(ctx, t, agentapi.TakeSnapshot, state.Snapshot(a))
	case action.Prune:
		return tell(ctx, t, agentapi.Prune, agentapi.PruneRequest(a))
	case action.RequestRestart:
		return tell(ctx, t, agentapi.RequestRestart, agentapi.RestartRequest(a))
	case action.Restart:
		return t.restart(ctx, a)
	case action.RemovePods:
		return tell(ctx, t, agentapi.RemovePods, a.Pods)
	case action.Retire:
		return tell(ctx, t, agentapi.Retire, a.Process)
	case action.PullImage:
		return tell(ctx, t, agentapi.PullImage, a.Ref)
	case action.ResetEtcd:
		return tell(ctx, t, agentapi.ResetEtcd, agentapi.None{})
	case action.Demote:
		return tell(ctx, t, agentapi.Demote, a.Identity)
	case action.Claim:
		return tell(ctx, t, agentapi.Claim, agentapi.ClaimRequest(a))
	case action.LetGo:
		return tell(ctx, t, agentapi.Release, agentapi.ReleaseRequest(a))
	case action.Clean:
		return t.clean(ctx)

	// Through the API and etcd.
	case action.RunGate:
		return runGate(ctx, t.session.cluster, a)
	case action.ApplyObjects:
		return t.applyObjects(ctx, a)
	case action.UpgradeProxy:
		return t.upgradeProxy(ctx, a)
	case action.DeleteObjects:
		return t.deleteObjects(ctx, a)
	case action.DeleteRecords:
		return t.persist(ctx, func(ctx context.Context, c *kube.Client) error { return c.DeleteSystemConfigMaps(ctx, a.Names) })
	case action.ApplyAddon:
		return t.applyAddon(ctx, a)
	case action.FillProxyChains:
		return t.fillProxyChains(ctx, a)
	case action.SetNodeMetadata:
		return t.markNode(ctx, a)
	case action.Alert:
		return t.session.withAPI(ctx, t.via, func(c *kube.Client) error { return c.Alert(ctx, a.Node, a.Kind, a.Alert) })
	case action.DrainNode:
		return t.drain(ctx, a)
	case action.Uncordon:
		return t.persist(ctx, func(ctx context.Context, c *kube.Client) error { return c.Uncordon(ctx, a.Node) })
	case action.DeleteNode:
		return t.persist(ctx, func(ctx context.Context, c *kube.Client) error { return c.DeleteNode(ctx, a.Node) })
	case action.ReleaseLease:
		return t.persist(ctx, func(ctx context.Context, c *kube.Client) error { return c.ReleaseLease(ctx, a.Lease, a.Holder) })
	case action.AwaitLeader:
		return t.awaitLeader(ctx, a.Lease)
	case action.HandOver:
		return t.handOver(ctx, a)
	case action.AwaitStorage:
		return t.awaitStorage(ctx, a)
	case action.Compact:
		return t.compact(ctx)
	case action.Defragment:
		return t.defragment(ctx)
	case action.AddLearner:
		return t.addLearner(ctx, a)
	case action.Promote:
		return t.promote(ctx, a)
	case action.MoveMember:
		return t.moveMember(ctx, a)
	case action.RemoveMember:
		return t.removeMember(ctx, a)
	case action.ClearNoSpace:
		return t.clearNoSpace(ctx, a)

	// Reboots and repairs.
	case action.CheckPods:
		return t.checkPods(ctx, a)
	case action.Evict:
		return t.evict(ctx, a)
	case action.Quiesce:
		return tell(ctx, t, agentapi.Quiesce, a.Pods)
	case action.Reboot:
		return tell(ctx, t, agentapi.Reboot, a.BootID)
	case action.RunCommand:
		return runForNode(ctx, t.session.cluster, a)

	// Rotations.
	case action.AdvanceKeys:
		return t.changeKeys(ctx, agentapi.AdvanceKeys, a.Next)
	case action.AwaitPodFiles:
		return t.awaitPodFiles(ctx, a)
	case action.SettleDependents:
		return t.settleDependents(ctx, a)
	case action.RewriteSecrets:
		return t.rewriteSecrets(ctx, a)
	case action.ForgetClientCAs:
		return t.persist(ctx, func(ctx context.Context, c *kube.Client) error { return c.ForgetClientCAs(ctx) })

	// Backups and restores.
	case action.StageRestore:
		return t.stageRestore(ctx, a)
	case action.SetAside:
		return tell(ctx, t, agentapi.SetAside, a.DropRecords)
	case action.PlaceRestored:
		return tell(ctx, t, agentapi.PlaceRestored, a.Source)
	case action.StopUnit:
		return tell(ctx, t, agentapi.StopUnit, agentapi.StopRequest(a))
	case action.AwaitHeartbeats:
		return t.awaitHeartbeats(ctx, a)
	case action.ReplaceProxies:
		return t.persist(ctx, func(ctx context.Context, c *kube.Client) error { return replaceProxies(ctx, c, a) })
	case action.Archive:
		return t.archive(ctx, a)
	case action.Retain:
		return t.retain(ctx, a)
	default:
		return fmt.Errorf("the engine cannot do %T", act)
	}
}

// await waits for the condition that ends the step.
func (t *task) await(ctx context.Context) error {
	switch until := t.step.Until.(type) {
	case nil:
		return nil
	case action.Healthy:
		return t.awaitHealthy(ctx, until)
	case action.Answering:
		return t.awaitAnswers(ctx)
	case action.Settled:
		// Its result is not this run's. What it left is observed, and planned for.
		_, err := askWith(ctx, t.session, t.step.Host, agentapi.FinishRestart, agentapi.None{}, agentapi.Extras{Progress: t.waiting})
		return err
	case action.Unlisted:
		return t.awaitUnlisted(ctx, until)
	case action.Presents:
		return t.awaitPresented(ctx, until)
	case action.Leading:
		// The first holder may have failed with settings that have been corrected since.
		if err := t.awaitLeader(ctx, release.ControllerManager); !errors.As(err, new(loop.Rejection)) {
			return err
		}
		return t.awaitLeader(ctx, release.ControllerManager)
	case action.AddonReady:
		return t.awaitAddon(ctx, until)
	case action.Ready:
		return t.awaitReady(ctx, until, nil)
	case action.Carrying:
		return t.awaitPaths(ctx, until.Paths)
	default:
		return fmt.Errorf("the engine cannot wait for %T", until)
	}
}
