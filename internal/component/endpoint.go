package component

import (
	"encoding/json"
	"net/netip"
	"net/url"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/slipway-k8s/slipway/internal/model/clusterfile"
	"github.com/slipway-k8s/slipway/internal/model/pki"
	"github.com/slipway-k8s/slipway/internal/model/state"
)

// ProxyEndpoint returns the name by which the live kube-proxy reaches the API, if the file gives it
// another server, and otherwise "". It also says whether the file still has the API servers answer to that name.
func ProxyEndpoint(c *clusterfile.Cluster, live map[state.ObjectRef]json.RawMessage) (name string, staysInFile bool) {
	var config corev1.ConfigMap
	if json.Unmarshal(live[state.ObjectRef{Kind: "ConfigMap", Namespace: "kube-system", Name: KubeProxy}], &config) != nil {
		return "", false
	}
	kubeconfig, err := pki.ParseKubeconfig([]byte(config.Data[proxyKubeconfig]))
	if err != nil || kubeconfig.Cluster.Server == proxyServer(c) {
		return "", false
	}
	server, err := url.Parse(kubeconfig.Cluster.Server)
	if err != nil {
		return "", false
	}
	return server.Hostname(), slices.Contains(append(apiNames(c), loopback.String()), server.Hostname())
}

// AnswersTo says whether the certificate that a host's API server has now is good for a name.
func AnswersTo(h *state.Host, name string) bool {
	cert := h.Credentials[pkiPath("apiserver.crt")]
	ip, _ := netip.ParseAddr(name) // no certificate has the zero value
	return slices.Contains(cert.DNSNames, name) || slices.Contains(cert.IPs, ip)
}
