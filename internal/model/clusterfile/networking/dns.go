package networking

import (
	"net/netip"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/slipway-k8s/slipway/internal/model/clusterfile/validate"
	"github.com/slipway-k8s/slipway/internal/model/release"
	"github.com/slipway-k8s/slipway/internal/model/yamltree"
)

// DNS says how pods resolve names.
type DNS struct {
	// Whether Slipway runs CoreDNS. With false it leaves the cluster's DNS as it is. Default: true.
	Managed *bool `json:"managed,omitempty"`
	// CoreDNS's whole configuration. It must keep the plugins health and ready at their ports. Default: kubeadm's.
	Corefile string `json:"corefile,omitempty"`
	// How many CoreDNS pods run, at most one on each node. Default: 2.
	Replicas validate.Count `json:"replicas,omitempty"`
	// Whether each node runs a cache in front of CoreDNS. It needs Kubernetes 1.34 or later, and takes the eleventh
	// address of the service range. Default: false.
	NodeCache bool `json:"nodeCache,omitempty"`
	// The server that new pods are told to ask, such as a cache of your own. Default: the tenth address of the
	// service range.
	PodNameserver netip.Addr `json:"podNameserver,omitzero"`
	// The servers that CoreDNS asks for names outside the cluster. Each is ADDRESS or ADDRESS:PORT. Default: those of
	// its host.
	Upstreams []Server `json:"upstreams,omitempty"`
	// Domains that have servers of their own.
	StubZones []StubZone `json:"stubZones,omitempty"`
}

// FirstNodeCacheMinor is the first Kubernetes in which a Service can prefer the client's node without a feature gate.
const FirstNodeCacheMinor = 34

// StubZone is a domain with servers of its own.
type StubZone struct {
	// The domain, such as corp.example.com.
	Name string `json:"name" required:"true"`
	// The servers that CoreDNS asks for it.
	Servers []Server `json:"servers" required:"true"`
}

// Server is a name server's IP address, with or without a port.
type Server string

// Runs reports whether Slipway manages CoreDNS.
func (d DNS) Runs() bool { return d.Managed == nil || *d.Managed }

// Check checks the dns section of a cluster with that domain.
func (d DNS) Check(e *yamltree.Element, domain string, version release.Version) {
	switch cache := e.Get("nodeCache"); {
	case !d.NodeCache:
	case !d.Runs():
		cache.FailKey("has no effect with managed: false, so remove it")
	case version.Major == 1 && version.Minor < FirstNodeCacheMinor:
		cache.FailKey("needs Kubernetes 1.%d or later", FirstNodeCacheMinor)
	}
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
			zone.Get("name").Fail("duplicate zone; it is also on %s", first.Where())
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

// ReadServer reads one, and reports it if pods could not reach it.
func ReadServer(e *yamltree.Element) Server {
	host, _, ok := validate.SplitHostPort(e.ReadText(), 0)
	if addr, err := netip.ParseAddr(host); !ok || err != nil || addr.Zone() != "" || addr.IsUnspecified() || addr.IsLoopback() {
		e.Fail("must be an IP address that pods can reach, with or without a port, such as 192.0.2.53")
	}
	return Server(e.Text())
}
