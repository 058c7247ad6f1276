package spec

import "net/netip"

// Runs says that CoreDNS is Slipway's to run.
func (d DNS) Runs() bool { return d.Managed == nil || *d.Managed }

// Nameservers are those in a pod's resolv.conf.
func (c *Cluster) Nameservers() []netip.Addr {
	if c.DNS.PodNameserver.IsValid() {
		return []netip.Addr{c.DNS.PodNameserver}
	}
	return []netip.Addr{c.Network.DNSAddress()}
}

func (d DNS) check(e *element) {
	for _, key := range []string{"corefile", "replicas"} {
		if !d.Runs() && e.get(key).given() {
			e.get(key).failKey("has no effect with managed: false, so remove it")
		}
	}
}

// readNameserver also takes a link-local address, where a node's own cache listens.
func readNameserver(e *element) netip.Addr {
	addr, err := netip.ParseAddr(readText(e))
	if err != nil || addr.Is4In6() || addr.Zone() != "" || addr.IsUnspecified() || addr.IsLoopback() {
		e.fail("must be an IP address that pods can reach, such as 169.254.20.10")
	}
	return addr
}
