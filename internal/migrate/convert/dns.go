package convert

import (
	"fmt"
	"net/netip"
	"slices"
	"strconv"

	"github.com/slipway-k8s/slipway/internal/model/clusterfile"
)

func (c *conversion) dnsDomain(v *value) {
	if v.wantText() {
		c.setCluster(func(cluster *clusterfile.Cluster) { cluster.Network.DNSDomain = v.text() }, v)
	}
}

func (c *conversion) dnsUpstreams(list *value) {
	for _, server := range list.list() {
		if server.wantText() {
			c.setCluster(func(cluster *clusterfile.Cluster) {
				cluster.DNS.Upstreams = appendNew(cluster.DNS.Upstreams, clusterfile.Server(server.text()))
			}, server)
		}
	}
}

// stubZone sends the questions for a domain, which from stands for, to a list of servers. The first list for a domain counts.
func (c *conversion) stubZone(domain string, from, servers *value) {
	zone := clusterfile.StubZone{Name: domain}
	for _, server := range servers.list() {
		zone.Servers = append(zone.Servers, clusterfile.Server(server.text()))
	}
	if slices.ContainsFunc(c.cluster.DNS.StubZones, func(z clusterfile.StubZone) bool { return z.Name == domain }) {
		from.explain("the zone has servers already")
		return
	}
	c.setCluster(func(cluster *clusterfile.Cluster) { cluster.DNS.StubZones = append(cluster.DNS.StubZones, zone) }, from, servers)
}

func (c *conversion) dnsReplicas(v *value) {
	if count, err := strconv.Atoi(v.text()); err == nil && count > 0 {
		c.setCluster(func(cluster *clusterfile.Cluster) { cluster.DNS.Replicas = clusterfile.Count(count) }, v)
	} else {
		v.explain("dns.replicas takes a number above 0")
	}
}

func (c *conversion) podNameserver(v *value) {
	if addr, err := netip.ParseAddr(v.text()); err == nil {
		c.setCluster(func(cluster *clusterfile.Cluster) { cluster.DNS.PodNameserver = addr }, v)
	} else {
		v.explain("dns.podNameserver takes one address")
	}
}

// nodeCache turns the cache on each node on. from is nil where the other tool has one by default.
func (c *conversion) nodeCache(from *value) {
	if c.cluster.Kubernetes.Minor >= clusterfile.FirstNodeCacheMinor {
		c.setCluster(func(cluster *clusterfile.Cluster) { cluster.DNS.NodeCache = true }, from)
	} else {
		from.refuse(fmt.Sprintf("dns.nodeCache needs Kubernetes 1.%d or later", clusterfile.FirstNodeCacheMinor))
	}
}

// nodeCacheSwitch carries over a switch that is on by default.
func (c *conversion) nodeCacheSwitch(v *value) {
	switch {
	case !v.given():
		c.nodeCache(nil)
	case v.says(true):
		c.nodeCache(v)
	default:
		v.readSwitch()
	}
}

// ownDNS leaves the cluster's DNS to the user, as the field does. Call it in place of the other settings of CoreDNS.
func (c *conversion) ownDNS(from *value) {
	c.setCluster(func(cluster *clusterfile.Cluster) { cluster.DNS.Managed = new(false) }, from)
}
