package netpolicy

import (
	"maps"
	"net/netip"
	"slices"

	"github.com/slipway-k8s/slipway/internal/agent/nft"
)

// endpoint is one address of a pod.
type endpoint struct {
	address netip.Addr
	*Pod
	// unidentified says that the API has not told of the pod yet, so its labels are not known.
	unidentified bool
}

// endpoints are those of one family.
type endpoints struct {
	// local are on this node, in order of address.
	local []endpoint
	// byNamespace has the identified ones of all nodes.
	byNamespace map[string][]endpoint
}

// locate finds out which pod has which address. For its own range the node knows better
// than the API, which may still list an address under the pod that had it before.
func locate(in Input) endpoints {
	local, attached := map[netip.Addr]endpoint{}, map[string][]Attachment{}
	for _, a := range in.Attachments {
		if in.Range.Contains(a.Address) {
			local[a.Address] = endpoint{a.Address, &Pod{Namespace: a.Namespace, Name: a.Name}, true}
			attached[a.PodKey()] = append(attached[a.PodKey()], a)
		}
	}
	found := endpoints{byNamespace: map[string][]endpoint{}}
	for i := range in.Pods {
		pod := &in.Pods[i]
		for _, addr := range addressesOf(pod, attached[pod.Key()], local) {
			if nft.FamilyOf(addr) != in.Family {
				continue
			}
			e := endpoint{address: addr, Pod: pod}
			found.byNamespace[pod.Namespace] = append(found.byNamespace[pod.Namespace], e)
			if in.Range.Contains(addr) {
				local[addr] = e
			}
		}
	}
	for _, addr := range slices.SortedFunc(maps.Keys(local), netip.Addr.Compare) {
		found.local = append(found.local, local[addr])
	}
	return found
}

// addressesOf returns those that the node has given to the pod or, without any, those in the API that no other pod has taken.
func addressesOf(pod *Pod, namesakes []Attachment, taken map[netip.Addr]endpoint) []netip.Addr {
	var addrs []netip.Addr
	for _, a := range namesakes {
		if a.Of(*pod) {
			addrs = append(addrs, a.Address)
		}
	}
	if addrs != nil {
		return addrs
	}
	return slices.DeleteFunc(slices.Clone(pod.Addresses), func(addr netip.Addr) bool { return taken[addr].Pod != nil })
}

// selectedBy says that the policy is about the endpoint's pod.
func (e endpoint) selectedBy(p Policy) bool {
	return e.Namespace == p.Namespace && p.Spec.PodSelector.matches(e.Labels)
}

func (e endpoint) servesClusterDNS() bool {
	return e.Namespace == "kube-system" && e.Labels["k8s-app"] == "kube-dns"
}
