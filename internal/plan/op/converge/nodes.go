package converge

import (
	"github.com/slipway-k8s/slipway/internal/component"
	"github.com/slipway-k8s/slipway/internal/model/state"
	"github.com/slipway-k8s/slipway/internal/plan"
	"github.com/slipway-k8s/slipway/internal/plan/action"
	"github.com/slipway-k8s/slipway/internal/plan/desired"
	"github.com/slipway-k8s/slipway/internal/plan/snapshot"
)

// SyncNodeMetadata keeps each Node's labels, annotations and taints.
func SyncNodeMetadata(v *desired.View) plan.Verdict {
	var steps []plan.Step
	for _, h := range v.Managed {
		node, registered := v.Nodes()[h.Name]
		r := v.RenderingOf(h)
		synced := registered && r.SyncedMetadata != nil && r.SyncedMetadata.Equal(node.Metadata)
		if synced || !registered && !v.Has(h, component.Kubelet) {
			continue
		}
		want := component.NodeMetadata(v.Members, *h.Node, h.Facts.System)
		if next := action.MergeMetadata(node.Metadata, want); registered && next.Equal(node.Metadata) {
			r.SyncedMetadata = &next
			continue
		}
		set := action.SetNodeMetadata{Node: h.Name, Metadata: want}
		steps = append(steps, h.NodeStep(plan.KindNode, "set labels, annotations and taints", set))
	}
	return plan.Offer(steps...)
}

// Uncordon lifts a cordon that an interrupted run left, and no one else's.
func Uncordon(v *desired.View) plan.Verdict {
	var steps []plan.Step
	for _, h := range v.Managed {
		if v.Node(h).CordonedBySlipway && v.Has(h, component.Kubelet) && !queueKeepsCordon(v, h) && !awaitsOperator(v, h) {
			steps = append(steps, uncordonStep(v, h))
		}
	}
	return plan.Offer(steps...)
}

// awaitsOperator says that a worker's new kube-proxy may be unproven, which an unattended run leaves to the upgrade.
func awaitsOperator(v *desired.View, h *snapshot.Host) bool {
	return v.Policy.Unattended && v.TakesProxyUnderDrain(h)
}

// uncordonStep first proves a worker's new kube-proxy, which the earlier run may have left broken.
func uncordonStep(v *desired.View, h *snapshot.Host) plan.Step {
	uncordon := action.Uncordon{Node: h.Name}
	upgrade := v.ProxyUpgradeOn(h)
	if upgrade == nil || !v.Node(h).Drained || !v.Node(h).Ready || !v.Has(h, component.Images) {
		return h.NodeStep(plan.KindCordon, "lift the cordon of an earlier run", uncordon)
	}
	upgrade.Resumed = true
	step := h.NodeStep(plan.KindCordon, "update kube-proxy, and lift the cordon of an earlier run", *upgrade, uncordon)
	step.Undo = []action.Action{uncordon}
	return step
}

func queueKeepsCordon(v *desired.View, h *snapshot.Host) bool {
	e := v.Queued.Find(h.Name)
	return e != nil && e.Stage != state.Queued
}
