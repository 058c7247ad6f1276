package sim

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/slipway-k8s/slipway/internal/component"
	"github.com/slipway-k8s/slipway/internal/engine/loop"
	"github.com/slipway-k8s/slipway/internal/model/agentapi"
	"github.com/slipway-k8s/slipway/internal/model/state"
	"github.com/slipway-k8s/slipway/internal/plan/action"
)

var (
	// errNotYet is a wait. It times out once nothing else in the world can move.
	errNotYet = errors.New("timed out")
	// errHalfway is an action that has done one part, and has another.
	errHalfway      = errors.New("halfway")
	errNoConnection = fmt.Errorf("no connection: %w", agentapi.ErrConnectionLost)
)

// act does what the engine and the agent do for an action. A test sees to it that none is missing here.
func (r *run) act(t *task, act action.Action) error {
	if err := r.reach(t, act); err != nil {
		return err
	}
	m := t.host
	switch a := act.(type) {
	// Keys and records.
	case action.MakeKeys:
		r.makeKeys(m, a)
	case action.AdvanceKeys:
		return r.advanceKeys(m, a)
	case action.Enrol:
		return r.enrol(m, a)
	case action.Issue:
		return r.issue(m, a)
	case action.Demote:
		m.demote(a.Identity)
	case action.SetIdentity:
		m.disk.Identity = &a.Identity
	case action.StoreApplied:
		m.disk.Applied = &a.Applied
		m.rewrote(appliedRecord)
	case action.StoreMembership:
		m.disk.Membership = &a.Membership
		m.rewrote(membershipRecord)
	case action.StoreUpgrade:
		m.disk.Upgrade = &a.Upgrade
		m.rewrote(upgradeRecord)
	case action.StoreQueue:
		m.storeQueue(a.Queue)
	case action.RepairRecords:
		m.disk.Damaged = nil
	case action.RebuildInventory:
		return m.rebuildInventory(a.Request)

	// Artifacts and files.
	case action.PutBinary:
		m.disk.Binaries[a.Path] = a.Artifact.Size
	case action.KeepAgent:
		m.disk.Binaries[a.Path] = 1 << 20
	case action.PutUpkeep:
		m.disk.Binaries[a.Path] = 1 << 20
	case action.PutImage:
		return m.putImage(a.Artifact)
	case action.PullImage:
		return r.pullImage(m, a.Ref)
	case action.Prune:
		m.prune(a)
	case action.SetKernel:
		maps.Copy(m.disk.Sysctls, a.Sysctls)
	case action.MakeDirs:
		m.makeDirs(a.Dirs)
	case action.PutFiles:
		for _, ref := range a.Files {
			m.files[ref.Path] = r.content(ref)
		}
	case action.RemoveFiles:
		m.removeFiles(a.Paths)

	// Processes.
	case action.Declare:
		m.declare(a.Runner).outdated = r.inspect(m, a.Runner.Name).Running
	case action.Launch:
		return r.launch(t, a.Process)
	case action.RequestRestart:
		return m.requestRestart(a)
	case action.Restart:
		return r.transact(t, a)
	case action.StopUnit:
		return m.stopUnit(a.Process)
	case action.RemovePods:
		m.retire(a.Pods...)
	case action.Retire:
		m.retire(a.Process)
	case action.Clean:
		r.clean(m)
	case action.Claim:
		return m.claim(a)
	case action.LetGo:
		return m.letGo(a)

	// etcd.
	case action.HandOver:
		return r.handOver(t, a)
	case action.AddLearner:
		return r.addLearner(a)
	case action.Promote:
		return r.promote(t, a)
	case action.MoveMember:
		return r.etcd.move(a.Member)
	case action.RemoveMember:
		return r.removeMember(t, a)
	case action.ResetEtcd:
		return r.resetEtcd(m)
	case action.TakeSnapshot:
		return r.takeSnapshot(m, a.Name)
	case action.Compact:
		r.etcd.history = 0
	case action.Defragment:
		return r.defragment(m)
	case action.ClearNoSpace:
		return r.etcd.clearAlarm(a)

	// The API.
	case action.ApplyObjects:
		return r.api.applyAll(a.Objects)
	case action.UpgradeProxy:
		return r.upgradeProxy(a)
	case action.SetNodeMetadata:
		return r.api.setMetadata(a)
	case action.Alert:
		r.api.alert(a)
	case action.DrainNode:
		return r.drain(a.Node)
	case action.Uncordon:
		r.api.uncordon(a.Node)
	case action.DeleteNode:
		r.checkTarget(a.Node, "its Node is deleted")
		delete(r.api.nodes, a.Node)
	case action.ReleaseLease:
		r.api.releaseLease(a)
	case action.AwaitLeader:
		return r.api.awaitLeader(a.Lease)
	case action.ApplyAddon:
		return r.applyAddon(a)
	case action.DeleteObjects:
		r.api.deleteObjects(a)
	case action.DeleteRecords:
		r.api.deleteRecords(a.Names)
	case action.AwaitPodFiles:
		return r.awaitPodFiles(a)
	case action.RewriteSecrets:
		return r.rewriteSecrets(a)

	// Reboots and repairs.
	case action.CheckPods:
		return r.mayFail(8, "a Job is running there")
	case action.Evict:
		return r.evict(a)
	case action.Quiesce:
		m.quiesce(a.Pods)
	case action.Reboot:
		if m.bootID() == a.BootID {
			r.reboot(t)
		}
	case action.RunCommand:
		return r.runCommand(t, a)
	case action.RunGate:
		return r.mayFail(16, "the gate did not pass")

	// Backups and restores.
	case action.Archive:
		return r.archive(m, a)
	case action.Retain:
		r.backups = r.backups[max(0, len(r.backups)-a.Keep):]
	case action.StageRestore:
		return r.stageRestore(m, a)
	case action.SetAside:
		return r.setAside(m, a.DropRecords)
	case action.PlaceRestored:
		return r.placeRestored(m, a.Source)
	case action.AwaitHeartbeats:
		return r.awaitHeartbeats(a)

	// The model has no storage versions, firewall rules, client CA lists or pods of its own, so these only need their way.
	case action.AwaitStorage, action.FillProxyChains, action.ForgetClientCAs, action.SettleDependents, action.ReplaceProxies:
	default:
		r.breach(ErrModel, "the action %T", act)
	}
	return nil
}

// mayFail fails now and then in a command that has trouble.
func (r *run) mayFail(odds int, why string) error {
	if r.trouble && r.oneIn(odds) {
		return errors.New(why)
	}
	return nil
}

func (r *run) launch(t *task, name string) error {
	p := t.host.processes[name]
	if p == nil {
		return errors.New(name + " is not installed")
	}
	if !p.runner.Pod || p.outdated {
		t.host.stop(name)
		r.settle()
		r.checkServing(t.licence)
		p.enabled = !p.runner.Pod
	}
	return nil
}

func (r *run) transact(t *task, a action.Restart) error {
	if !t.restarting {
		if first := a.Targets[0]; a.Patience > 0 && r.awaitHealthy(t.host, first.Runner.Name, first.Goal) == nil {
			return nil
		}
		if err := r.beginRestart(t, a); err != nil {
			return err
		}
		t.restarting = true
		return errHalfway
	}
	if err := t.host.finishRestart(); err != nil || !t.host.restartFailed {
		return err
	}
	return loop.Rejection("the restart failed")
}

func (m *machine) finishRestart() error {
	switch {
	case m.transaction == nil:
		return nil
	case m.transaction.started:
		return errNotYet
	}
	m.transaction.started = true
	return errHalfway
}

func (r *run) content(ref action.FileRef) *content {
	if ref.Link != "" {
		return &content{File: ref.File}
	}
	if c := r.contents[ref.Digest]; c != nil && c.File == ref.File {
		return c
	}
	var data []byte
	if r.turn != nil {
		data = r.turn.Content(ref.Digest)
	} else {
		data = r.planner.Content(ref.Digest)
	}
	if state.Digest(data) != ref.Digest {
		r.breach(ErrTruth, "the planner does not have the content of %s", ref.Path)
	}
	r.contents[ref.Digest] = newContent(ref.File, string(data))
	return r.contents[ref.Digest]
}

// await returns nil once the condition that ends a step holds.
func (r *run) await(t *task) error {
	holds := true
	switch until := t.step.Until.(type) {
	case nil:
	case action.Presents: // A process of the model reads a renewed certificate at once.
	case action.Leading:
		if !r.through(component.APIServer) {
			return errNotYet
		}
		return r.api.awaitLeader(component.ControllerManager)
	case action.AddonReady:
		holds = r.through(component.APIServer) && r.api.addons[until.Name].ready()
	case action.Carrying:
		return r.awaitPaths(until)
	case action.Healthy:
		if !r.connected[t.host] {
			return errNoConnection
		}
		return r.awaitHealthy(t.host, until.Process, until.Goal)
	case action.Settled:
		if !r.connected[t.host] {
			return errNoConnection
		}
		return t.host.finishRestart()
	case action.Answering:
		holds = r.through(component.APIServer)
	case action.Unlisted:
		r.at(until.Address).lingers = false // Its lease runs out during the wait.
		holds = r.through(component.APIServer) && !slices.Contains(r.observeAPI().Endpoints, until.Address)
	case action.Ready:
		missing, _ := until.Lacks(r.observeAPI())
		holds = r.through(component.APIServer) && missing == ""
	default:
		r.breach(ErrModel, "the condition %T", until)
	}
	if !holds {
		return errNotYet
	}
	return nil
}

func (w *world) awaitHealthy(m *machine, name string, goal state.Goal) error {
	if definition := m.files[definitions[name]]; !m.runs(name) && definition != nil && definition.poisonous {
		return errors.New(name + " keeps exiting")
	}
	if w.inspect(m, name).Lacks(goal) != "" {
		return errNotYet
	}
	return nil
}
