package spec

import (
	"net/netip"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"
)

// Runs says that CoreDNS is Slipway's to run.
func (d DNS) Runs() bool { return d.Managed == nil || *d.Managed }

// Nameservers are those in a pod's resolv.conf.
func (c *Cluster) Nameservers() []netip.Addr {
	if c.DNS.PodNameserver.IsValid() {
		return []netip.Addr{c.DNS.PodNameserver}
	}
	return []netip.Addr{c.Network.DNSAddress()}
}

func (d DNS) check(e *element, domain string) {
	for _, key := range []string{"corefile", "replicas", "upstreams", "stubZones"} {
		switch given := e.get(key).given(); {
		case given && !d.Runs():
			e.get(key).failKey("has no effect with managed: false, so remove it")
		case given && d.Corefile != "" && key != "corefile" && key != "replicas":
			e.get(key).failKey("has no effect beside corefile, which is CoreDNS's whole configuration")
		}
	}
	seen, lists := firstSeen[string]{}, []*element{e.get("upstreams")}
	for _, zone := range e.get("stubZones").items() {
		name := strings.ToLower(strings.TrimSuffix(zone.get("name").text(), "."))
		if len(validation.IsDNS1123Subdomain(name)) > 0 || name == domain {
			zone.get("name").fail("must be a domain other than the cluster's, such as corp.example.com")
		} else if first := seen.again(name, zone); first != nil {
			zone.get("name").fail("duplicate zone; it is also on line %d", first.line())
		}
		lists = append(lists, zone.get("servers"))
	}
	const mostServers = 15 // CoreDNS's limit
	for i, list := range lists {
		if count := len(list.items()); count > mostServers || count == 0 && i > 0 {
			list.fail("give from 1 to %d servers", mostServers)
		}
	}
}

func readServer(e *element) Server {
	host, _, ok := splitHostPort(e.ReadText(), 0)
	if addr, err := netip.ParseAddr(host); !ok || err != nil || addr.Zone() != "" || addr.IsUnspecified() || addr.IsLoopback() {
		e.fail("must be an IP address that pods can reach, with or without a port, such as 192.0.2.53")
	}
	return Server(e.text())
}

// readNameserver also takes a link-local address, where a node's own cache listens.
func readNameserver(e *element) netip.Addr {
	addr, err := netip.ParseAddr(e.ReadText())
	if err != nil || addr.Is4In6() || addr.Zone() != "" || addr.IsUnspecified() || addr.IsLoopback() {
		e.fail("must be an IP address that pods can reach, such as 169.254.20.10")
	}
	return addr
}
