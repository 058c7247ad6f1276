package check

import (
	"fmt"
	"maps"
	"slices"

	"github.com/slipway-k8s/slipway/internal/component"
	"github.com/slipway-k8s/slipway/internal/lib/lists"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile/networking"
	"github.com/slipway-k8s/slipway/internal/model/layout"
	"github.com/slipway-k8s/slipway/internal/model/state"
	"github.com/slipway-k8s/slipway/internal/plan"
	"github.com/slipway-k8s/slipway/internal/plan/desired"
	"github.com/slipway-k8s/slipway/internal/plan/snapshot"
)

// SupportedChange refuses, by name, the edits that a running cluster cannot take.
func SupportedChange(v *desired.View) []plan.Refusal {
	if !isFilesCluster(v) || v.Applied == nil {
		return SupportedNodeChange(v)
	}
	return append(ChangedFields(v, *v.Applied, v.Goal.Applied), SupportedNodeChange(v)...)
}

// SupportedNodeChange is the part of SupportedChange that concerns the nodes.
func SupportedNodeChange(v *desired.View) []plan.Refusal {
	if !isFilesCluster(v) {
		return nil
	}
	return slices.Concat(fixedNodes(v), fixedAddresses(v), earlyRejoins(v), earlyRetirements(v))
}

func isFilesCluster(v *desired.View) bool {
	return v.Identity != nil && v.Identity.Cluster == v.Goal.Cluster.Name
}

// ChangedFields refuses each setting that differs between two records, and cannot change in a running cluster.
func ChangedFields(v *desired.View, was, now state.Applied) []plan.Refusal {
	var reasons []string
	for _, field := range slices.Sorted(maps.Keys(was.Fixed)) {
		if old, asked := was.Fixed[field], now.Fixed[field]; old != asked && old != networking.None {
			reasons = append(reasons, fmt.Sprintf("%s cannot change in a running cluster (%s → %s)", field, old, asked))
		}
	}
	// The way back is open until the built-in network has been removed.
	builtin := slices.ContainsFunc(v.Reachable, func(h *snapshot.Host) bool { return h.Installed(component.PodNetwork) })
	if was.Fixed["network.cni"] == networking.None && now.Fixed["network.cni"] != networking.None && !builtin {
		reasons = append(reasons, "network.cni cannot change from none in a running cluster")
	}
	if was.Fixed["network.kubeProxy"] != now.Fixed["network.kubeProxy"] {
		reasons = append(reasons, "network.kubeProxy cannot change to or from none in a running cluster")
	}
	return lists.Map(reasons, func(reason string) plan.Refusal {
		return plan.Refuse(plan.CodeFixedSetting, "", reason, "Set it back, or build a new cluster")
	})
}

// earlyRejoins refuses to take back a host whose kubelet has outlived its Node. It
// registers only when it starts.
func earlyRejoins(v *desired.View) []plan.Refusal {
	var refusals []plan.Refusal
	for _, r := range v.RecordedMembership().Nodes {
		if h := v.HostOf(r.Member); r.Removed && h != nil && h.Managed && v.LacksNode(h) && h.Facts.Processes[component.Kubelet].Running {
			reason := "the removal of " + h.Name + " is not finished, so it cannot rejoin yet"
			refusals = append(refusals, plan.Refuse(plan.CodeRemovalUnfinished, h.Name, reason, "Finish it first: slipway remove "+h.Name))
		}
	}
	return refusals
}

// earlyRetirements refuses to make workers of broken members without which etcd has
// no quorum. They cannot leave without one, and no step repairs a worker's etcd.
func earlyRetirements(v *desired.View) []plan.Refusal {
	if !v.Bootstrapped || v.Scope.SkipsEdits || v.Observed.Etcd.Get() != nil {
		return nil
	}
	var refusals []plan.Refusal
	for _, h := range v.Managed {
		if !h.Retiring() || !h.Facts.EtcdData || h.Serves(component.Etcd) || !v.IsVoter(h) {
			continue
		}
		if _, declared := h.Facts.Files[layout.Manifest(component.Etcd)]; !declared {
			refusals = append(refusals, plan.Refuse(plan.CodeQuorumAtRisk, h.Name,
				fmt.Sprintf("%s cannot become a %s yet: its etcd needs repair, and there is no quorum without it", h.Name, h.Role),
				"Give "+h.Name+" the role control-plane again and apply. Then change its role"))
		}
	}
	if voters := len(v.Voters()); voters-len(refusals) >= plan.Majority(voters) {
		return nil
	}
	return refusals
}

// fixedAddresses keeps DNS from moving a node, if the record was out of reach while the file's host names were looked up.
func fixedAddresses(v *desired.View) (refusals []plan.Refusal) {
	book := clusterfile.NewAddressBook(v.Membership)
	if len(book) == 0 {
		return nil
	}
	for _, n := range v.Goal.Cluster.Nodes {
		if r, isRecorded := book.Find(n); isRecorded && !r.Removed && r.Address != n.IP() {
			refusals = append(refusals, plan.Refuse(plan.CodeFixedSetting, r.Name,
				fmt.Sprintf("%s resolves to %s, and %s has %s on record", r.AddressName, n.IP(), r.Name, r.Address),
				"Run the command again. If that does not help, or to move the node, give its address in the file"))
		}
	}
	return refusals
}

func fixedNodes(v *desired.View) []plan.Refusal {
	var refusals []plan.Refusal
	for _, h := range v.Reachable {
		// Under another name a removal would find no Node to drain, and no member to take out.
		if id := h.Facts.Identity; id != nil && id.Node != h.Name && (h.Managed || h.Leaves && v.Holds(h)) {
			refusals = append(refusals, plan.Refuse(plan.CodeFixedSetting, h.Name,
				fmt.Sprintf("the name of node %s cannot change (to %s)", id.Node, h.Name),
				"Set it back. To rename a node, remove it under its old name, and then list it under the new one"))
		}
	}
	if v.Bootstrapped {
		return refusals
	}
	for _, m := range v.Identity.InitialMembers {
		if h := v.HostOf(m); h == nil || h.IP() != m.Address || !h.IsControlPlane() || h.InMaintenance() {
			refusals = append(refusals, plan.Refuse(plan.CodeBootstrapUnfinished, m.Name,
				fmt.Sprintf("the bootstrap began with %s (%s) in the control plane, and the file no longer has it there",
					m.Name, m.Address),
				"List it again, or start afresh: slipway destroy "+v.Identity.Cluster))
		}
	}
	return refusals
}
