//go:build e2e

package podnet

import (
	"fmt"
	"math/rand/v2"
	"net/netip"
	"slices"

	corev1 "k8s.io/api/core/v1"
	networking "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// What NetworkPolicy means, in Kubernetes' own types and with its own selectors. It shares nothing with the compiler.

func namespaceLabels(name string) map[string]string { return map[string]string{"app": name[:1]} }

func selects(selector *metav1.LabelSelector, have map[string]string) bool {
	return must(metav1.LabelSelectorAsSelector(selector)).Matches(labels.Set(have))
}

// allowed is this node's verdict on a UDP connection. The other node's pods are that node's business.
func allowed(policies []networking.NetworkPolicy, from, to *end, family int, port uint16) bool {
	permits := func(pod, peer *end, direction networking.PolicyType) bool {
		isolated := false
		for _, p := range policies {
			if p.Namespace != pod.Namespace || !selects(&p.Spec.PodSelector, pod.Labels) || !slices.Contains(p.Spec.PolicyTypes, direction) {
				continue
			}
			isolated = true
			rules := p.Spec.Ingress
			if direction == networking.PolicyTypeEgress {
				rules = nil
				for _, r := range p.Spec.Egress {
					rules = append(rules, networking.NetworkPolicyIngressRule{From: r.To, Ports: r.Ports})
				}
			}
			for _, r := range rules {
				isPeer := func(listed networking.NetworkPolicyPeer) bool { return names(listed, p.Namespace, peer, family) }
				isPort := func(listed networking.NetworkPolicyPort) bool { return covers(listed, to, port) }
				if (len(r.From) == 0 || slices.ContainsFunc(r.From, isPeer)) && (len(r.Ports) == 0 || slices.ContainsFunc(r.Ports, isPort)) {
					return true
				}
			}
		}
		return !isolated
	}
	return (!from.local || permits(from, to, networking.PolicyTypeEgress)) && (!to.local || permits(to, from, networking.PolicyTypeIngress))
}

func names(listed networking.NetworkPolicyPeer, namespace string, peer *end, family int) bool {
	contains := func(cidr string) bool { return netip.MustParsePrefix(cidr).Contains(peer.Addresses[family]) }
	switch {
	case listed.IPBlock != nil:
		return contains(listed.IPBlock.CIDR) && !slices.ContainsFunc(listed.IPBlock.Except, contains)
	case peer.Namespace == "", listed.PodSelector != nil && !selects(listed.PodSelector, peer.Labels):
		return false
	case listed.NamespaceSelector == nil:
		return peer.Namespace == namespace
	}
	return selects(listed.NamespaceSelector, namespaceLabels(peer.Namespace))
}

func covers(listed networking.NetworkPolicyPort, to *end, port uint16) bool {
	switch {
	case *listed.Protocol != corev1.ProtocolUDP:
		return false
	case listed.Port == nil:
		return true
	case listed.Port.Type == intstr.String:
		return len(to.Ports) > 0 && to.Ports[0].Name == listed.Port.StrVal && to.Ports[0].Protocol == "UDP" && to.Ports[0].Number == port
	case listed.EndPort != nil:
		return listed.Port.IntVal <= int32(port) && int32(port) <= *listed.EndPort
	}
	return listed.Port.IntVal == int32(port)
}

func denyAll(namespace string) networking.NetworkPolicy {
	return networking.NetworkPolicy{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "deny-all", ResourceVersion: "1"},
		Spec:       networking.NetworkPolicySpec{PolicyTypes: []networking.PolicyType{networking.PolicyTypeIngress, networking.PolicyTypeEgress}},
	}
}

func pick[T any](r *rand.Rand, choices ...T) T { return choices[r.IntN(len(choices))] }

// upTo makes a list of any length from none to most.
func upTo[T any](r *rand.Rand, most int, one func(*rand.Rand) T) (list []T) {
	for range r.IntN(most + 1) {
		list = append(list, one(r))
	}
	return list
}

func randomPolicies(r *rand.Rand) (policies []networking.NetworkPolicy) {
	for i := range 1 + r.IntN(4) {
		p := denyAll(pick(r, "red", "blue"))
		p.Name, p.Spec.PodSelector = fmt.Sprint("policy", i), *randomSelector(r)
		p.Spec.PolicyTypes = pick(r, p.Spec.PolicyTypes, p.Spec.PolicyTypes[:1], p.Spec.PolicyTypes[1:])
		p.Spec.Ingress = upTo(r, 2, func(r *rand.Rand) networking.NetworkPolicyIngressRule {
			return networking.NetworkPolicyIngressRule{From: upTo(r, 3, randomPeer), Ports: upTo(r, 2, randomPort)}
		})
		p.Spec.Egress = upTo(r, 2, func(r *rand.Rand) networking.NetworkPolicyEgressRule {
			return networking.NetworkPolicyEgressRule{To: upTo(r, 3, randomPeer), Ports: upTo(r, 2, randomPort)}
		})
		policies = append(policies, p)
	}
	return policies
}

func randomSelector(r *rand.Rand) *metav1.LabelSelector {
	requires := func(operator metav1.LabelSelectorOperator, values ...string) *metav1.LabelSelector {
		return &metav1.LabelSelector{MatchExpressions: []metav1.LabelSelectorRequirement{{Key: "app", Operator: operator, Values: values}}}
	}
	return pick(r, &metav1.LabelSelector{}, &metav1.LabelSelector{}, &metav1.LabelSelector{MatchLabels: map[string]string{"app": pick(r, "a", "b")}},
		requires("In", "a", "r"), requires("NotIn", "b"), requires("Exists"), requires("DoesNotExist"))
}

func randomPeer(r *rand.Rand) networking.NetworkPolicyPeer {
	block := pick(r,
		networking.IPBlock{CIDR: "0.0.0.0/0", Except: []string{"10.244.1.0/30", "10.244.6.0/24"}},
		networking.IPBlock{CIDR: "10.244.0.0/22", Except: []string{"10.244.1.4/32"}},
		networking.IPBlock{CIDR: "10.244.6.8/32"},
		networking.IPBlock{CIDR: "::/0", Except: []string{"fd00:1::3/128", "fd00:4::/32"}},
		networking.IPBlock{CIDR: "fd00:4::/30"})
	return pick(r, networking.NetworkPolicyPeer{IPBlock: &block}, networking.NetworkPolicyPeer{PodSelector: randomSelector(r)},
		networking.NetworkPolicyPeer{NamespaceSelector: randomSelector(r)},
		networking.NetworkPolicyPeer{NamespaceSelector: randomSelector(r), PodSelector: randomSelector(r)})
}

func randomPort(r *rand.Rand) networking.NetworkPolicyPort {
	port := pick(r, networking.NetworkPolicyPort{}, networking.NetworkPolicyPort{Port: new(intstr.FromString("named"))},
		networking.NetworkPolicyPort{Port: new(intstr.FromInt(pick(r, 80, 90)))},
		networking.NetworkPolicyPort{Port: new(intstr.FromInt(81)), EndPort: new(pick[int32](r, 89, 90))})
	port.Protocol = new(pick(r, corev1.ProtocolUDP, corev1.ProtocolUDP, corev1.ProtocolUDP, corev1.ProtocolTCP))
	return port
}
