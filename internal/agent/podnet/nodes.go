package podnet

import (
	"net/netip"
	"slices"
)

var nodeKind = kind[node]{"Nodes", "/api/v1", "nodes", decoder((*nodeObject).node)}

// node is all that the pod network needs to know about a Node. Address and
// PodCIDR are zero until the Node has them.
type node struct {
	Name    string       `json:"name"`
	Address netip.Addr   `json:"address,omitzero"`
	PodCIDR netip.Prefix `json:"podCIDR,omitzero"`
	// Those are of IPv4, and these of IPv6.
	Address6 netip.Addr   `json:"address6,omitzero"`
	PodCIDR6 netip.Prefix `json:"podCIDR6,omitzero"`
	// Tunnel is why it wants all its pod traffic tunnelled, if it does.
	Tunnel       tunnelWish `json:"tunnel,omitempty"`
	ControlPlane bool       `json:"controlPlane,omitempty"`
	// Silent says that its kubelet has stopped reporting.
	Silent bool `json:"silent,omitempty"`
}

func (n node) Key() string { return n.Name }

// like returns the node with only the family of an address, in Address and PodCIDR.
func (n node) like(addr netip.Addr) node {
	if addr.Is6() {
		n.Address, n.PodCIDR = n.Address6, n.PodCIDR6
	}
	n.Address6, n.PodCIDR6 = netip.Addr{}, netip.Prefix{}
	return n
}

// nodeObject is the part of a Node that is decoded.
type nodeObject struct {
	object
	Spec struct {
		PodCIDR  string   `json:"podCIDR"`
		PodCIDRs []string `json:"podCIDRs"`
	} `json:"spec"`
	Status struct {
		Addresses []struct {
			Type    string `json:"type"`
			Address string `json:"address"`
		} `json:"addresses"`
		Conditions []nodeCondition `json:"conditions"`
	} `json:"status"`
}

type nodeCondition struct {
	Type   string `json:"type"`
	Status string `json:"status"`
}

// node picks the first pod range and internal address of each family.
func (o *nodeObject) node() node {
	_, controlPlane := o.Metadata.Labels["node-role.kubernetes.io/control-plane"]
	n := node{
		Name: o.Metadata.Name, ControlPlane: controlPlane, Tunnel: o.Metadata.Annotations.Tunnel,
		Silent: slices.Contains(o.Status.Conditions, nodeCondition{"Ready", "Unknown"}),
	}
	for _, text := range slices.Backward(append([]string{o.Spec.PodCIDR}, o.Spec.PodCIDRs...)) {
		if p, err := netip.ParsePrefix(text); err == nil && p.Addr().Is4() {
			n.PodCIDR = p.Masked()
		} else if err == nil {
			n.PodCIDR6 = p.Masked()
		}
	}
	for _, a := range slices.Backward(o.Status.Addresses) {
		switch ip, err := netip.ParseAddr(a.Address); {
		case err != nil || a.Type != "InternalIP":
		case ip.Is4():
			n.Address = ip
		default:
			n.Address6 = ip
		}
	}
	return n
}
