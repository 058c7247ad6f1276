// Package networking is the network and dns sections of a cluster file, with the nodes' addresses. It has the
// defaults of each address family, and the rules that keep ranges apart and leave room for every node.
package networking

import (
	"net/netip"

	"github.com/slipway-k8s/slipway/internal/model/clusterfile/validate"
	"github.com/slipway-k8s/slipway/internal/model/yamltree"
)

// Network is the cluster's address plan.
type Network struct {
	// The ranges that pods get their addresses from, one for each family, or with cni none an empty list. Each needs
	// room for every node's part. A node takes the first address of its part, and its probe the last. No range may
	// overlap another or contain a node's address. Default: 10.244.0.0/16 and fd00:10:244::/56.
	PodCIDRs []netip.Prefix `json:"podCIDRs,omitzero"`
	// The ranges that Services get their addresses from, one for each family, the primary first. An IPv4 range is /28
	// or wider, and an IPv6 one /108 to /124, in the same order as podCIDRs. The API has the first address of the
	// first range, and DNS the tenth. Default: 10.96.0.0/12 and fd00:10:96::/112.
	ServiceCIDRs []netip.Prefix `json:"serviceCIDRs,omitempty"`
	// The prefix length of the IPv4 pod range that a joining node gets. Existing nodes keep theirs. Default: 24.
	NodeCIDRMaskSizeIPv4 PrefixLength `json:"nodeCIDRMaskSizeIPv4,omitempty"`
	// The prefix length of the IPv6 pod range that a joining node gets. It can be at most 16 more than that of the
	// whole range. Existing nodes keep theirs. Default: 64.
	NodeCIDRMaskSizeIPv6 PrefixLength `json:"nodeCIDRMaskSizeIPv6,omitempty"`
	// The DNS domain of Services. Default: cluster.local.
	DNSDomain string `json:"dnsDomain,omitempty"`
	// The pod network. With none, it is yours to install. Default: builtin.
	CNI string `json:"cni,omitempty" enum:"builtin,none"`
	// When the built-in pod network tunnels between nodes of one subnet: once it has found that direct routes fail, or
	// always. After a change from always to auto, the nodes try direct routes again. Default: auto.
	Tunnel string `json:"tunnel,omitempty" enum:"auto,always"`
	// The mode of kube-proxy, or none for a pod network that does its work. A running cluster can change between the
	// three modes, but not to or from none. With none, apply does not wait for CoreDNS
	// until one of its pods has been ready. Default: nftables.
	KubeProxy string `json:"kubeProxy,omitempty" enum:"nftables,iptables,ipvs,none"`
}

// PrefixLength is the number of leading bits that the addresses of a range share.
type PrefixLength int

// Always is the value of Network.Tunnel that never tries direct routes.
const Always = "always"

// None is the value of Network.CNI and Network.KubeProxy that leaves the part out.
const None = "none"

// Addresses has one address for each family, the primary first.
type Addresses []netip.Addr

// First returns the primary address, or the zero value if there is none.
func (a Addresses) First() netip.Addr {
	if len(a) == 0 {
		return netip.Addr{}
	}
	return a[0]
}

// APIAddress is the address of the kubernetes Service: the first of the service range.
func (n Network) APIAddress() netip.Addr { return n.serviceAddress(1) }

// DNSAddress is the address of the cluster's DNS Service: the tenth of the service range.
func (n Network) DNSAddress() netip.Addr { return n.serviceAddress(10) }

// DNSUpstreamAddress is the address at which the nodes' DNS caches ask CoreDNS: the eleventh of the service range.
func (n Network) DNSUpstreamAddress() netip.Addr { return n.serviceAddress(11) }

// APIName is the full name of the kubernetes Service.
func (n Network) APIName() string { return "kubernetes.default.svc." + n.DNSDomain }

func (n Network) serviceAddress(nth int) netip.Addr {
	if len(n.ServiceCIDRs) == 0 {
		return netip.Addr{}
	}
	addr := n.ServiceCIDRs[0].Masked().Addr()
	for range nth {
		addr = addr.Next()
	}
	return addr
}

// ReadAddresses reads a node's address, or a list with one for each family. It returns nil for a host name.
func ReadAddresses(e *yamltree.Element) Addresses {
	if validate.IsHostName(e.Text()) {
		return nil
	}
	var addresses Addresses
	families := yamltree.FirstSeen[int]{}
	for _, item := range e.OneOrMany() {
		if validate.IsHostName(item.Text()) {
			item.Fail("a host name stands for all of a node's addresses, so give it alone, and not in a list")
		}
		addr := validate.ReadAddress(item)
		addresses = append(addresses, addr)
		if families.Again(addr.BitLen(), item) != nil {
			e.Fail("give one address, or one IPv4 and one IPv6 address")
		}
	}
	if len(addresses) == 0 {
		e.Fail("give one address, or one IPv4 and one IPv6 address")
	}
	return addresses
}
