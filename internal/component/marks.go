package component

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/slipway-k8s/slipway/internal/layout"
	"github.com/slipway-k8s/slipway/internal/spec"
	"github.com/slipway-k8s/slipway/internal/state"
)

const (
	controlPlaneRole = "node-role.kubernetes.io/control-plane"
	workerRole       = "node-role.kubernetes.io/worker"
)

// NodeMarks are the labels, annotations and taints that a Node should have.
func NodeMarks(c *spec.Cluster, n spec.Node) state.Marks {
	marks := state.Marks{
		Labels:      map[string]string{},
		Annotations: map[string]string{"kubeadm.alpha.kubernetes.io/cri-socket": layout.CRIEndpoint},
	}
	if n.Zone != "" {
		marks.Labels[corev1.LabelTopologyZone] = n.Zone
	}
	for _, t := range n.Taints {
		marks.Taints = append(marks.Taints, state.Taint{Key: t.Key, Value: t.Value, Effect: t.Effect})
	}
	if n.Role == spec.Worker {
		marks.Labels[workerRole] = ""
	} else {
		marks.Labels[controlPlaneRole] = ""
	}
	// Without workers, control-plane nodes carry the workloads and their traffic.
	optedOut := n.Taints != nil && len(n.Taints) == 0
	if n.Role == spec.ControlPlane && !optedOut && slices.ContainsFunc(c.Nodes, func(n spec.Node) bool { return n.Role == spec.Worker }) {
		marks.Labels[corev1.LabelNodeExcludeBalancers] = ""
		if !slices.ContainsFunc(marks.Taints, func(t state.Taint) bool { return t.Key == controlPlaneRole }) {
			marks.Taints = append(marks.Taints, state.Taint{Key: controlPlaneRole, Effect: string(corev1.TaintEffectNoSchedule)})
		}
	}
	maps.Copy(marks.Labels, n.Labels)
	maps.Copy(marks.Annotations, n.Annotations)
	return marks
}
