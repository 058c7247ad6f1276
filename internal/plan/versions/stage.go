package versions

import (
	"slices"

	"github.com/slipway-k8s/slipway/internal/component"
	"github.com/slipway-k8s/slipway/internal/plan/snapshot"
	"github.com/slipway-k8s/slipway/internal/release"
	"github.com/slipway-k8s/slipway/internal/state"
)

// This file says what each part runs at each stage of a hop.

var addonImages = []string{release.KubeProxy, release.CoreDNS}

// Awaits says that a hop is open, and has not come to a stage.
func (v *Versions) Awaits(stage state.Stage) bool {
	return v.Course.Hop != nil && v.Course.Hop.Stage.Before(stage)
}

// InForce is the mix of old and new that the stage calls for.
func (v *Versions) InForce() release.Set {
	old, hop := v.Course.Settled.Artifacts, v.Course.Hop
	switch {
	case hop == nil:
		return old
	case hop.Stage == state.EtcdStage && v.Course.Floor > v.Course.Settled.Kubernetes.Minor:
		return old.With(hop.EtcdSteps[0]).With(hop.Artifacts.Only(snapshot.APIPods...))
	case hop.Stage == state.EtcdStage:
		return old.With(hop.EtcdSteps[0])
	case hop.Stage == state.ControlPlaneStage:
		return old.With(hop.Artifacts.Only(snapshot.AllPods...))
	case hop.Stage == state.NodeStage:
		return hop.Artifacts.With(old.Only(addonImages...))
	}
	return hop.Artifacts
}

// StageOf is the one at which a component gets a hop's version.
func StageOf(name string) state.Stage {
	switch {
	case name == component.Etcd:
		return state.EtcdStage
	case slices.Contains(snapshot.APIPods, name):
		return state.ControlPlaneStage
	}
	return state.NodeStage
}

// StagedFor is all that hosts need for the hops.
func StagedFor(hops ...*state.Hop) release.Set {
	var all release.Set
	for _, hop := range hops {
		all = slices.Concat(all, slices.Concat(hop.EtcdSteps...), hop.Artifacts)
	}
	return all
}

// ToStage has the artifacts of the open hop or, before one is opened, of all that are
// left. No bundle can then turn out to be damaged once there is no way back.
func (v *Versions) ToStage() release.Set {
	switch {
	case v.Due != nil:
		hops, _ := v.Itinerary()
		return StagedFor(hops...)
	case v.Course.Hop != nil:
		return StagedFor(v.Course.Hop)
	}
	return nil
}

// LeavesEmulation says that the open hop's API servers may now run as their own minor.
func (v *Versions) LeavesEmulation() bool {
	hop := v.Course.Hop
	return hop != nil && !hop.Held && hop.Stage != state.EtcdStage && !v.Paused
}

// Lags says that a host's kubelet is of an older minor than the stage calls for.
func (v *Versions) Lags(h *snapshot.Host) bool {
	minor := v.Course.Settled.Kubernetes.Minor
	if hop := v.Course.Hop; hop != nil && !hop.Held && !v.Awaits(state.NodeStage) {
		minor = hop.Kubernetes.Minor
	}
	runs := h.Facts.Processes[component.Kubelet].Artifact.Version
	return runs != "" && release.MinorOf(runs) < minor
}

// MayDrain keeps a kubelet that is down from coming up as a new minor, under the
// pods of the old one.
func (v *Versions) MayDrain(h *snapshot.Host) bool {
	return h.Serves(component.Kubelet) && v.Node(h).Ready
}

// MustCatchUp says that a node missed an earlier hop, and makes that before the
// next is opened, which bounds the skew.
func (v *Versions) MustCatchUp(h *snapshot.Host) bool {
	return v.Lags(h) && (v.Course.Hop == nil || v.Course.Hop.Held && !v.Awaits(state.NodeStage))
}

// Stalled says that the control plane has lost a host in the middle of its
// change. The rest is still mended, and changes no further.
func (v *Versions) Stalled() bool {
	return v.Awaits(state.NodeStage) && v.Due == nil && v.Scope.HasControlPlane() && len(v.WholeControlPlane()) > 0
}

// APIRelease is what the objects in the API describe and run.
func (v *Versions) APIRelease() release.Release {
	r := release.Release{Kubernetes: v.Course.Settled.Kubernetes, Artifacts: v.InForce()}
	if hop := v.Course.Hop; hop != nil && !hop.Held && !v.Awaits(state.NodeStage) {
		r.Kubernetes = hop.Kubernetes
	}
	return r
}

// AddonsWait says that kube-proxy and CoreDNS are not to be touched or judged yet.
func (v *Versions) AddonsWait() bool {
	return v.Due != nil || v.Awaits(state.NodeStage) || v.Awaits(state.AddonStage) && v.AddonsChange()
}

// AddonsChange says that the open hop has other images for them.
func (v *Versions) AddonsChange() bool {
	return !slices.Equal(v.Course.Settled.Artifacts.Only(addonImages...), v.Course.Hop.Artifacts.Only(addonImages...))
}
