package kube

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/slipway-k8s/slipway/internal/model/state"
)

const dnsApp = "kube-dns"

// lingers says that a pod is one of CoreDNS's that has been evicted. It has left the Service's endpoints, and for
// a few seconds still answers the nodes that are late to learn of that. It needs its host for this, but not the kubelet.
func lingers(p corev1.Pod) bool {
	return p.Namespace == metav1.NamespaceSystem && p.Labels[state.AppLabel] == dnsApp && p.DeletionTimestamp != nil
}

// StartingDNS names a CoreDNS pod that is not ready yet, if a node has all those that are. Otherwise it returns "".
func (c *Client) StartingDNS(ctx context.Context, node string) (string, error) {
	list, err := fetch[corev1.PodList](ctx, c.rest.Get().AbsPath(systemPods).Param("labelSelector", state.AppLabel+"="+dnsApp))
	var starting string
	var servesHere bool
	for _, pod := range slices.DeleteFunc(list.Items, lingers) {
		switch ready, here := describePod(&pod).Ready, pod.Spec.NodeName == node; {
		case ready && !here:
			return "", nil
		case ready:
			servesHere = true
		case !here && !staysOnNode(&pod):
			starting = pod.Name
		}
	}
	if !servesHere {
		return "", err
	}
	return starting, nil
}
