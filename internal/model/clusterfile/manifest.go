package clusterfile

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/slipway-k8s/slipway/internal/model/yamltree"
)

// Identity is the pod's namespace and name, once Cluster.Resolve has read any file.
func (p OwnPod) Identity() (namespace, name string) {
	pod := p.Manifest.Decode()
	return cmp.Or(pod.Namespace, corev1.NamespaceDefault), cmp.Or(pod.Name, p.Name)
}

// manifests reads the static pods that are given as files. It also reports two pods of one name on the
// same node, since a kubelet would run only one.
func (r *resolver) manifests(c *Cluster) {
	named := map[[2]string][]OwnPod{}
	for i, pod := range pointers(c.StaticPods) {
		field := fmt.Sprintf("staticPods[%d].manifest", i)
		readLocalFile(r, field, &pod.Manifest, nil)
		namespace, name := pod.Identity()
		for _, other := range named[[2]string{namespace, name}] {
			if slices.ContainsFunc(c.Nodes, func(n Node) bool { return pod.Takes(n) && other.Takes(n) }) {
				err := fmt.Errorf("%s is the pod %s/%s too, on the same node", yamltree.Quote(other.Name), namespace, name)
				r.report(reference{field: field}, err)
			}
		}
		named[[2]string{namespace, name}] = append(named[[2]string{namespace, name}], *pod)
	}
}

// Decode returns the Pod, once Cluster.Resolve has read any file.
func (m Manifest) Decode() (pod corev1.Pod) {
	_ = json.Unmarshal(m.Pod, &pod) // it was checked against this type
	return pod
}
