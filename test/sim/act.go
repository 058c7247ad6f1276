package sim

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/slipway-k8s/slipway/internal/component"
	"github.com/slipway-k8s/slipway/internal/engine/loop"
	"github.com/slipway-k8s/slipway/internal/model/agentapi"
	"github.com/slipway-k8s/slipway/internal/model/layout"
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

// act does what the engine and the agent do for an action.
func (r *run) act(t *task, act action.Action) error {
	switch act.(type) {
	case action.RunGate:
		if r.trouble && r.oneIn(16) {
			return errors.New("the gate did not pass")
		}
		return nil
	case action.AwaitStorage, action.FillProxyChains:
		return nil
	case action.HandOver, action.AddLearner, action.Promote, action.MoveMember, action.RemoveMember, action.Compact, action.Defragment:
		return r.actOnEtcd(t, act)
	case action.ApplyObjects, action.SetNodeMetadata, action.DrainNode, action.Uncordon, action.DeleteNode, action.ReleaseLease, action.AwaitLeader:
		return r.actOnAPI(act)
	case action.AwaitPodFiles, action.SettleDependents, action.RewriteSecrets, action.ForgetClientCAs:
		return r.actOnKeys(act)
	}
	if !r.connected[t.host] {
		return errNoConnection
	}
	disk := t.host.disk
	switch a := act.(type) {
	case action.MakeKeys:
		r.makeKeys(t.host, a)
	case action.AdvanceKeys:
		return r.advanceKeys(t.host, a)
	case action.Enrol:
		return r.enrol(t.host, a)
	case action.SetIdentity:
		disk.Identity = &a.Identity
	case action.StoreApplied:
		disk.Applied = &a.Applied
	case action.StoreMembership:
		disk.Membership = &a.Membership
	case action.StoreUpgrade:
		disk.Upgrade = &a.Upgrade
	case action.TakeSnapshot:
		if !r.healthy(t.host, component.Etcd) {
			return errors.New("etcd does not serve")
		}
		disk.Snapshots[a.Name] = r.now
	case action.Prune:
		t.host.prune(a)
	case action.PutBinary:
		disk.Binaries[a.Path] = a.Artifact.Size
	case action.KeepAgent:
		disk.Binaries[a.Path] = 1 << 20
	case action.PutImage:
		if !t.host.runs(component.Containerd) {
			return errors.New("containerd does not answer")
		}
		disk.Images[a.Artifact.Ref()], disk.Imported[a.Artifact.Ref()] = a.Artifact.Digest, true
	case action.SetKernel:
		maps.Copy(disk.Sysctls, a.Sysctls)
	case action.MakeDirs:
		t.host.makeDirs(a.Dirs)
	case action.Issue:
		return r.certify(t.host, disk.Credentials, a.Certificates, a.Signer, a.Lifetime)
	case action.Demote:
		disk.Keys = map[string]string{layout.CACert: disk.Keys[layout.CACert]}
		maps.DeleteFunc(disk.Credentials, func(path string, _ state.Credential) bool { return strings.HasPrefix(path, layout.Kubernetes+"/") })
		disk.Identity, disk.Applied, disk.Membership, disk.Upgrade = &a.Identity, nil, nil, nil
		clear(disk.Snapshots)
	default:
		return r.actOnProcesses(t, act)
	}
	return nil
}

func (r *run) actOnProcesses(t *task, act action.Action) error {
	m := t.host
	switch a := act.(type) {
	case action.PutFiles:
		for _, ref := range a.Files {
			m.files[ref.Path] = r.content(ref)
		}
	case action.RemoveFiles:
		for _, path := range a.Paths {
			delete(m.files, path)
		}
	case action.Declare:
		m.declare(a.Runner).outdated = r.inspect(m, a.Runner.Name).Running
	case action.Launch:
		p := m.processes[a.Process]
		if p == nil {
			return errors.New(a.Process + " is not installed")
		}
		if !p.runner.Pod || p.outdated {
			m.stop(a.Process)
			r.settle()
			r.checkServing(t.licence)
			p.enabled = !p.runner.Pod
		}
	case action.RequestRestart:
		if m.processes[a.Process] == nil {
			return errors.New(a.Process + " is not installed")
		}
		m.processes[a.Process].request = a.Request
	case action.Restart:
		return r.transact(t, a)
	case action.RemovePods:
		for _, name := range a.Pods {
			if m.processes[name] != nil {
				delete(m.processes, name)
				delete(m.files, definitions[name])
			}
		}
	case action.ResetEtcd:
		if m.data != nil && (m.runs(component.Etcd) || m.files[definitions[component.Etcd]] != nil) {
			return errors.New("etcd's data stays, since etcd may be running")
		}
		r.checkDataMayGo(m)
		m.data = nil
	case action.Clean:
		r.checkTarget(m.name, "it is cleaned")
		r.checkDataMayGo(m)
		m.wipe()
	default:
		r.breach(ErrModel, "the action %T", act)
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
	data := r.planner.Content(ref.Digest)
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
	case nil, action.Presents:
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
