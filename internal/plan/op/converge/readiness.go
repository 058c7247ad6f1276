package converge

import (
	"maps"
	"net/netip"
	"slices"

	"github.com/slipway-k8s/slipway/internal/component"
	"github.com/slipway-k8s/slipway/internal/lib/lists"
	"github.com/slipway-k8s/slipway/internal/model/state"
	"github.com/slipway-k8s/slipway/internal/plan"
	"github.com/slipway-k8s/slipway/internal/plan/action"
	"github.com/slipway-k8s/slipway/internal/plan/check"
	"github.com/slipway-k8s/slipway/internal/plan/desired"
	"github.com/slipway-k8s/slipway/internal/plan/snapshot"
)

// AwaitReadiness ends a run only when the cluster can take workloads.
func AwaitReadiness(v *desired.View) plan.Verdict {
	until := v.Readiness()
	missing, _ := until.Lacks(v.Observed.API.Get())
	applying := slices.ContainsFunc(v.Run.Running, func(s plan.Step) bool { return s.Impact == plan.Restart && !s.Host.IsValid() })
	if missing == "" || applying || addonComesFirst(v) || slices.ContainsFunc(v.Managed, v.Unsettled) {
		return plan.Verdict{}
	}
	return plan.Offer(plan.WaitStep(plan.KindReadiness, "wait for the nodes, kube-proxy and CoreDNS", until))
}

// AwaitLeadership ends a run only when a controller manager with flags of the operator's can
// lead. A standby is healthy whatever its settings, and so is each new run of one that
// has failed as the leader. An edit whose rollout has stopped must pass this before it goes on.
func AwaitLeadership(v *desired.View) plan.Verdict {
	customises := func(h *snapshot.Host) bool { return h.IsControlPlane() && h.CustomisesControllers() }
	if !v.Observed.API.Get().NewLeader || len(v.Run.Running) > 0 || !slices.ContainsFunc(v.Managed, customises) {
		return plan.Verdict{}
	}
	if editsFirst := slices.ContainsFunc(v.Managed, v.Unsettled) && v.FaultsAfter(component.ControllerManager) == nil; editsFirst {
		return plan.Verdict{}
	}
	return plan.OfferFirst(plan.WaitStep(plan.KindLeadership, "wait for a controller manager to go on leading", action.Leading{}))
}

// AwaitPaths is a run's very last step, so a broken path never holds back a change that may repair it.
func AwaitPaths(v *desired.View) plan.Verdict {
	broken := check.BrokenPaths(v)
	if len(broken) == 0 {
		return plan.Verdict{}
	}
	until := action.Carrying{Paths: map[string]state.Reach{}}
	for node, paths := range broken {
		addresses := lists.Map(paths, func(p state.Path) netip.Addr { return p.To })
		until.Paths[node] = state.Reach{FromHost: v.HostNamed(node).Facts.DataPath.FromHost, Addresses: addresses}
	}
	reason := "wait for pods, Services and DNS to be reached from " + plan.BaseNames(slices.Sorted(maps.Keys(broken)))
	return plan.Offer(plan.WaitStep(plan.KindDataPath, reason, until))
}
