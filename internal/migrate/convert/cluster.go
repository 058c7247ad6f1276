package convert

import (
	"strings"

	"github.com/slipway-k8s/slipway/internal/lib/lists"
	"github.com/slipway-k8s/slipway/internal/migrate/convert/input"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile"
	"github.com/slipway-k8s/slipway/internal/model/release"
)

// name gives the cluster the user's name, or else the input's, or else the tool's default.
func (c *conversion) name(v *input.Value, fallback string) {
	switch {
	case c.in.Name != "":
		v.Dismiss("--name replaces it")
		c.cluster.Name = c.in.Name
		if reason := c.objection(func(trial *clusterfile.Cluster) { trial.Name = c.in.Name }); reason != "" {
			c.fail(nil, "--name: "+reason)
		}
	case v.WantText():
		if !c.setCluster(func(cluster *clusterfile.Cluster) { cluster.Name = strings.ToLower(v.Text()) }, v) {
			c.fail(v, "Slipway cannot use this name; give one with --name")
		}
	case fallback == "":
		c.fail(v, "the cluster has no name; give one with --name")
	default:
		c.cluster.Name = fallback
	}
}

// version gives the cluster the user's version, or else text, which v stands for.
func (c *conversion) version(v *input.Value, text string) {
	version, err := release.ParseVersion(text)
	c.inputMinor = version.Minor
	switch {
	case c.in.Kubernetes != release.Version{} && c.in.Kubernetes != version:
		v.Explain("--kubernetes replaces it")
		version, v = c.in.Kubernetes, nil
	case err != nil:
		c.fail(v, "there is no full Kubernetes version such as v1.34.3; give one with --kubernetes")
		return
	}
	input.Consume(v)
	c.cluster.Kubernetes = version
	if reason := c.objection(func(trial *clusterfile.Cluster) { trial.Kubernetes = version }); reason != "" {
		c.fail(v, reason+"; give another with --kubernetes")
	}
}

// folder picks one of a host's data folders.
type folder struct {
	usual string
	in    func(*clusterfile.Paths) *string
}

var (
	etcdFolder       = folder{"/var/lib/etcd", func(p *clusterfile.Paths) *string { return &p.Etcd }}
	kubeletFolder    = folder{"/var/lib/kubelet", func(p *clusterfile.Paths) *string { return &p.Kubelet }}
	containerdFolder = folder{"/var/lib/containerd", func(p *clusterfile.Paths) *string { return &p.Containerd }}
)

func (c *conversion) dataFolder(to scope, f folder, name string, from ...*input.Value) {
	switch name = strings.TrimSuffix(name, "/"); name {
	case "":
	case f.usual:
		input.Consume(from...)
	default:
		c.setSlot(to, f.usual, name, func(s *clusterfile.Settings) { *f.in(&s.Paths) = name }, from...)
	}
}

func (c *conversion) extraNames(names ...*input.Value) {
	for _, name := range names {
		if name.WantText() {
			c.setCluster(func(cluster *clusterfile.Cluster) {
				cluster.API.ExtraNames = lists.AppendNew(cluster.API.ExtraNames, name.Text())
			}, name)
		}
	}
}
