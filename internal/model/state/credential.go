package state

import (
	"net/netip"
	"time"
)

// CA names one of the cluster's authorities by its path under the PKI folder,
// without the extension.
type CA string

// The authorities, as kubeadm names them.
const (
	ClusterCA    CA = "ca"
	EtcdCA       CA = "etcd/ca"
	FrontProxyCA CA = "front-proxy-ca"
)

// Subject is what a certificate says about its holder.
type Subject struct {
	CA         CA           `json:"ca"`
	CommonName string       `json:"commonName"`
	Groups     []string     `json:"groups,omitempty"`
	DNSNames   []string     `json:"dnsNames,omitempty"`
	IPs        []netip.Addr `json:"ips,omitempty"`
	Server     bool         `json:"server,omitempty"`
	Client     bool         `json:"client,omitempty"`
}

// Form is how a certificate and its key are kept.
type Form string

// The forms.
const (
	// Pair is NAME.crt with NAME.key beside it.
	Pair Form = "pair"
	// Kubeconfig embeds the certificate, its key and the CA.
	Kubeconfig Form = "kubeconfig"
	// Rotating is a link to a dated file that holds both, which the kubelet
	// replaces by itself.
	Rotating Form = "rotating"
)

// Certificate is a leaf that a host should have.
type Certificate struct {
	Path string `json:"path"`
	Form Form   `json:"form"`
	Subject
	// URL is the API server that a Kubeconfig points at.
	URL string `json:"url,omitempty"`
	// Lifetime, unless zero, replaces that of the cluster's leaves.
	Lifetime time.Duration `json:"lifetime,omitempty"`
}

// Credential is a leaf as found on a host.
type Credential struct {
	Certificate
	NotBefore time.Time `json:"notBefore"`
	NotAfter  time.Time `json:"notAfter"`
	// Issuer is the digest of the CA that signed it, and Trusts that of the CAs in a Kubeconfig.
	Issuer string `json:"issuer,omitempty"`
	Trusts string `json:"trusts,omitempty"`
	// Serial is that of the key set which the host had when it was issued.
	Serial int `json:"serial,omitempty"`
	// Problem says why it cannot be used whatever its subject and dates.
	Problem string `json:"problem,omitempty"`
}
