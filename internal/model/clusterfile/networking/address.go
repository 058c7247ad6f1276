package networking

import (
	"net/netip"

	"github.com/slipway-k8s/slipway/internal/model/clusterfile/validate"
	"github.com/slipway-k8s/slipway/internal/model/yamltree"
)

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

func (n Network) serviceAddress(nth int) netip.Addr {
	addr := firstRange(n.ServiceCIDRs).Masked().Addr()
	for range nth {
		addr = addr.Next()
	}
	return addr
}

func firstRange(ranges []netip.Prefix) netip.Prefix {
	if len(ranges) == 0 {
		return netip.Prefix{}
	}
	return ranges[0]
}

// ReadAddresses reads a node's address, or a list with one for each family.
func ReadAddresses(e *yamltree.Element) Addresses {
	var addresses Addresses
	families := yamltree.FirstSeen[int]{}
	for _, item := range e.OneOrMany() {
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
