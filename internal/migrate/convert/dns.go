package convert

import (
	"fmt"
	"net/netip"
	"slices"
	"strconv"

	"github.com/slipway-k8s/slipway/internal/lib/lists"
	"github.com/slipway-k8s/slipway/internal/migrate/convert/input"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile/networking"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile/validate"
)

func (c *conversion) dnsDomain(v *input.Value) {
	if v.WantText() {
		c.setCluster(func(cluster *clusterfile.Cluster) { cluster.Network.DNSDomain = v.Text() }, v)
	}
}

func (c *conversion) dnsUpstreams(list *input.Value) {
	for _, server := range list.List() {
		if server.WantText() {
			c.setCluster(func(cluster *clusterfile.Cluster) {
				cluster.DNS.Upstreams = lists.AppendNew(cluster.DNS.Upstreams, networking.Server(server.Text()))
			}, server)
		}
	}
}

// stubZone sends the questions for a domain, which from stands for, to a list of servers. The first list for a domain counts.
func (c *conversion) stubZone(domain string, from, servers *input.Value) {
	zone := networking.StubZone{Name: domain}
	for _, server := range servers.List() {
		zone.Servers = append(zone.Servers, networking.Server(server.Text()))
	}
	if slices.ContainsFunc(c.cluster.DNS.StubZones, func(z networking.StubZone) bool { return z.Name == domain }) {
		from.Explain("the zone has servers already")
		return
	}
	c.setCluster(func(cluster *clusterfile.Cluster) { cluster.DNS.StubZones = append(cluster.DNS.StubZones, zone) }, from, servers)
}

func (c *conversion) dnsReplicas(v *input.Value) {
	if count, err := strconv.Atoi(v.Text()); err == nil && count > 0 {
		c.setCluster(func(cluster *clusterfile.Cluster) { cluster.DNS.Replicas = validate.Count(count) }, v)
	} else {
		v.Explain("dns.replicas takes a number above 0")
	}
}

func (c *conversion) podNameserver(v *input.Value) {
	if addr, err := netip.ParseAddr(v.Text()); err == nil {
		c.setCluster(func(cluster *clusterfile.Cluster) { cluster.DNS.PodNameserver = addr }, v)
	} else {
		v.Explain("dns.podNameserver takes one address")
	}
}

// nodeCache turns the cache on each node on. from is nil where the other tool has one by default.
func (c *conversion) nodeCache(from *input.Value) {
	if c.cluster.Kubernetes.Minor >= networking.FirstNodeCacheMinor {
		c.setCluster(func(cluster *clusterfile.Cluster) { cluster.DNS.NodeCache = true }, from)
	} else {
		from.Refuse(fmt.Sprintf("dns.nodeCache needs Kubernetes 1.%d or later", networking.FirstNodeCacheMinor))
	}
}

// nodeCacheSwitch carries over a switch that is on by default.
func (c *conversion) nodeCacheSwitch(v *input.Value) {
	switch {
	case !v.Given():
		c.nodeCache(nil)
	case v.Says(true):
		c.nodeCache(v)
	default:
		v.ReadSwitch()
	}
}

// ownDNS leaves the cluster's DNS to the user, as the field does. Call it in place of the other settings of CoreDNS.
func (c *conversion) ownDNS(from *input.Value) {
	c.setCluster(func(cluster *clusterfile.Cluster) { cluster.DNS.Managed = new(false) }, from)
}
