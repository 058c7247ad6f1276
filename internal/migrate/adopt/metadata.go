package adopt

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/slipway-k8s/slipway/internal/model/clusterfile"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile/nodemeta"
)

const (
	rolePrefix       = "node-role.kubernetes.io/"
	controlPlaneRole = rolePrefix + "control-plane"
)

// nodeMetadata returns the labels and taints that people have set on a Node. Those with a prefix
// usually belong to a controller, so they stay on the Node and out of the file.
func nodeMetadata(n corev1.Node, role clusterfile.Role, withWorkers bool) clusterfile.Settings {
	s := clusterfile.Settings{Zone: n.Labels[corev1.LabelTopologyZone], Labels: map[string]string{}}
	for key, value := range n.Labels {
		if !strings.Contains(key, "/") || strings.HasPrefix(key, rolePrefix) && key != rolePrefix+string(role) {
			s.Labels[key] = value
		}
	}
	for _, t := range n.Spec.Taints {
		byKubernetes := strings.HasPrefix(t.Key, "node.kubernetes.io/") || strings.HasPrefix(t.Key, "node.cloudprovider.kubernetes.io/")
		byAutoscaler := strings.HasSuffix(t.Key, "ByClusterAutoscaler")
		if !byKubernetes && !byAutoscaler {
			s.Taints = append(s.Taints, nodemeta.Taint{Key: t.Key, Value: t.Value, Effect: string(t.Effect)})
		}
	}
	if role != clusterfile.ControlPlane || !withWorkers {
		return s
	}
	// Slipway would keep workloads and their traffic off this node.
	usual := nodemeta.Taint{Key: controlPlaneRole, Effect: string(corev1.TaintEffectNoSchedule)}
	switch i := slices.Index(s.Taints, usual); {
	case len(s.Taints) == 0:
		s.Taints = []nodemeta.Taint{}
		return s
	case i >= 0 && len(s.Taints) == 1:
		s.Taints = nil
	case !slices.ContainsFunc(s.Taints, func(t nodemeta.Taint) bool { return t.Key == controlPlaneRole }):
		s.Taints = append(s.Taints, nodemeta.Taint{Key: controlPlaneRole + "-"})
	}
	if _, excluded := n.Labels[corev1.LabelNodeExcludeBalancers]; !excluded {
		s.Labels[corev1.LabelNodeExcludeBalancers+"-"] = ""
	}
	return s
}
