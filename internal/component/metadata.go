package component

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/slipway-k8s/slipway/internal/model/clusterfile"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile/nodemeta"
	"github.com/slipway-k8s/slipway/internal/model/state"
)

const (
	controlPlaneRole = "node-role.kubernetes.io/control-plane"
	workerRole       = "node-role.kubernetes.io/worker"
)

// NodeMetadata are the labels, annotations and taints that a Node should have. A
// key that ends in a dash is one that it must not have.
func NodeMetadata(c *clusterfile.Cluster, n clusterfile.Node, system state.System) state.Metadata {
	metadata := state.Metadata{
		Labels:      map[string]string{"slipway/os": system.OS},
		Annotations: map[string]string{"kubeadm.alpha.kubernetes.io/cri-socket": criEndpoint(system)},
	}
	if n.Zone != "" {
		metadata.Labels[corev1.LabelTopologyZone] = n.Zone
	}
	for _, t := range n.Taints {
		metadata.Taints = append(metadata.Taints, state.Taint{Key: t.Key, Value: t.Value, Effect: t.Effect})
	}
	if n.Role == clusterfile.Worker {
		metadata.Labels[workerRole] = ""
	} else {
		metadata.Labels[controlPlaneRole] = ""
	}
	// Without workers, control-plane nodes carry the workloads and their traffic.
	optedOut := n.Taints != nil && len(n.Taints) == 0
	isWorker := func(n clusterfile.Node) bool { return n.Role == clusterfile.Worker }
	if n.Role == clusterfile.ControlPlane && !optedOut && slices.ContainsFunc(c.Nodes, isWorker) {
		metadata.Labels[corev1.LabelNodeExcludeBalancers] = ""
		if !slices.ContainsFunc(metadata.Taints, func(t state.Taint) bool { return strings.TrimSuffix(t.Key, "-") == controlPlaneRole }) {
			metadata.Taints = append(metadata.Taints, state.Taint{Key: controlPlaneRole, Effect: string(corev1.TaintEffectNoSchedule)})
		}
	}
	metadata.Labels = nodemeta.Merge(metadata.Labels, n.Labels)
	metadata.Annotations = nodemeta.Merge(metadata.Annotations, n.Annotations)
	return metadata
}
