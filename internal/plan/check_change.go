package plan

import (
	"fmt"
	"maps"
	"slices"

	"github.com/slipway-k8s/slipway/internal/component"
	"github.com/slipway-k8s/slipway/internal/layout"
	"github.com/slipway-k8s/slipway/internal/spec"
	"github.com/slipway-k8s/slipway/internal/state"
)

// supportedChange refuses, by name, the edits that a running cluster cannot take.
func supportedChange(v *View) []Refusal {
	if !isFilesCluster(v) {
		return nil
	}
	return slices.Concat(fixedFields(v), supportedNodeChange(v))
}

// supportedNodeChange is the part of that which concerns the nodes.
func supportedNodeChange(v *View) []Refusal {
	if !isFilesCluster(v) {
		return nil
	}
	return slices.Concat(fixedNodes(v), earlyRejoins(v), earlyRetirements(v))
}

func isFilesCluster(v *View) bool {
	return v.Identity != nil && v.Identity.Cluster == v.goal.Cluster.Name
}

func fixedFields(v *View) []Refusal {
	if v.applied == nil {
		return nil
	}
	return changedFields(v, *v.applied, v.goal.Applied)
}

func changedFields(v *View, was, now state.Applied) []Refusal {
	var refusals []Refusal
	for _, field := range slices.Sorted(maps.Keys(was.Fixed)) {
		if was.Fixed[field] != now.Fixed[field] && was.Fixed[field] != spec.None {
			refusals = append(refusals, Refusal{
				Code:   CodeFixedSetting,
				Reason: fmt.Sprintf("%s cannot change in a running cluster (%s → %s)", field, was.Fixed[field], now.Fixed[field]),
				Remedy: "Set it back, or build a new cluster",
			})
		}
	}
	// The way back is open until the built-in network has been removed.
	builtin := slices.ContainsFunc(v.reachable, func(h *Host) bool { _, has := h.facts.Processes[component.PodNetwork]; return has })
	if was.Fixed["network.cni"] == spec.None && now.Fixed["network.cni"] != spec.None && !builtin {
		refusals = append(refusals, Refusal{
			Code:   CodeFixedSetting,
			Reason: "network.cni cannot change from none in a running cluster",
			Remedy: "Set it back, or build a new cluster",
		})
	}
	if was.Fixed["network.kubeProxy"] != now.Fixed["network.kubeProxy"] {
		refusals = append(refusals, Refusal{
			Code:   CodeFixedSetting,
			Reason: "network.kubeProxy cannot change to or from none in a running cluster",
			Remedy: "Set it back, or build a new cluster",
		})
	}
	return refusals
}

// earlyRejoins refuses to take back a host whose kubelet has outlived its Node. It
// registers only when it starts.
func earlyRejoins(v *View) []Refusal {
	api := v.Observed.API.Get()
	if api == nil {
		return nil
	}
	var refusals []Refusal
	for _, r := range v.recordedRoster().Nodes {
		_, registered := api.Nodes[r.Name]
		if h := v.hostOf(r.Member); r.Removed && !registered && h != nil && h.managed && h.facts.Processes[component.Kubelet].Running {
			refusals = append(refusals, Refusal{CodeRemovalUnfinished, h.Name, "the removal of " + h.Name + " is not finished, so it cannot rejoin yet", "Finish it first: slipway remove " + h.Name})
		}
	}
	return refusals
}

// earlyRetirements refuses to make workers of broken members without which etcd has
// no quorum. They cannot leave without one, and no step mends a worker's etcd.
func earlyRetirements(v *View) []Refusal {
	if !v.bootstrapped || v.scope.SkipsEdits || v.Observed.Etcd.Get() != nil {
		return nil
	}
	var refusals []Refusal
	for _, h := range v.managed {
		if !h.retiring() || !h.facts.EtcdData || h.serves(component.Etcd) || !v.isVoter(h) {
			continue
		}
		if _, declared := h.facts.Files[layout.Manifest(component.Etcd)]; !declared {
			refusals = append(refusals, Refusal{CodeQuorumAtRisk, h.Name,
				fmt.Sprintf("%s cannot become a %s yet: its etcd needs repair, and there is no quorum without it", h.Name, h.Role),
				"Give " + h.Name + " the role control-plane again and apply. Then change its role"})
		}
	}
	if voters := len(v.voters()); voters-len(refusals) >= majority(voters) {
		return nil
	}
	return refusals
}

func fixedNodes(v *View) []Refusal {
	var refusals []Refusal
	for _, h := range v.reachable {
		// Under another name a removal would find no Node to drain, and no member to take out.
		if id := h.facts.Identity; id != nil && id.Node != h.Name && (h.managed || h == v.Leaving && v.holds(h)) {
			refusals = append(refusals, Refusal{CodeFixedSetting, h.Name,
				fmt.Sprintf("the name of node %s cannot change (to %s)", id.Node, h.Name),
				"Set it back. To rename a node, remove it under its old name, and then list it under the new one"})
		}
	}
	if v.bootstrapped {
		return refusals
	}
	for _, m := range v.Identity.Founders {
		if h := v.hostOf(m); h == nil || h.IP() != m.Address || !h.isControlPlane() || h.InMaintenance() {
			refusals = append(refusals, Refusal{CodeBootstrapUnfinished, m.Name,
				fmt.Sprintf("the bootstrap began with %s (%s) in the control plane, and the file no longer has it there", m.Name, m.Address),
				"List it again, or start afresh: slipway destroy " + v.Identity.Cluster})
		}
	}
	return refusals
}
