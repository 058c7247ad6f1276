package check

import (
	"fmt"

	"github.com/slipway-k8s/slipway/internal/component"
	"github.com/slipway-k8s/slipway/internal/lib/lists"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile/networking"
	"github.com/slipway-k8s/slipway/internal/plan"
	"github.com/slipway-k8s/slipway/internal/plan/desired"
	"github.com/slipway-k8s/slipway/internal/plan/snapshot"
)

// dormantPolicies says that NetworkPolicies which have never been enforced are about to be, or "".
// They may cut traffic that the cluster depends on.
func dormantPolicies(v *desired.View) string {
	api := v.Observed.API.Get()
	if api == nil || api.SomePolicy == "" {
		return ""
	}
	begins := lists.Filter(v.Managed, func(h *snapshot.Host) bool {
		if !component.IgnoresPolicies(h.Facts) {
			return false
		}
		network := v.ChangeOf(h, component.PodNetwork)
		return network != desired.NoChange && v.InScope(network)
	})
	if len(begins) == 0 {
		return ""
	}
	names := plan.BaseNames(snapshot.NamesOf(begins))
	return fmt.Sprintf("the cluster's NetworkPolicies, such as %s, have had no effect so far, and begin to count on %s",
		api.SomePolicy, names)
}

const reviewPolicies = "Review them with kubectl get networkpolicy --all-namespaces. To accept that they may cut traffic: --allow outage"

// AllowedPolicies refuses to begin enforcing NetworkPolicies without consent.
func AllowedPolicies(v *desired.View) []plan.Refusal {
	if warning := dormantPolicies(v); warning != "" && !v.Policy.Allow.Outage {
		return []plan.Refusal{{Code: plan.CodeNeedsOutage, Reason: warning, Remedy: reviewPolicies}}
	}
	return nil
}

// ipvsNotes warns that traffic to Services bypasses NetworkPolicies. IPVS takes it past the hook at which they are enforced.
func ipvsNotes(v *desired.View) []plan.Note {
	network, api := v.Goal.Cluster.Network, v.Observed.API.Get()
	if api == nil || api.SomePolicy == "" || network.CNI == networking.None || network.KubeProxy != "ipvs" {
		return nil
	}
	return []plan.Note{{
		Code: plan.CodePoliciesBypassed,
		Message: "with network.kubeProxy: ipvs, NetworkPolicies such as " + api.SomePolicy +
			" are not enforced rightly on what goes through a Service. Use nftables or iptables",
	}}
}

// PolicyNotes shows the warning of AllowedPolicies in a plan that allows outages, and is therefore not refused.
func PolicyNotes(v *desired.View) []plan.Note {
	if warning := dormantPolicies(v); warning != "" && v.Policy.Allow.Outage {
		return []plan.Note{{Code: plan.CodePolicies, Message: warning + "\n  " + reviewPolicies}}
	}
	return nil
}
