package plan

import (
	"fmt"
	"slices"

	"github.com/slipway-k8s/slipway/internal/component"
	"github.com/slipway-k8s/slipway/internal/spec"
)

// dormantPolicies says that NetworkPolicies which have never been enforced are about to be, or "".
// They may cut traffic that the cluster depends on.
func dormantPolicies(v *View) string {
	api := v.Observed.API.Get()
	if api == nil || api.SomePolicy == "" {
		return ""
	}
	begins := slices.DeleteFunc(slices.Clone(v.managed), func(h *Host) bool {
		if !component.IgnoresPolicies(h.facts) {
			return true
		}
		network := v.changeOf(h, component.PodNetwork)
		return network == noChange || !v.inScope(network)
	})
	if len(begins) == 0 {
		return ""
	}
	return fmt.Sprintf("the cluster's NetworkPolicies, such as %s, have had no effect so far, and begin to count on %s", api.SomePolicy, baseNames(namesOf(begins)))
}

const reviewPolicies = "Review them with kubectl get networkpolicy --all-namespaces. To accept that they may cut traffic: --allow outage"

func allowedPolicies(v *View) []Refusal {
	if warning := dormantPolicies(v); warning != "" && !v.policy.Allow.Outage {
		return []Refusal{{Code: CodeNeedsOutage, Reason: warning, Remedy: reviewPolicies}}
	}
	return nil
}

// ipvsNotes tell of policies that Services get round: IPVS takes their traffic past the hook at which policies look.
func ipvsNotes(v *View) []Note {
	network, api := v.goal.Cluster.Network, v.Observed.API.Get()
	if api == nil || api.SomePolicy == "" || network.CNI == spec.None || network.KubeProxy != "ipvs" {
		return nil
	}
	return []Note{{Code: CodePoliciesBypassed, Message: "with network.kubeProxy: ipvs, NetworkPolicies such as " + api.SomePolicy +
		" are not enforced rightly on what goes through a Service. Use nftables or iptables"}}
}

// policyNotes put the same in a plan, which refuses nothing that a flag can allow.
func policyNotes(v *View) []Note {
	if warning := dormantPolicies(v); warning != "" && v.policy.Allow.Outage {
		return []Note{{Code: CodePolicies, Message: warning + "\n  " + reviewPolicies}}
	}
	return nil
}
