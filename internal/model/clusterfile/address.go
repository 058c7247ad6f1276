package clusterfile

import "net/netip"

// IP is the node's address inside the cluster.
func (n Node) IP() netip.Addr { return n.Address.First() }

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
