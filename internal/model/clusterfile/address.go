package clusterfile

import (
	"net/netip"

	"github.com/slipway-k8s/slipway/internal/model/clusterfile/networking"
	"github.com/slipway-k8s/slipway/internal/model/yamltree"
)

// IP is the node's address inside the cluster.
func (n Node) IP() netip.Addr { return n.Address.First() }

// Virtual is VirtualIP as an address, or the zero value.
func (a API) Virtual() netip.Addr {
	if a.VirtualIP == "" {
		return netip.Addr{}
	}
	addr, _ := netip.ParseAddr(a.VirtualIP) // Parse has checked it
	return addr
}

// nodeAddresses lists the addresses of each node. They are the nodes' own, and not copies.
func (c *Cluster) nodeAddresses() []networking.Addresses {
	all := make([]networking.Addresses, len(c.Nodes))
	for i := range c.Nodes {
		all[i] = c.Nodes[i].Address
	}
	return all
}

// checkPodCapacity makes sure that every node can get a part of each pod range.
func (c *Cluster) checkPodCapacity(root *yamltree.Element, sources []yamltree.Layers) {
	for i, n := range c.Nodes {
		flags := n.Components.ControllerManager.Args
		if n.Role == ControlPlane && !c.Network.CheckRoom(root.Get("network"), len(c.Nodes), flags, sources[i]) {
			return
		}
	}
}
