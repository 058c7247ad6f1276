package kube

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/slipway-k8s/slipway/internal/component"
	"github.com/slipway-k8s/slipway/internal/model/state"
)

// lingers says that a pod is one of CoreDNS's that has been evicted. It has left the Service's endpoints, and for
// a few seconds still answers the nodes that are late to learn of that. It needs its host for this, but not the kubelet.
func lingers(p corev1.Pod) bool {
	return p.Namespace == metav1.NamespaceSystem && p.Labels[state.AppLabel] == component.DNSApp && p.DeletionTimestamp != nil
}

// dnsPods are CoreDNS's pods as one node sees them. They leave out the evicted ones, and the nodes' caches.
type dnsPods struct {
	readyHere, readyElsewhere bool
	// starting names one on another node that is not ready, or is "".
	starting string
}

func (c *Client) dnsPodsFrom(ctx context.Context, node string) (dnsPods, error) {
	list, err := fetch[corev1.PodList](ctx, c.rest.Get().AbsPath(systemPods).Param("labelSelector", state.AppLabel+"="+component.DNSApp))
	var found dnsPods
	for _, pod := range list.Items {
		switch ready, here := describePod(&pod).Ready, pod.Spec.NodeName == node; {
		case lingers(pod) || staysOnNode(&pod):
		case ready && here:
			found.readyHere = true
		case ready:
			found.readyElsewhere = true
		case !here:
			found.starting = pod.Name
		}
	}
	return found, err
}

// withoutRelieved leaves out the lingering ones of a node's pods, if their traffic has moved to a ready pod elsewhere.
// Without one, kube-proxy goes on using them until they end.
func (c *Client) withoutRelieved(ctx context.Context, node string, pods []corev1.Pod) ([]corev1.Pod, error) {
	if !slices.ContainsFunc(pods, lingers) {
		return pods, nil
	}
	dns, err := c.dnsPodsFrom(ctx, node)
	if dns.readyElsewhere {
		pods = slices.DeleteFunc(pods, lingers)
	}
	return pods, err
}

// StartingDNS names a CoreDNS pod that is not ready yet, if a node has all those that are. Otherwise it returns "".
func (c *Client) StartingDNS(ctx context.Context, node string) (string, error) {
	dns, err := c.dnsPodsFrom(ctx, node)
	if dns.readyElsewhere || !dns.readyHere {
		return "", err
	}
	return dns.starting, err
}
