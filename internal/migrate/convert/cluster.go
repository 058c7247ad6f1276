package convert

import (
	"net/netip"
	"strings"

	"github.com/slipway-k8s/slipway/internal/model/clusterfile"
	"github.com/slipway-k8s/slipway/internal/model/release"
)

// name gives the cluster the user's name, or else the input's, or else the tool's default.
func (c *conversion) name(v *value, fallback string) {
	switch {
	case c.in.Name != "":
		v.explain("--name replaces it")
		c.cluster.Name = c.in.Name
		if reason := c.objection(func(trial *clusterfile.Cluster) { trial.Name = c.in.Name }); reason != "" {
			c.fail(nil, "--name: "+reason)
		}
	case v.wantText():
		if !c.setCluster(func(cluster *clusterfile.Cluster) { cluster.Name = strings.ToLower(v.text()) }, v) {
			c.fail(v, "Slipway cannot use this name; give one with --name")
		}
	case fallback == "":
		c.fail(v, "the cluster has no name; give one with --name")
	default:
		c.cluster.Name = fallback
	}
}

// version gives the cluster the user's version, or else text, which v stands for.
func (c *conversion) version(v *value, text string) {
	version, err := release.ParseVersion(text)
	switch {
	case c.in.Kubernetes != release.Version{}:
		v.explain("--kubernetes replaces it")
		version, v = c.in.Kubernetes, nil
	case err != nil:
		c.fail(v, "there is no full Kubernetes version such as v1.34.3; give one with --kubernetes")
		return
	}
	consume(v)
	c.cluster.Kubernetes = version
	if reason := c.objection(func(trial *clusterfile.Cluster) { trial.Kubernetes = version }); reason != "" {
		c.fail(v, reason+"; give another with --kubernetes")
	}
}

// ranges sets the pod and service ranges: the user's, the input's, or the tool's own defaults.
func (c *conversion) ranges(pods *value, defaultPods string, services *value, defaultServices string) {
	c.cluster.Network.PodCIDRs = c.readRange(c.in.PodRange, "--pod-cidr", pods, defaultPods)
	c.cluster.Network.ServiceCIDRs = c.readRange(c.in.ServiceRange, "--service-cidr", services, defaultServices)
}

// readRange never puts a default in the place of a range that it cannot read.
func (c *conversion) readRange(chosen netip.Prefix, flag string, v *value, fallback string) []netip.Prefix {
	if chosen.IsValid() {
		v.explain(flag + " replaces it")
		return []netip.Prefix{chosen}
	}
	text := v.text()
	if !v.given() {
		text = fallback
	}
	parts := strings.Split(text, ",")
	for _, part := range parts {
		if prefix, err := netip.ParsePrefix(strings.TrimSpace(part)); err == nil && prefix.Addr().Is4() {
			if consume(v); len(parts) > 1 {
				v.refuse("only its first IPv4 range is carried over")
			}
			return []netip.Prefix{prefix.Masked()}
		}
	}
	c.fail(v, "there is no IPv4 range; give one with "+flag)
	return nil
}

func (c *conversion) dnsDomain(v *value) {
	if v.wantText() {
		c.setCluster(func(cluster *clusterfile.Cluster) { cluster.Network.DNSDomain = v.text() }, v)
	}
}

// endpoint sets the outside balancer. The port may be part of the host.
func (c *conversion) endpoint(host, port *value) {
	if !host.wantText() {
		return
	}
	endpoint := host.text()
	if port.wantText() {
		endpoint += ":" + port.text()
	}
	c.setCluster(func(cluster *clusterfile.Cluster) { cluster.API.Endpoint = endpoint }, host, port)
}

func (c *conversion) extraNames(names ...*value) {
	for _, name := range names {
		if name.wantText() {
			c.setCluster(func(cluster *clusterfile.Cluster) {
				cluster.API.ExtraNames = appendNew(cluster.API.ExtraNames, name.text())
			}, name)
		}
	}
}
