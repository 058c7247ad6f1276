package clusterfile

import (
	"encoding/json"

	"github.com/slipway-k8s/slipway/internal/model/clusterfile/networking"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile/owned"
)

// OwnsPath reports whether a clean, absolute path of a host is one that Slipway
// manages, lies inside one, or is a folder above one. No files entry may name it.
func OwnsPath(name string) bool { return owned.Path(name) }

// OwnedKubeletConfig is the part of the KubeletConfiguration that Slipway decides.
func (c *Cluster) OwnedKubeletConfig() json.RawMessage { return c.ownedKubeletFields().JSON() }

// OwnedSchedulerConfig is the part of the KubeSchedulerConfiguration that Slipway decides.
func (c *Cluster) OwnedSchedulerConfig() json.RawMessage { return owned.Scheduler().JSON() }

// OwnedKubeProxyConfig is the part of the KubeProxyConfiguration that Slipway decides.
func (c *Cluster) OwnedKubeProxyConfig() json.RawMessage { return c.ownedKubeProxyFields().JSON() }

func (c *Cluster) ownedKubeletFields() owned.Config {
	return owned.Kubelet(c.Network.DNSDomain, c.Nameservers())
}

func (c *Cluster) ownedKubeProxyFields() owned.Config {
	return owned.KubeProxy(c.Network.KubeProxy, networking.Commas(c.Network.PodCIDRs))
}
