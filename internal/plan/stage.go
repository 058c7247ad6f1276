package plan

import (
	"slices"

	"github.com/slipway-k8s/slipway/internal/component"
	"github.com/slipway-k8s/slipway/internal/release"
	"github.com/slipway-k8s/slipway/internal/state"
)

// This file says what each part runs at each stage of a hop.

var addonImages = []string{release.KubeProxy, release.CoreDNS}

// awaits says that a hop is open, and has not come to a stage.
func (v *Versions) awaits(stage state.Stage) bool {
	return v.course.Hop != nil && v.course.Hop.Stage.Before(stage)
}

// inForce is the mix of old and new that the stage calls for.
func (v *Versions) inForce() release.Set {
	old, hop := v.course.Settled.Artifacts, v.course.Hop
	switch {
	case hop == nil:
		return old
	case hop.Stage == state.EtcdStage && v.course.Floor > v.course.Settled.Kubernetes.Minor:
		return old.With(hop.EtcdSteps[0]).With(hop.Artifacts.Only(apiPods...))
	case hop.Stage == state.EtcdStage:
		return old.With(hop.EtcdSteps[0])
	case hop.Stage == state.ControlPlaneStage:
		return old.With(hop.Artifacts.Only(allPods...))
	case hop.Stage == state.NodeStage:
		return hop.Artifacts.With(old.Only(addonImages...))
	}
	return hop.Artifacts
}

// stageOf is the one at which a component gets a hop's version.
func stageOf(name string) state.Stage {
	switch {
	case name == component.Etcd:
		return state.EtcdStage
	case slices.Contains(apiPods, name):
		return state.ControlPlaneStage
	}
	return state.NodeStage
}

// stagedFor is all that hosts need for the hops.
func stagedFor(hops ...*state.Hop) release.Set {
	var all release.Set
	for _, hop := range hops {
		all = slices.Concat(all, slices.Concat(hop.EtcdSteps...), hop.Artifacts)
	}
	return all
}

// toStage has the artifacts of the open hop or, before one is opened, of all that are
// left. No bundle can then turn out to be damaged once there is no way back.
func (v *Versions) toStage() release.Set {
	switch {
	case v.due != nil:
		hops, _ := v.itinerary()
		return stagedFor(hops...)
	case v.course.Hop != nil:
		return stagedFor(v.course.Hop)
	}
	return nil
}

// setVersions gives a host's rendering its artifacts.
func (v *View) setVersions(input *component.Host, h *Host) {
	input.Artifacts, input.Staged = v.inForce(), v.shared.staged
	// Until its turn a process is mended as what it is, which after a change of
	// mind need not be what the cluster settled on.
	kept := append([]string{component.Kubelet}, apiPods...)
	if v.paused {
		kept = append(kept, component.Etcd)
	}
	for _, name := range kept {
		runs := h.facts.Processes[name].Artifact
		if want, _ := input.Artifacts.Find(name, h.facts.System.Arch); runs == want || runs.Version == "" || h.facts.Processes[name].Inherited {
			continue
		}
		// A repair leaves a healthy API server as it is, and its clients must not pass it.
		api := h.facts.Processes[component.APIServer]
		alone := slices.Contains(apiPods, name) && api.Healthy && !h.serves(name) && api.Artifact.Version == runs.Version
		awaitsTurn := v.paused || v.awaits(stageOf(name)) || v.stalled()
		awaitsDrain := name == component.Kubelet && v.lags(h) && !v.mayDrain(h)
		if alone || awaitsTurn || awaitsDrain {
			input.Artifacts = input.Artifacts.With(release.Set{runs})
		}
	}
	if v.course.Hop != nil && !v.leavesEmulation() && release.MinorOf(input.Artifacts.Version(release.APIServer)) > v.course.Floor {
		input.Emulate = v.course.Floor
	}
}

// leavesEmulation says that the open hop's API servers may now run as their own minor.
func (v *Versions) leavesEmulation() bool {
	hop := v.course.Hop
	return hop != nil && !hop.Held && hop.Stage != state.EtcdStage && !v.paused
}

// lags says that a host's kubelet is of an older minor than the stage calls for.
func (v *Versions) lags(h *Host) bool {
	minor := v.course.Settled.Kubernetes.Minor
	if hop := v.course.Hop; hop != nil && !hop.Held && !v.awaits(state.NodeStage) {
		minor = hop.Kubernetes.Minor
	}
	runs := h.facts.Processes[component.Kubelet].Artifact.Version
	return runs != "" && release.MinorOf(runs) < minor
}

// mayDrain keeps a kubelet that is down from coming up as a new minor, under the
// pods of the old one.
func (v *Versions) mayDrain(h *Host) bool { return h.serves(component.Kubelet) && v.node(h).Ready }

// changesMinor says that a process is to go from one minor to another.
func (c *Change) changesMinor() bool {
	return c.Runner != nil && c.process.Artifact.Version != "" && release.MinorOf(c.process.Artifact.Version) != release.MinorOf(c.Runner.Artifact.Version)
}

// awaitsStage says that a healthy process restarts only when a hop comes to it. New
// settings then meet the binary that they were written for, in one restart.
func (v *View) awaitsStage(h *Host, c *Change) bool {
	if !c.healthy() || v.scope.SkipsEdits {
		return false
	}
	if c.Name == component.Kubelet && v.nodeless[h.IP()] && v.lacksNode(h) {
		return false // it registers only when it starts
	}
	if c.process.Inherited && c.Runner.Pod && v.inheritsKubelets() {
		return true // Slipway's API server verifies each kubelet's certificate
	}
	if v.paused {
		return v.stalled() || h.ownImages()[c.Name] != "" // the file's image has the new version
	}
	if v.due != nil {
		return c.Name != component.Kubelet || !v.mustCatchUp(h)
	}
	return v.awaits(stageOf(c.Name)) || v.stalled()
}

// mustCatchUp says that a node missed an earlier hop, and makes that before the
// next is opened, which bounds the skew.
func (v *Versions) mustCatchUp(h *Host) bool {
	return v.lags(h) && (v.course.Hop == nil || v.course.Hop.Held && !v.awaits(state.NodeStage))
}

// stalled says that the control plane has lost a host in the middle of its
// change. The rest is still mended, and changes no further.
func (v *Versions) stalled() bool {
	return v.awaits(state.NodeStage) && v.due == nil && v.scope.HasControlPlane() && len(v.wholeControlPlane()) > 0
}

// apiRelease is what the objects in the API describe and run.
func (v *Versions) apiRelease() release.Release {
	r := release.Release{Kubernetes: v.course.Settled.Kubernetes, Artifacts: v.inForce()}
	if hop := v.course.Hop; hop != nil && !hop.Held && !v.awaits(state.NodeStage) {
		r.Kubernetes = hop.Kubernetes
	}
	return r
}

// addonsWait says that kube-proxy and CoreDNS are not to be touched or judged yet.
func (v *Versions) addonsWait() bool {
	return v.due != nil || v.awaits(state.NodeStage) || v.awaits(state.AddonStage) && v.addonsChange()
}

// addonsChange says that the open hop has other images for them.
func (v *Versions) addonsChange() bool {
	return !slices.Equal(v.course.Settled.Artifacts.Only(addonImages...), v.course.Hop.Artifacts.Only(addonImages...))
}
