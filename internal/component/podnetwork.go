package component

import (
	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/slipway-k8s/slipway/internal/component/apiobject"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile/networking"
	"github.com/slipway-k8s/slipway/internal/model/daemon"
	"github.com/slipway-k8s/slipway/internal/model/layout"
	"github.com/slipway-k8s/slipway/internal/model/state"
)

// PodNetwork names the daemon of the built-in pod network.
const PodNetwork = layout.PodNetworkUnit

var podNetworkDefinition = Definition{
	Name:      PodNetwork,
	ShortName: "pod-network",
	Optional:  true,
	ports:     []uint16{layout.PodNetworkHealthPort},
	access:    podNetworkAccess,
	wanted:    Host.hasPodNetwork,
	render:    podNetwork,
}

const policyPlugin = layout.CNIBin + "/" + layout.PolicyPlugin

// IgnoresPolicies says that a host's pod network is of a release that did not enforce NetworkPolicy.
func IgnoresPolicies(h *state.Host) bool {
	const lastWithout = 3
	_, installed := h.Processes[PodNetwork]
	_, hasPlugin := h.Files[policyPlugin]
	for revision := range lastWithout + 1 {
		if installed && !hasPlugin && h.Binaries[daemonPath(revision)] > 0 {
			return true
		}
	}
	return false
}

func (h Host) hasPodNetwork() bool { return h.Cluster.Network.CNI != networking.None || h.Yielding }

func podNetwork(h Host) Component {
	cache := layout.NodeCache
	if h.Released {
		cache = layout.CNIData + "/slipway-nodes.json"
	}
	pods := h.Cluster.Network.PodCIDRs
	config := daemon.PodNetworkConfig{
		Format: daemon.Format, Node: h.Node.Name, Address: h.Node.IP(), PodCIDR: pods[0], Yield: h.Yielding,
		Tunnel: h.Cluster.Network.Tunnel == networking.Always,
		Server: h.apiURL(), CAFile: layout.CACert, ClientPEM: layout.KubeletClientPEM,
		Cache: cache, CNIConfig: layout.CNIConfig, Health: hostPort(loopback, layout.PodNetworkHealthPort),
	}
	if len(pods) > 1 {
		config.SecondAddress, config.SecondPodCIDR = h.Node.Address.Like(pods[1].Addr()), pods[1]
	}
	configFile := daemonConfig("pod-network", config)
	c := Component{Name: PodNetwork, Needs: []string{Kubelet}, Files: []File{configFile, link(policyPlugin, agentPath)}}
	if h.System.Runtime.Foreign() {
		c.Needs = append(c.Needs, Containerd, Balancer) // kubeadm's kubelet runs without their files
	}
	// It answers its health check with the nodes that it has routes for.
	c.Goal.Reports = h.Peers
	c.runService(service{
		description: "Slipway's pod network",
		after:       h.apiUnits(),
		command:     []string{agentPath, "pod-network", configFile.Path},
		health:      state.Probe{URL: localURL(layout.PodNetworkHealthPort, "/healthz")},
	})
	return c
}

// PolicyAccess names the role, and its binding, without which no pod network becomes healthy.
const PolicyAccess = "slipway:network-policy"

// podNetworkAccess lets the pod network, which uses the kubelet's certificate, see other Nodes
// than its own, and what NetworkPolicy needs. The two roles are apart because the API's objects
// change only after the hosts have, while a new one is made at once.
func podNetworkAccess() []apiobject.Object {
	const name = "slipway:pod-network"
	follow := []string{"list", "watch"}
	return []apiobject.Object{
		apiobject.ClusterRole(name,
			rbacv1.PolicyRule{APIGroups: []string{""}, Resources: []string{"nodes"}, Verbs: []string{"get", "list", "watch"}}),
		apiobject.ClusterRoleBinding(name, name, apiobject.Group(nodesGroup)),
		apiobject.ClusterRole(PolicyAccess,
			rbacv1.PolicyRule{APIGroups: []string{""}, Resources: []string{"namespaces", "pods"}, Verbs: follow},
			rbacv1.PolicyRule{APIGroups: []string{"networking.k8s.io"}, Resources: []string{"networkpolicies"}, Verbs: follow}),
		apiobject.ClusterRoleBinding(PolicyAccess, PolicyAccess, apiobject.Group(nodesGroup)),
	}
}
