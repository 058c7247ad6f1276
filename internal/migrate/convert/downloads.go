package convert

import (
	"slices"
	"strings"

	"github.com/slipway-k8s/slipway/internal/model/clusterfile"
	"github.com/slipway-k8s/slipway/internal/model/release"
)

// imageRepository sets the registry that has upstream's images. It needs no TLS if the scheme is "http://".
func (c *conversion) imageRepository(scheme string, v *value) {
	if v.text() == release.ImageRepository {
		consume(v)
	} else if v.wantText() {
		c.setCluster(func(cluster *clusterfile.Cluster) { cluster.Artifacts.ImageRepository = scheme + v.text() }, v)
	}
}

// mirrors gives every node the mirrors of a registry, whose name from stands for. It needs all the nodes.
func (c *conversion) mirrors(registry string, from *value, mirrors []*value) {
	if registry == "*" {
		registry = "_default"
	}
	entry := clusterfile.Registry{Name: registry}
	for _, mirror := range mirrors {
		url := mirror.text()
		if !strings.Contains(url, "://") {
			url = "https://" + url
		}
		entry.Mirrors = append(entry.Mirrors, url)
	}
	listed := slices.ContainsFunc(c.cluster.Runtime.Registries, func(r clusterfile.Registry) bool { return r.Name == registry })
	if len(mirrors) == 0 || listed {
		return
	}
	add := func(s *clusterfile.Settings) { s.Runtime.Registries = append(s.Runtime.Registries, entry) }
	c.set(c.everywhere(), add, append([]*value{from}, mirrors...)...)
}

// httpProxy sets the one proxy that Slipway has, and the lists, joined by commas, of what is reached directly.
func (c *conversion) httpProxy(https, http *value, exceptions ...*value) {
	url := first(https, http)
	if !url.wantText() {
		return
	}
	if !c.setCluster(func(cluster *clusterfile.Cluster) { cluster.HTTPProxy.URL = url.text() }, url) {
		c.warnf("The proxy was left out, so downloads go direct. Set httpProxy, with any password as a secret.")
		return
	}
	if http.explain("httpProxy is one proxy for both schemes"); http.text() == url.text() {
		consume(http)
	}
	for _, list := range exceptions {
		if !list.wantText() {
			continue
		}
		names := strings.Fields(strings.ReplaceAll(list.text(), ",", " "))
		c.setCluster(func(cluster *clusterfile.Cluster) {
			cluster.HTTPProxy.URL, cluster.HTTPProxy.NoProxy = url.text(), append(cluster.HTTPProxy.NoProxy, names...)
		}, list)
	}
}
