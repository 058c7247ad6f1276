package plan

import (
	"slices"

	"github.com/slipway-k8s/slipway/internal/component"
	"github.com/slipway-k8s/slipway/internal/spec"
)

// awaitReadiness ends a run only when the cluster can take workloads.
func awaitReadiness(v *View) Verdict {
	until := v.readiness()
	missing, _ := until.Lacks(v.Observed.API.Get())
	applying := slices.ContainsFunc(v.run.Running, func(s Step) bool { return s.Impact == Restart && !s.Host.IsValid() })
	if missing == "" || applying || addonComesFirst(v) || slices.ContainsFunc(v.managed, v.unsettled) {
		return Verdict{}
	}
	return Verdict{steps: []Step{{Kind: KindReadiness, Reason: "wait for the nodes, kube-proxy and CoreDNS", Impact: None, Until: until}}}
}

// awaitLeadership ends a run only when a controller manager with flags of the operator's can
// lead. A standby is healthy whatever its settings, and so is each new run of one that
// has failed as the leader. An edit whose rollout has stopped must pass this before it goes on.
func awaitLeadership(v *View) Verdict {
	editsFirst := slices.ContainsFunc(v.managed, v.unsettled) && v.faultsAfter(component.ControllerManager) == nil
	if !v.Observed.API.Get().NewLeader || len(v.run.Running) > 0 || editsFirst ||
		!slices.ContainsFunc(v.managed, func(h *Host) bool { return h.isControlPlane() && h.customisesControllers() }) {
		return Verdict{}
	}
	return Verdict{steps: []Step{{Kind: KindLeadership, Reason: "wait for a controller manager to go on leading", Impact: None, Until: Leading{}}}, hold: true}
}

// customisesControllers says that the file gives the controller manager something that Slipway has not been tested with.
func (h *Host) customisesControllers() bool {
	user := h.Components.ControllerManager
	return len(user.Args)+len(user.Env)+len(user.Files)+len(user.Mounts) > 0 || user.Image != ""
}

func (v *View) readiness() Ready {
	until := Ready{Nodes: namesOf(v.managed), Bare: v.goal.Cluster.Network.CNI == spec.None, Unproxied: v.goal.Cluster.Network.KubeProxy == spec.None}
	if brings, pending := v.networkAddon(); brings && !pending {
		until.Bare, until.Unproxied = false, false
	}
	if !v.scope.HasControlPlane() || v.addonsWait() || len(until.Nodes) == 0 {
		return until
	}
	for _, addon := range v.wantedAddons() {
		if addon.Workload != nil {
			until.Workloads = append(until.Workloads, *addon.Workload)
		}
	}
	return until
}
