package desired

import (
	"net/netip"
	"slices"

	"github.com/slipway-k8s/slipway/internal/component"
	"github.com/slipway-k8s/slipway/internal/lib/lists"
	"github.com/slipway-k8s/slipway/internal/model/release"
	"github.com/slipway-k8s/slipway/internal/model/state"
	"github.com/slipway-k8s/slipway/internal/plan/snapshot"
)

// A kubelet of a new minor restarts the static pods. So that they restart only once, a control-plane host goes ahead of
// the node stage, and takes its new kubelet together with its new control plane. No kubelet may reach an API server that is
// older than itself. Until the other servers have followed, the host's balancer therefore leads only to its own.

// goesAhead says that a host's next restart is to bring both its control plane and its kubelet to the new minor. A host on
// which something needs repair does not, since a repair takes nothing healthy along. It restarts once in each stage.
func (v *View) goesAhead(h *snapshot.Host) bool {
	if !v.MovesControlPlane() || !v.Scope.IsWhole() || v.Policy.Unattended || !h.IsControlPlane() || !v.IsVoter(h) {
		return false
	}
	isBehind := h.KubeletMinor() < v.Upgrade.UpgradeStep.Kubernetes.Minor
	return isBehind && v.MayDrain(h) && h.Serves(component.Balancer) && lists.All(snapshot.AllPods, h.Serves) && !hasLapsed(h.Facts)
}

// hasEarlyKubelet says that a host's kubelet is of a minor that some API server may not run yet.
func (v *View) hasEarlyKubelet(h *snapshot.Host) bool {
	return v.Awaits(state.NodeStage) && h.KubeletMinor() > v.Upgrade.Settled.Kubernetes.Minor
}

// isAhead says that a control-plane host has gone ahead.
func (v *View) isAhead(h *snapshot.Host) bool { return h.IsControlPlane() && v.hasEarlyKubelet(h) }

// serversFor returns those of the API servers that a host's balancer may lead to, unless it is kept to its own. They
// differ only for a host that has left the control plane while it was ahead, and only while an upgraded server is left.
// A server counts as upgraded even if its host did not go ahead, and so still has the old kubelet.
func (v *View) serversFor(h *snapshot.Host, all []netip.Addr) []netip.Addr {
	if !v.hasEarlyKubelet(h) {
		return all
	}
	upgraded := lists.Without(all, func(addr netip.Addr) bool {
		return slices.ContainsFunc(v.ControlPlane, func(server *snapshot.Host) bool {
			return server.IP() == addr && server.Facts != nil && server.APIServerMinor() < h.KubeletMinor()
		})
	})
	if len(upgraded) == 0 {
		return all
	}
	return upgraded
}

// awaitsTurn says that the upgrade has not come to a component of a host.
func (v *View) awaitsTurn(h *snapshot.Host, name string) bool {
	return v.Awaits(component.DefinitionOf(name).UpgradeStage()) && !v.goesAhead(h) || v.Stalled()
}

// artifactsOf is the mix of old and new that the stage calls for on a host.
func (v *View) artifactsOf(h *snapshot.Host) release.Set {
	if early := v.goesAhead(h) || v.isAhead(h) && v.Upgrade.UpgradeStep.Stage == state.ControlPlaneStage; !early {
		return v.InForce()
	}
	// What needs no restart keeps to its stage, or it would come and go with the host's health.
	live := []string{release.Kubectl, release.Ctr}
	if h.Facts.System.Runtime.Foreign() {
		live = append(live, release.CNIPlugins()...)
	}
	return v.OfNodeStage().With(v.InForce().Only(live...))
}

// reachesOlderServers says that a kubelet would go ahead without the balancer's restart that keeps it to its own API server.
func (v *View) reachesOlderServers(h *snapshot.Host, c *Change, set []*Change) bool {
	return c.Name == component.Kubelet && v.goesAhead(h) && !v.Has(h, component.Balancer) && !includes(set, component.Balancer)
}

func hasLapsed(h *state.Host) bool {
	for _, credential := range h.Credentials {
		if Lapsed(credential, h.Now) {
			return true
		}
	}
	return false
}
