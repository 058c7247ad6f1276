package plan

import (
	"cmp"
	"maps"
	"slices"

	"github.com/slipway-k8s/slipway/internal/component"
	"github.com/slipway-k8s/slipway/internal/release"
	"github.com/slipway-k8s/slipway/internal/state"
)

// seed gives one host the data as a one-member etcd of a new generation, without
// starting it. The ordinary rules do the rest: the other hosts join it as learners.
func (r *RestoreRequest) seed(v *View) Verdict {
	h := r.seedHost(v)
	stage := StageRestore{Source: r.Source, Own: r.Saved == nil, Name: h.Name, PeerURL: component.PeerURL(h.IP()), Token: r.Token}
	stop := []Action{RemovePods{allPods}}
	switch {
	case blind(h):
		return Verdict{steps: []Step{v.componentStep(h, v.changeOf(h, component.Containerd))}}
	case v.changeOf(h, component.Paths).writes():
		return Verdict{steps: []Step{v.componentStep(h, v.changeOf(h, component.Paths))}}
	case r.Saved != nil && h.facts.Staged != r.Source:
		stage.Snapshot = r.Saved.Snapshot
		return Verdict{steps: []Step{h.step(KindRestore, "verify the data, and make a new etcd of it", stage)}}
	case r.Saved == nil && h.facts.EtcdData:
		stop = append(stop, stage) // anew, since its member may have run since
	}
	identity := state.Identity{
		Cluster: v.goal.Cluster.Name, Node: h.Name, Address: h.IP(), ControlPlane: true, Founders: []state.Member{h.member()}, Bootstrapped: true,
		Generation: r.generation, Origin: &state.Origin{Source: r.Source, Time: h.facts.Now},
	}
	enrol, roster, course := Enrol{From: h.IP()}, v.roster, courseOf(v, h)
	if saved := r.Saved; saved == nil {
		identity.KeySet = h.facts.Identity.KeySet
	} else {
		identity.KeySet, enrol, roster = saved.Keys, Enrol{Paths: slices.Sorted(maps.Keys(saved.Keys.Digests))}, cmp.Or(roster, saved.Roster)
		identity.Revived = r.revived
		course = &state.Course{Floor: saved.Minor, Settled: v.goal.release()}
		if was := cmp.Or(v.recordedCourse, saved.Course); was != nil {
			course.Serial, course.Snapshots = was.Serial+1, was.Snapshots
		}
	}
	enrol.Identity = identity
	members := *cmp.Or(roster, &state.Roster{})
	members.Serial, members.Voters, members.DataID = members.Serial+1, identity.Founders, ""

	// The data comes last: a host that has it has all that is needed to go on.
	step := h.step(KindRestore, "stop the control plane, keep its data aside, and begin a new generation", slices.Concat(
		stop, stopKubelet(v, h), []Action{SetAside{}, enrol, StoreRoster{members}, StoreCourse{Course: *course}, PlaceRestored{r.Source}})...)
	if r.Saved == nil {
		step.Reason = "stop the control plane, keep this member's data as the cluster's, and begin a new generation"
	}
	step.Impact, step.Disruption = Outage, Disruption{class: ClassObsolete}
	return Verdict{steps: []Step{step}}
}

// stopKubelet makes a kubelet forget what it has cached, and register its Node again.
func stopKubelet(v *View, h *Host) []Action {
	kubelet, installed := h.facts.Processes[component.Kubelet]
	if !installed {
		return nil
	}
	stop := StopUnit{Process: component.Kubelet}
	if release.MinorOf(kubelet.Artifact.Version) > v.goal.Applied.Kubernetes.Minor {
		stop.Clear = component.ManagerState()
	}
	return []Action{stop}
}

// olderGeneration stops what is left of the cluster from before a restore, on sight and
// before anything of the new one starts. A host that is left out is spared nothing but
// its kubelet, since two control planes must not serve one cluster.
func olderGeneration(v *View) Verdict {
	var steps []Step
	for _, h := range v.reachable {
		if !v.holds(h) || v.isCurrent(h) {
			continue
		}
		step := h.step(KindRestore, "stop the kubelet, which has followed an older generation")
		switch {
		case h.facts.Swapping != nil:
			steps = append(steps, h.awaitSwap())
			continue
		case blind(h):
			steps = append(steps, v.componentStep(h, v.changeOf(h, component.Containerd)))
			continue
		case h.runsControlPlane() || h.facts.Roster != nil || h.facts.Course != nil || h.facts.Applied != nil:
			step.Reason = "stop the control plane of an older generation, and keep its data aside"
			step.Actions = []Action{RemovePods{allPods}, SetAside{DropRecords: true}}
		case !h.managed || v.scope.SkipsEdits || !h.facts.Processes[component.Kubelet].Running:
			continue
		}
		if h.managed && !v.scope.SkipsEdits {
			step.Actions = append(step.Actions, stopKubelet(v, h)...)
		}
		step.Impact, step.Disruption = Restart, Disruption{class: ClassObsolete}
		steps = append(steps, step)
	}
	return Verdict{steps: steps, hold: len(steps) > 0}
}

// restoreEnd records that the cluster is back, once its nodes have said so themselves.
func restoreEnd(v *View) Verdict {
	h := v.origin()
	if h == nil || len(v.run.Running) > 0 || slices.ContainsFunc(v.managed, v.unsettled) {
		return Verdict{}
	}
	identity := *h.facts.Identity
	identity.Origin = nil
	step := h.step(KindRestore, "hear from every node, and record the end of the restore",
		AwaitHeartbeats{namesOf(v.managed), h.facts.Identity.Origin.Time}, ReplaceProxies{namesOf(v.managed)}, v.fillProxyChains(), SetIdentity{identity})
	return Verdict{steps: []Step{step}, hold: true}
}
