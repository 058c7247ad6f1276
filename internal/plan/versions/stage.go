package versions

import (
	"maps"
	"slices"

	"github.com/slipway-k8s/slipway/internal/component"
	"github.com/slipway-k8s/slipway/internal/model/release"
	"github.com/slipway-k8s/slipway/internal/model/state"
	"github.com/slipway-k8s/slipway/internal/plan/snapshot"
)

// This file says what each part runs at each stage of an upgrade step.

var addonImages = []string{release.KubeProxy, release.CoreDNS}

// Awaits says that an upgrade step is open, and has not come to a stage.
func (v *Versions) Awaits(stage state.Stage) bool {
	return v.Upgrade.UpgradeStep != nil && v.Upgrade.UpgradeStep.Stage.Before(stage)
}

// InForce is the mix of old and new that the stage calls for.
func (v *Versions) InForce() release.Set {
	old, open := v.Upgrade.Settled.Artifacts, v.Upgrade.UpgradeStep
	switch {
	case open == nil:
		return old
	case open.Stage == state.EtcdStage && v.Upgrade.OldestRollback > v.Upgrade.Settled.Kubernetes.Minor:
		return old.With(open.EtcdSteps[0]).With(open.Artifacts.Only(snapshot.APIPods...))
	case open.Stage == state.EtcdStage:
		return old.With(open.EtcdSteps[0])
	case open.Stage == state.ControlPlaneStage:
		return old.With(open.Artifacts.Only(snapshot.AllPods...))
	case open.Stage == state.NodeStage:
		return v.OfNodeStage()
	}
	return open.Artifacts
}

// OfNodeStage is the mix that the open upgrade step calls for at its node stage.
func (v *Versions) OfNodeStage() release.Set {
	return v.Upgrade.UpgradeStep.Artifacts.With(v.Upgrade.Settled.Artifacts.Only(addonImages...))
}

// StagedFor is all that hosts need for the upgrade steps.
func StagedFor(route ...*state.UpgradeStep) release.Set {
	var all release.Set
	for _, step := range route {
		all = slices.Concat(all, slices.Concat(step.EtcdSteps...), step.Artifacts)
	}
	return all
}

// ToStage has the artifacts of the open upgrade step or, before one is opened, of all that are
// left. No bundle can then turn out to be damaged once there is no way back.
func (v *Versions) ToStage() release.Set {
	switch {
	case v.Due != nil:
		route, _ := v.Itinerary()
		return StagedFor(route...)
	case v.Upgrade.UpgradeStep != nil:
		return StagedFor(v.Upgrade.UpgradeStep)
	}
	return nil
}

// LeavesEmulation says that the open upgrade step's API servers may now run as their own minor.
func (v *Versions) LeavesEmulation() bool {
	open := v.Upgrade.UpgradeStep
	return open != nil && !open.Held && open.Stage != state.EtcdStage && !v.Paused
}

// MovesControlPlane says that it is the control plane's turn to run the open upgrade step, and nothing holds that up.
func (v *Versions) MovesControlPlane() bool {
	return v.LeavesEmulation() && v.Upgrade.UpgradeStep.Stage == state.ControlPlaneStage && v.Due == nil && !v.Stalled()
}

// Lags says that a host's kubelet is of an older minor than the stage calls for.
func (v *Versions) Lags(h *snapshot.Host) bool {
	return h.KubeletMinor() > 0 && h.KubeletMinor() < v.nodeVersion().Minor
}

// MayDrain says that a node can be drained. Until it can, a kubelet that is down must not come up as a new minor, under
// the pods of the old one.
func (v *Versions) MayDrain(h *snapshot.Host) bool {
	return h.Serves(component.Kubelet) && v.Node(h).Ready
}

// MustCatchUp says that a node missed an earlier upgrade step. It makes that step before the next is opened, which bounds
// the version skew.
func (v *Versions) MustCatchUp(h *snapshot.Host) bool { return v.Lags(h) && v.AtRest() }

// Stalled says that the control plane has lost a host in the middle of its
// change. The rest is still repaired, and changes no further.
func (v *Versions) Stalled() bool {
	return v.Awaits(state.NodeStage) && v.Due == nil && v.Scope.HasControlPlane() && len(v.WholeControlPlane()) > 0
}

// nodeVersion is the Kubernetes that the stage calls for on the nodes.
func (v *Versions) nodeVersion() release.Version {
	if open := v.Upgrade.UpgradeStep; open != nil && !open.Held && !v.Awaits(state.NodeStage) {
		return open.Kubernetes
	}
	return v.Upgrade.Settled.Kubernetes
}

// APIRelease is what the objects in the API describe and run.
func (v *Versions) APIRelease() release.Release {
	return release.Release{Kubernetes: v.nodeVersion(), Artifacts: v.InForce()}
}

// AtRest says that no upgrade step is open, or that the open one has come to its hold.
func (v *Versions) AtRest() bool {
	return v.Upgrade.UpgradeStep == nil || v.Upgrade.UpgradeStep.Held && !v.Awaits(state.NodeStage)
}

// AddonsWait says that kube-proxy and CoreDNS are not to be touched or judged yet.
func (v *Versions) AddonsWait() bool {
	return v.Due != nil || v.Awaits(state.NodeStage) || v.Awaits(state.AddonStage) && v.AddonsChange()
}

// AddonsChange says that the open upgrade step has other images for kube-proxy or CoreDNS.
func (v *Versions) AddonsChange() bool {
	return !slices.Equal(v.Upgrade.Settled.Artifacts.Only(addonImages...), v.Upgrade.UpgradeStep.Artifacts.Only(addonImages...))
}

// UnstagedNodes are live nodes that this run cannot give the upgrade step's images. A new
// kube-proxy would replace theirs, and might not start.
func (v *Versions) UnstagedNodes() []string {
	if !v.AddonsChange() {
		return nil
	}
	others := maps.Clone(v.Nodes())
	for _, h := range v.Managed {
		delete(others, h.Name)
	}
	return slices.DeleteFunc(slices.Sorted(maps.Keys(others)), func(name string) bool { return !others[name].Ready })
}
