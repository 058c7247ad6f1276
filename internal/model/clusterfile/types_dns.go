package clusterfile

import "net/netip"

// DNS says how pods resolve names.
type DNS struct {
	// Whether Slipway runs CoreDNS. With false it leaves the cluster's DNS as it is. Default: true.
	Managed *bool `json:"managed,omitempty"`
	// CoreDNS's whole configuration. It must keep the plugins health and ready at their ports. Default: kubeadm's.
	Corefile string `json:"corefile,omitempty"`
	// How many CoreDNS pods run, at most one on each node. Default: 2.
	Replicas Count `json:"replicas,omitempty"`
	// The server that new pods are told to ask, such as a cache on each node. Default: the tenth address of the
	// service range.
	PodNameserver netip.Addr `json:"podNameserver,omitzero"`
	// The servers that CoreDNS asks for names outside the cluster. Each is ADDRESS or ADDRESS:PORT. Default: those of
	// its host.
	Upstreams []Server `json:"upstreams,omitempty"`
	// Domains that have servers of their own.
	StubZones []StubZone `json:"stubZones,omitempty"`
}

// StubZone is a domain with servers of its own.
type StubZone struct {
	// The domain, such as corp.example.com.
	Name string `json:"name" required:"true"`
	// The servers that CoreDNS asks for it.
	Servers []Server `json:"servers" required:"true"`
}

// Server is a name server's IP address, with or without a port.
type Server string

// Count is a number from one to MaxNodes.
type Count int
