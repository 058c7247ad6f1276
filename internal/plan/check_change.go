package plan

import (
	"fmt"
	"maps"
	"slices"

	"github.com/slipway-k8s/slipway/internal/spec"
)

// supportedChange refuses, by name, the edits that a running cluster cannot take.
func supportedChange(v *view) []Refusal {
	if v.cluster == nil || v.cluster.Cluster != v.goal.Cluster.Name || v.goal.StageOnly {
		return nil
	}
	return slices.Concat(v.fixedFields(), v.fixedNodes())
}

func (v *view) fixedFields() []Refusal {
	if v.applied == nil {
		return nil
	}
	var refusals []Refusal
	was, now := v.applied, v.goal.Applied
	for _, field := range slices.Sorted(maps.Keys(was.Fixed)) {
		if was.Fixed[field] != now.Fixed[field] {
			refusals = append(refusals, Refusal{
				Reason: fmt.Sprintf("%s cannot change in a running cluster (%s → %s)", field, was.Fixed[field], now.Fixed[field]),
				Remedy: "Set it back, or build a new cluster",
			})
		}
	}
	if was.Kubernetes != now.Kubernetes {
		return append(refusals, Refusal{
			Reason: fmt.Sprintf("kubernetes cannot change (%s → %s): this Slipway does not upgrade", was.Kubernetes, now.Kubernetes),
			Remedy: "Set it back",
		})
	}
	for _, old := range was.Artifacts {
		if next, ok := now.Artifacts.Find(old.Name, old.Arch); ok && next.Version != old.Version {
			refusals = append(refusals, Refusal{
				Reason: fmt.Sprintf("the bundle would change the version of %s (%s → %s): this Slipway does not upgrade", old.Name, old.Version, next.Version),
				Remedy: "List the bundle that the cluster was built from",
			})
		}
	}
	return refusals
}

func (v *view) fixedNodes() []Refusal {
	var refusals []Refusal
	for _, h := range v.reachable {
		refuse := func(remedy, reason string, args ...any) {
			refusals = append(refusals, Refusal{h.Name, fmt.Sprintf(reason, args...), remedy})
		}
		id, founder := h.facts.Identity, hasMember(v.cluster.Founders, h.IP())
		switch {
		case id != nil && id.Node != h.Name:
			refuse("Set it back", "the name of node %s cannot change (to %s)", id.Node, h.Name)
		case id != nil && id.Address != h.IP():
			refuse("Set it back", "the address of %s cannot change (%s → %s)", h.Name, id.Address, h.IP())
		case founder && !h.isControlPlane(), id != nil && id.ControlPlane != h.isControlPlane():
			refuse("Set it back", "the role of %s cannot change (to %s)", h.Name, h.Role)
		case !founder && h.isControlPlane():
			refuse("Make it a "+string(spec.Worker)+", or build a new cluster", "%s cannot join the control plane: this Slipway does not add etcd members", h.Name)
		case founder && v.bootstrapped && !h.facts.EtcdData:
			refuse("Take it out of the file to manage the other hosts", "%s has lost its etcd data, and a member must never start without it", h.Name)
		}
	}
	for _, m := range v.cluster.Founders {
		if h := v.controlPlaneAt(m.Address); !v.bootstrapped && (h == nil || h.Name != m.Name) {
			refusals = append(refusals, Refusal{m.Name,
				fmt.Sprintf("the bootstrap began with %s (%s) in the control plane, and the file no longer has it there", m.Name, m.Address),
				"List it again, or start afresh: slipway destroy " + v.cluster.Cluster})
		}
	}
	return refusals
}
