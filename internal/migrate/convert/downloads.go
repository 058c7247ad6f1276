package convert

import (
	"slices"
	"strings"

	"github.com/slipway-k8s/slipway/internal/migrate/convert/input"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile"
	"github.com/slipway-k8s/slipway/internal/model/release"
)

// imageRepository sets the registry that has upstream's images. It needs no TLS if the scheme is "http://".
func (c *conversion) imageRepository(scheme string, v *input.Value) {
	if v.Text() == release.ImageRepository {
		input.Consume(v)
	} else if v.WantText() {
		c.setCluster(func(cluster *clusterfile.Cluster) { cluster.Artifacts.ImageRepository = scheme + v.Text() }, v)
	}
}

// mirrors gives every node the mirrors of a registry, whose name from stands for. It needs all the nodes.
func (c *conversion) mirrors(registry string, from *input.Value, mirrors []*input.Value) {
	if registry == "*" {
		registry = "_default"
	}
	entry := clusterfile.Registry{Name: registry}
	for _, mirror := range mirrors {
		url := mirror.Text()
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
	c.set(c.everywhere(), add, append([]*input.Value{from}, mirrors...)...)
}

// httpProxy sets the one proxy that Slipway has, and the lists, joined by commas, of what is reached directly.
func (c *conversion) httpProxy(https, http *input.Value, exceptions ...*input.Value) {
	url := input.First(https, http)
	if !url.WantText() {
		return
	}
	if !c.setCluster(func(cluster *clusterfile.Cluster) { cluster.HTTPProxy.URL = url.Text() }, url) {
		c.warnf("The proxy was left out, so downloads go direct. Set httpProxy, with any password as a secret.")
		return
	}
	if http.Explain("httpProxy is one proxy for both schemes"); http.Text() == url.Text() {
		input.Consume(http)
	}
	for _, list := range exceptions {
		if !list.WantText() {
			continue
		}
		names := strings.Fields(strings.ReplaceAll(list.Text(), ",", " "))
		c.setCluster(func(cluster *clusterfile.Cluster) {
			cluster.HTTPProxy.URL, cluster.HTTPProxy.NoProxy = url.Text(), append(cluster.HTTPProxy.NoProxy, names...)
		}, list)
	}
}
