package component

import (
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/slipway-k8s/slipway/internal/spec"
	"github.com/slipway-k8s/slipway/internal/state"
)

const (
	controlPlaneRole = "node-role.kubernetes.io/control-plane"
	workerRole       = "node-role.kubernetes.io/worker"
)

// NodeMarks are the labels, annotations and taints that a Node should have. A
// key that ends in a dash is one that it must not have.
func NodeMarks(c *spec.Cluster, n spec.Node, system state.System) state.Marks {
	marks := state.Marks{
		Labels:      map[string]string{"slipway/os": system.OS},
		Annotations: map[string]string{"kubeadm.alpha.kubernetes.io/cri-socket": criEndpoint(system)},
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
		if !slices.ContainsFunc(marks.Taints, func(t state.Taint) bool { return strings.TrimSuffix(t.Key, "-") == controlPlaneRole }) {
			marks.Taints = append(marks.Taints, state.Taint{Key: controlPlaneRole, Effect: string(corev1.TaintEffectNoSchedule)})
		}
	}
	override(marks.Labels, n.Labels)
	override(marks.Annotations, n.Annotations)
	return marks
}

func override(defaults, user map[string]string) {
	for key := range user {
		delete(defaults, strings.TrimSuffix(key, "-"))
	}
	maps.Copy(defaults, user)
}
