package desired

import (
	"fmt"
	"slices"

	"github.com/slipway-k8s/slipway/internal/component"
	"github.com/slipway-k8s/slipway/internal/component/apiobject"
	"github.com/slipway-k8s/slipway/internal/model/release"
	"github.com/slipway-k8s/slipway/internal/model/state"
	"github.com/slipway-k8s/slipway/internal/plan/action"
	"github.com/slipway-k8s/slipway/internal/plan/snapshot"
)

// A worker that is drained for a new minor takes its new kube-proxy before it is uncordoned, so one that fails is found where
// no pod runs. The DaemonSet stays Held until the last stage, which replaces the pods that are left. Those include the
// control-plane hosts', since these are drained while some API servers are still older than the new kube-proxy.

// ProxyUpgradeOn returns the action that replaces a drained worker's kube-proxy, or nil if that keeps to the last stage.
func (v *View) ProxyUpgradeOn(h *snapshot.Host) *action.UpgradeProxy {
	coversAll := v.Scope.IsWhole() && v.Scope.Objects == nil && !v.Policy.Unattended
	if !coversAll || v.Due != nil || v.Paused || !v.TakesProxyUnderDrain(h) {
		return nil
	}
	upgrade := *v.proxyUpgrade()
	upgrade.Node = h.Name
	return &upgrade
}

// TakesProxyUnderDrain says that the open upgrade step gives a host its new kube-proxy before it is uncordoned.
func (v *View) TakesProxyUnderDrain(h *snapshot.Host) bool {
	open := v.Upgrade.UpgradeStep
	inNodeStage := open != nil && open.Stage == state.NodeStage && !open.Held
	return inNodeStage && !h.IsControlPlane() && !v.IsVoter(h) && v.proxyUpgrade() != nil
}

// ProxyBeforeUpgrade returns kube-proxy's DaemonSet as the open upgrade step found it, which the live one no longer shows
// once a worker has taken the new one. It returns nil if that is not known.
func (v *View) ProxyBeforeUpgrade() *apiobject.Object {
	if upgrade := v.proxyUpgrade(); upgrade != nil {
		return &upgrade.Previous
	}
	return nil
}

// findProxyUpgrade returns nil unless the version is all that changes. Only then is it known what to go back to, even after
// an earlier worker or an earlier run has replaced the DaemonSet.
func (v *View) findProxyUpgrade() *action.UpgradeProxy {
	open, api := v.Upgrade.UpgradeStep, v.Observed.API.Get()
	if open == nil || api == nil || len(v.UnstagedNodes()) > 0 {
		return nil
	}
	old := v.addonsOf(v.Upgrade.Settled, &v.settledAddons)
	at := slices.IndexFunc(old, func(a component.Addon) bool { return a.Name == component.KubeProxy })
	if at < 0 {
		return nil
	}
	upgraded := v.addonsOf(open.Release, &v.upgradedAddons)[at]
	if *upgraded.Workload == *old[at].Workload {
		return nil
	}
	isLive := func(o apiobject.Object) bool {
		live, present := api.Objects[o.Ref]
		return present && o.Over(live).IsIn(live)
	}
	upgrade := action.UpgradeProxy{Workload: *upgraded.Workload}
	for i, object := range old[at].Objects {
		next := upgraded.Objects[i].Held()
		if !isLive(object) && !isLive(next) {
			return nil
		}
		if object.Ref.Workload() {
			upgrade.DaemonSet, upgrade.Previous = next, object
		}
	}
	return &upgrade
}

// proxyCause says which versions of kube-proxy the open upgrade step goes between.
func (v *View) proxyCause() string {
	from, to := v.Upgrade.Settled.Artifacts, v.Upgrade.UpgradeStep.Artifacts
	return fmt.Sprintf("kube-proxy %s → %s", from.Version(release.KubeProxy), to.Version(release.KubeProxy))
}
