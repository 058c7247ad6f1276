package clusterfile

import (
	"net/netip"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/slipway-k8s/slipway/internal/model/clusterfile/validate"
	"github.com/slipway-k8s/slipway/internal/model/yamltree"
)

// Runs reports whether Slipway manages CoreDNS.
func (d DNS) Runs() bool { return d.Managed == nil || *d.Managed }

// Nameservers returns the DNS servers that a pod's resolv.conf lists.
func (c *Cluster) Nameservers() []netip.Addr {
	if c.DNS.PodNameserver.IsValid() {
		return []netip.Addr{c.DNS.PodNameserver}
	}
	return []netip.Addr{c.Network.DNSAddress()}
}

func (d DNS) check(e *yamltree.Element, domain string) {
	for _, key := range []string{"corefile", "replicas", "upstreams", "stubZones"} {
		switch given := e.Get(key).Given(); {
		case given && !d.Runs():
			e.Get(key).FailKey("has no effect with managed: false, so remove it")
		case given && d.Corefile != "" && key != "corefile" && key != "replicas":
			e.Get(key).FailKey("has no effect beside corefile, which is CoreDNS's whole configuration")
		}
	}
	seen, lists := yamltree.FirstSeen[string]{}, []*yamltree.Element{e.Get("upstreams")}
	for _, zone := range e.Get("stubZones").Items() {
		name := strings.ToLower(strings.TrimSuffix(zone.Get("name").Text(), "."))
		if len(validation.IsDNS1123Subdomain(name)) > 0 || name == domain {
			zone.Get("name").Fail("must be a domain other than the cluster's, such as corp.example.com")
		} else if first := seen.Again(name, zone); first != nil {
			zone.Get("name").Fail("duplicate zone; it is also on line %d", first.Line())
		}
		lists = append(lists, zone.Get("servers"))
	}
	const mostServers = 15 // CoreDNS's limit
	for i, list := range lists {
		if count := len(list.Items()); count > mostServers || count == 0 && i > 0 {
			list.Fail("give from 1 to %d servers", mostServers)
		}
	}
}

func readServer(e *yamltree.Element) Server {
	host, _, ok := validate.SplitHostPort(e.ReadText(), 0)
	if addr, err := netip.ParseAddr(host); !ok || err != nil || addr.Zone() != "" || addr.IsUnspecified() || addr.IsLoopback() {
		e.Fail("must be an IP address that pods can reach, with or without a port, such as 192.0.2.53")
	}
	return Server(e.Text())
}
