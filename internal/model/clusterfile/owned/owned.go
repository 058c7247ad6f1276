// Package owned lists the flags, configuration fields and paths that Slipway must decide for a cluster
// to work. Rendering takes the fields' values from here, and validation refuses a cluster file that
// says otherwise.
package owned

import (
	"bytes"
	"encoding/json"
	"net/netip"
	"slices"
	"strings"

	"github.com/slipway-k8s/slipway/internal/model/layout"
	"github.com/slipway-k8s/slipway/internal/model/yamltree"
)

// field is a field of an upstream configuration.
type field struct {
	// path is the keys that lead to it, joined by dots.
	path string
	// value is nil for a field that must stay unset.
	value  any
	advice string
}

const (
	adviceRemove       = "remove it"
	adviceConfig       = "use config instead"
	adviceAddress      = "it follows from the node's address"
	adviceName         = "set the node's name instead"
	adviceTaints       = "set the node's taints instead"
	adviceDomain       = "set network.dnsDomain instead"
	advicePods         = "set network.podCIDRs instead"
	adviceServices     = "set network.serviceCIDRs instead"
	adviceDNS          = "set dns.podNameserver instead"
	adviceProxyMode    = "set network.kubeProxy instead"
	adviceCertificates = "certificates and keys are issued for you, so remove it"
	adviceMembers      = "etcd's members follow from the control-plane nodes"
	adviceHealth       = "health checks rely on it, so remove it"
	adviceEndpoint     = "set runtime.endpoint instead"
	adviceHold         = "set upgrade.hold instead"
	adviceElection     = "only one copy may be active at a time, so remove it"
)

// Config is the part of an upstream configuration that Slipway decides.
type Config struct {
	// rendered are the fields that Slipway writes.
	rendered []field
	// kept are the fields that Slipway does not write, and that must keep upstream's defaults.
	kept []field
}

// Kubelet returns Slipway's part of the KubeletConfiguration.
func Kubelet(dnsDomain string, nameservers []netip.Addr) Config {
	rendered := []field{
		{"apiVersion", "kubelet.config.k8s.io/v1beta1", adviceRemove},
		{"kind", "KubeletConfiguration", adviceRemove},
		{"staticPodPath", layout.Manifests, adviceRemove},
		{"clusterDomain", dnsDomain, adviceDomain},
		{"clusterDNS", nameservers, adviceDNS},
		{"cgroupDriver", "systemd", "it must match containerd's, so remove it"},
		{"containerRuntimeEndpoint", layout.CRIEndpoint, adviceEndpoint},
		{"rotateCertificates", true, adviceRemove},
		{"healthzBindAddress", "127.0.0.1", adviceHealth},
		{"healthzPort", layout.KubeletHealthPort, adviceHealth},
		{"authentication.x509.clientCAFile", layout.CACert, adviceCertificates},
	}
	kept := []field{
		{"tlsCertFile", nil, adviceCertificates},
		{"tlsPrivateKeyFile", nil, adviceCertificates},
		{"serverTLSBootstrap", false, adviceCertificates},
		{"registerNode", true, adviceRemove},
		{"registerWithTaints", nil, adviceTaints},
	}
	return Config{rendered: rendered, kept: kept}
}

// Scheduler returns Slipway's part of the KubeSchedulerConfiguration.
func Scheduler() Config {
	return Config{rendered: []field{
		{"apiVersion", "kubescheduler.config.k8s.io/v1", adviceRemove},
		{"kind", "KubeSchedulerConfiguration", adviceRemove},
		{"clientConnection.kubeconfig", layout.Kubernetes + "/scheduler.conf", adviceRemove},
		{"leaderElection.leaderElect", true, adviceElection},
	}}
}

// KubeProxy returns Slipway's part of the KubeProxyConfiguration. The pod ranges are joined by commas.
func KubeProxy(mode, podRanges string) Config {
	return Config{rendered: []field{
		{"apiVersion", "kubeproxy.config.k8s.io/v1alpha1", adviceRemove},
		{"kind", "KubeProxyConfiguration", adviceRemove},
		{"mode", mode, adviceProxyMode},
		{"clusterCIDR", podRanges, advicePods},
		{"clientConnection.kubeconfig", "/var/lib/kube-proxy/kubeconfig.conf", adviceRemove},
	}}
}

// JSON returns the fields that Slipway writes, as one object.
func (c Config) JSON() json.RawMessage {
	config := map[string]any{}
	for _, f := range c.rendered {
		keys, object := strings.Split(f.path, "."), config
		for _, key := range keys[:len(keys)-1] {
			if object[key] == nil {
				object[key] = map[string]any{}
			}
			object = object[key].(map[string]any)
		}
		object[keys[len(keys)-1]] = f.value
	}
	return yamltree.ToJSON(config)
}

// Check reports the fields to which a configuration in the file gives another value.
func (c Config) Check(config *yamltree.Element) {
	for _, f := range slices.Concat(c.rendered, c.kept) {
		e := config.Get(strings.Split(f.path, ".")...)
		switch {
		case !e.Given():
		case f.value == nil && (e.Text() != "" || len(e.Children) > 0):
			e.FailAs(yamltree.Reserved, "Slipway manages this field; %s", f.advice)
		case f.value != nil && !bytes.Equal(e.JSON, yamltree.ToJSON(f.value)):
			e.FailAs(yamltree.Reserved, "Slipway needs this to be %s; %s", yamltree.ToJSON(f.value), f.advice)
		}
	}
}
