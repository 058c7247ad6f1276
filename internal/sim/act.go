package sim

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/slipway-k8s/slipway/internal/component"
	"github.com/slipway-k8s/slipway/internal/engine/loop"
	"github.com/slipway-k8s/slipway/internal/layout"
	"github.com/slipway-k8s/slipway/internal/plan"
	"github.com/slipway-k8s/slipway/internal/state"
	"github.com/slipway-k8s/slipway/internal/wire"
)

var (
	// errNotYet is a wait. It times out once nothing else in the world can move.
	errNotYet = errors.New("timed out")
	// errHalfway is an action that has done one part, and has another.
	errHalfway      = errors.New("halfway")
	errNoConnection = fmt.Errorf("no connection: %w", wire.ErrConnectionLost)
)

// act does what the engine and the helper do for an action.
func (r *run) act(t *task, action plan.Action) error {
	switch action.(type) {
	case plan.RunGate:
		if r.trouble && r.oneIn(16) {
			return errors.New("the gate did not pass")
		}
		return nil
	case plan.AwaitStorage, plan.FillProxyChains:
		return nil
	case plan.HandOver, plan.AddLearner, plan.Promote, plan.MoveMember, plan.RemoveMember, plan.Compact, plan.Defragment:
		return r.actOnEtcd(t, action)
	case plan.ApplyObjects, plan.MarkNode, plan.DrainNode, plan.Uncordon, plan.DeleteNode, plan.ReleaseLease, plan.AwaitLeader:
		return r.actOnAPI(action)
	case plan.AwaitPodFiles, plan.SettleDependents, plan.RewriteSecrets, plan.ForgetClientCAs:
		return r.actOnKeys(action)
	}
	if !r.connected[t.host] {
		return errNoConnection
	}
	disk := t.host.disk
	switch a := action.(type) {
	case plan.MakeKeys:
		r.makeKeys(t.host, a)
	case plan.AdvanceKeys:
		return r.advanceKeys(t.host, a)
	case plan.Enrol:
		return r.enrol(t.host, a)
	case plan.SetIdentity:
		disk.Identity = &a.Identity
	case plan.StoreApplied:
		disk.Applied = &a.Applied
	case plan.StoreRoster:
		disk.Roster = &a.Roster
	case plan.StoreCourse:
		disk.Course = &a.Course
	case plan.TakeSnapshot:
		if !r.healthy(t.host, component.Etcd) {
			return errors.New("etcd does not serve")
		}
		disk.Snapshots[a.Name] = r.now
	case plan.Prune:
		t.host.prune(a)
	case plan.PutBinary:
		disk.Binaries[a.Path] = a.Artifact.Size
	case plan.KeepHelper:
		disk.Binaries[a.Path] = 1 << 20
	case plan.PutImage:
		if !t.host.runs(component.Containerd) {
			return errors.New("containerd does not answer")
		}
		disk.Images[a.Artifact.Ref()], disk.Imported[a.Artifact.Ref()] = a.Artifact.Digest, true
	case plan.SetKernel:
		maps.Copy(disk.Sysctls, a.Sysctls)
	case plan.MakeDirs:
		t.host.makeDirs(a.Dirs)
	case plan.Issue:
		return r.certify(t.host, disk.Credentials, a.Certificates, a.Signer, a.Lifetime)
	case plan.Demote:
		disk.Keys = map[string]string{layout.CACert: disk.Keys[layout.CACert]}
		maps.DeleteFunc(disk.Credentials, func(path string, _ state.Credential) bool { return strings.HasPrefix(path, layout.Kubernetes+"/") })
		disk.Identity, disk.Applied, disk.Roster, disk.Course = &a.Identity, nil, nil, nil
		clear(disk.Snapshots)
	default:
		return r.actOnProcesses(t, action)
	}
	return nil
}

func (r *run) actOnProcesses(t *task, action plan.Action) error {
	m := t.host
	switch a := action.(type) {
	case plan.PutFiles:
		for _, ref := range a.Files {
			m.files[ref.Path] = r.content(ref)
		}
	case plan.RemoveFiles:
		for _, path := range a.Paths {
			delete(m.files, path)
		}
	case plan.Declare:
		m.declare(a.Runner).outdated = r.inspect(m, a.Runner.Name).Running
	case plan.Launch:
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
	case plan.RequestRestart:
		if m.processes[a.Process] == nil {
			return errors.New(a.Process + " is not installed")
		}
		m.processes[a.Process].request = a.Request
	case plan.Swap:
		return r.swap(t, a)
	case plan.RemovePods:
		for _, name := range a.Pods {
			if m.processes[name] != nil {
				delete(m.processes, name)
				delete(m.files, definitions[name])
			}
		}
	case plan.ResetEtcd:
		if m.data != nil && (m.runs(component.Etcd) || m.files[definitions[component.Etcd]] != nil) {
			return errors.New("etcd's data stays, since etcd may be running")
		}
		r.checkDataMayGo(m)
		m.data = nil
	case plan.Clean:
		r.checkTarget(m.name, "it is cleaned")
		r.checkDataMayGo(m)
		m.wipe()
	default:
		r.breach(ErrModel, "the action %T", action)
	}
	return nil
}

func (r *run) swap(t *task, a plan.Swap) error {
	if !t.swapping {
		if first := a.Targets[0]; a.Patience > 0 && r.awaitHealthy(t.host, first.Runner.Name, first.Goal) == nil {
			return nil
		}
		if err := r.beginSwap(t, a); err != nil {
			return err
		}
		t.swapping = true
		return errHalfway
	}
	if err := t.host.finishSwap(); err != nil || !t.host.swapFailed {
		return err
	}
	return loop.Rejection("the restart failed")
}

func (m *machine) finishSwap() error {
	switch {
	case m.swap == nil:
		return nil
	case m.swap.started:
		return errNotYet
	}
	m.swap.started = true
	return errHalfway
}

func (r *run) content(ref plan.FileRef) *content {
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
	case nil, plan.Presents:
	case plan.Healthy:
		if !r.connected[t.host] {
			return errNoConnection
		}
		return r.awaitHealthy(t.host, until.Process, until.Goal)
	case plan.Settled:
		if !r.connected[t.host] {
			return errNoConnection
		}
		return t.host.finishSwap()
	case plan.Answering:
		holds = r.through(component.APIServer)
	case plan.Unlisted:
		holds = r.through(component.APIServer) && !slices.Contains(r.observeAPI().Endpoints, until.Address)
	case plan.Ready:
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
