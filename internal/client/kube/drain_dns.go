package kube

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"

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

// dnsPods are CoreDNS's pods as one node sees them. They leave out the nodes' caches.
type dnsPods struct {
	readyHere      []corev1.Pod
	readyElsewhere bool
	// coming says which pod another node may soon have ready, or is "".
	coming string
}

func (c *Client) dnsPodsFrom(ctx context.Context, node string) (dnsPods, error) {
	list, err := fetch[corev1.PodList](ctx, c.rest.Get().AbsPath(systemPods).Param("labelSelector", state.AppLabel+"="+component.DNSApp))
	var found dnsPods
	for _, pod := range list.Items {
		switch ready, here := describePod(&pod).Ready, pod.Spec.NodeName == node; {
		case staysOnNode(&pod), isBare(&pod) && here:
		case lingers(pod):
			if !here { // Its successor may not exist yet.
				found.coming = cmp.Or(found.coming, pod.Name+" is being replaced")
			}
		case ready && here:
			found.readyHere = append(found.readyHere, pod)
		case ready:
			found.readyElsewhere = true
		case !here:
			found.coming = pod.Name + " is starting"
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

// EvictDNS asks for the eviction of a node's ready CoreDNS pods, unless they are the last and another is on its way. It then
// says what it waits for. Drains that run together must share the turn, or each would count on the other's pod.
func (c *Client) EvictDNS(ctx context.Context, node string, turn sync.Locker) (string, error) {
	if dns, err := c.dnsPodsFrom(ctx, node); len(dns.readyHere) == 0 {
		return "", err
	}
	turn.Lock()
	defer turn.Unlock()
	dns, err := c.dnsPodsFrom(ctx, node)
	if dns.coming != "" && !dns.readyElsewhere {
		return "it has the only ready CoreDNS pod, and " + dns.coming, err
	}
	for _, pod := range dns.readyHere {
		_, failure := c.evict(ctx, &pod) // The rest of the drain waits for one that a budget protects.
		err = errors.Join(err, failure)
	}
	return "", err
}
