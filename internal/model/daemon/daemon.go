// Package daemon holds the configuration of the long-running modes of
// slipway-node. The renderer marshals these types to JSON files on each host.
package daemon

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/netip"
	"net/url"
)

// Format is the version of the configuration files. A newer one is refused.
const Format = 1

// BalancerConfig configures the node-local API balancer.
type BalancerConfig struct {
	Format int `json:"format"`
	// Listen and Health are ip:port. Changing either takes a restart; every
	// other field is reloaded.
	Listen string `json:"listen"`
	Health string `json:"health"`
	// CAFile holds the CAs that sign the API servers' certificates.
	CAFile string `json:"caFile"`
	// Trust changes when CAFile does. The CAs are read after this file, so the digest
	// that the balancer reports then proves that it has them.
	Trust int `json:"trust,omitempty"`
	// Backends are the API servers, as ip:port.
	Backends []string `json:"backends"`
	// Prefer is this host's own API server, or empty. It has no effect unless
	// it is one of Backends.
	Prefer string `json:"prefer,omitempty"`
}

// PodNetworkConfig configures the keeper of a host's part of the built-in pod
// network. It is read once, at start.
type PodNetworkConfig struct {
	Format int `json:"format"`
	// Node and Address are this host's name and address in the cluster.
	Node    string     `json:"node"`
	Address netip.Addr `json:"address"`
	// PodCIDR is the whole cluster's pod range.
	PodCIDR netip.Prefix `json:"podCIDR"`
	// SecondAddress and SecondPodCIDR are those of a dual-stack cluster's other family.
	SecondAddress netip.Addr   `json:"secondAddress,omitzero"`
	SecondPodCIDR netip.Prefix `json:"secondPodCIDR,omitzero"`
	// Tunnel sends all pod traffic through the tunnel, without trying direct routes.
	Tunnel bool `json:"tunnel,omitempty"`
	// Yield takes CNIConfig away as soon as another is beside it.
	Yield bool `json:"yield,omitempty"`
	// Server is the API's URL, and CAFile holds the CAs that vouch for it.
	Server string `json:"server"`
	CAFile string `json:"caFile"`
	// ClientPEM holds the kubelet's certificate and key, which it rotates.
	ClientPEM string `json:"clientPEM"`
	// Cache is the file that keeps the API's last list of Nodes. Those of other kinds are beside it.
	Cache string `json:"cache"`
	// CNIConfig is the file to write for the container runtime.
	CNIConfig string `json:"cniConfig"`
	// Health is the ip:port of the health endpoint.
	Health string `json:"health"`
}

// VirtualIPConfig configures one control-plane host's bid for the API's virtual
// address. It is read once, at start.
type VirtualIPConfig struct {
	Format int `json:"format"`
	// Node is the name under which the host holds the lease.
	Node string `json:"node"`
	// Virtual goes on the interface that has Address.
	Virtual netip.Addr `json:"virtual"`
	Address netip.Addr `json:"address"`
	// Server is the URL of the host's own API server.
	Server   string `json:"server"`
	CAFile   string `json:"caFile"`
	CertFile string `json:"certFile"`
	KeyFile  string `json:"keyFile"`
	// Health is the ip:port of the health endpoint.
	Health string `json:"health"`
}

// VirtualIPLease is the Lease in kube-system whose holder has the virtual address.
const VirtualIPLease = "slipway-virtual-ip"

// ParseVirtualIP decodes and checks a virtual address's configuration file.
func ParseVirtualIP(data []byte) (VirtualIPConfig, error) {
	var c VirtualIPConfig
	if err := decode(data, &c); err != nil {
		return c, err
	}
	errs := []error{
		required("node", c.Node), required("server", c.Server), required("caFile", c.CAFile),
		required("certFile", c.CertFile), required("keyFile", c.KeyFile), addrPort("health", c.Health),
	}
	if !c.Virtual.IsValid() || c.Virtual.BitLen() != c.Address.BitLen() {
		errs = append(errs, errors.New("virtual and address are not addresses of one family"))
	}
	return c, errors.Join(errs...)
}

// ParseBalancer decodes and checks a balancer's configuration file.
func ParseBalancer(data []byte) (BalancerConfig, error) {
	var c BalancerConfig
	if err := decode(data, &c); err != nil {
		return c, err
	}
	errs := []error{addrPort("listen", c.Listen), addrPort("health", c.Health), required("caFile", c.CAFile)}
	if len(c.Backends) == 0 {
		errs = append(errs, errors.New("backends is empty"))
	}
	for _, b := range c.Backends {
		errs = append(errs, addrPort("backend", b))
	}
	return c, errors.Join(errs...)
}

// ParsePodNetwork decodes and checks a pod network's configuration file.
func ParsePodNetwork(data []byte) (PodNetworkConfig, error) {
	var c PodNetworkConfig
	if err := decode(data, &c); err != nil {
		return c, err
	}
	errs := []error{
		required("node", c.Node), required("caFile", c.CAFile), required("clientPEM", c.ClientPEM),
		required("cache", c.Cache), required("cniConfig", c.CNIConfig), addrPort("health", c.Health),
	}
	if !c.PodCIDR.IsValid() || c.PodCIDR != c.PodCIDR.Masked() {
		errs = append(errs, errors.New("podCIDR is not a range"))
	} else if c.Address.BitLen() != c.PodCIDR.Addr().BitLen() || c.SecondAddress.BitLen() != c.SecondPodCIDR.Addr().BitLen() {
		errs = append(errs, errors.New("address is not of the pod range's family"))
	}
	if u, err := url.Parse(c.Server); err != nil || u.Scheme != "https" || u.Host == "" {
		errs = append(errs, fmt.Errorf("server %q is not an https URL", c.Server))
	}
	return c, errors.Join(errs...)
}

// decode reads the format first, since a newer one may give a known field
// another type.
func decode[T BalancerConfig | PodNetworkConfig | VirtualIPConfig](data []byte, into *T) error {
	var head struct {
		Format int `json:"format"`
	}
	if err := json.Unmarshal(data, &head); err != nil {
		return err
	}
	switch {
	case head.Format < 1:
		return errors.New("format is missing")
	case head.Format > Format:
		return fmt.Errorf("format %d is newer than this slipway-node reads (%d)", head.Format, Format)
	}
	return json.Unmarshal(data, into)
}

func required(field, value string) error {
	if value == "" {
		return fmt.Errorf("%s is missing", field)
	}
	return nil
}

func addrPort(field, value string) error {
	if _, err := netip.ParseAddrPort(value); err != nil {
		return fmt.Errorf("%s %q is not ip:port", field, value)
	}
	return nil
}
