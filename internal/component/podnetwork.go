package component

import (
	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/slipway-k8s/slipway/internal/layout"
	"github.com/slipway-k8s/slipway/internal/resident"
	"github.com/slipway-k8s/slipway/internal/spec"
	"github.com/slipway-k8s/slipway/internal/state"
)

func (h Host) hasPodNetwork() bool { return h.Cluster.Network.CNI != spec.None || h.Yielding }

func podNetwork(h Host) Component {
	cache := layout.NodeCache
	if h.Released {
		cache = layout.CNIData + "/slipway-nodes.json"
	}
	pods := h.Cluster.Network.PodCIDRs
	config := resident.PodNetworkConfig{
		Format: resident.Format, Node: h.Node.Name, Address: h.Node.IP(), PodCIDR: pods[0], Yield: h.Yielding,
		Server: h.apiURL(), CAFile: layout.CACert, ClientPEM: layout.KubeletClientPEM,
		Cache: cache, CNIConfig: layout.CNIConfig, Health: hostPort(loopback, layout.PodNetworkHealthPort),
	}
	if len(pods) > 1 {
		config.SecondAddress, config.SecondPodCIDR = h.Node.Address.Like(pods[1].Addr()), pods[1]
	}
	configFile := residentConfig("pod-network", config)
	c := Component{Name: PodNetwork, Needs: []string{Kubelet}, Files: []File{configFile}}
	if h.System.Runtime.Foreign() {
		c.Needs = append(c.Needs, Containerd, Balancer) // kubeadm's kubelet runs without their files
	}
	// It answers its health check with the nodes that it has routes for.
	c.Goal.Reports = h.Peers
	c.runService(service{
		description: "Slipway's pod network",
		after:       h.apiUnits(),
		command:     []string{helperPath, "pod-network", configFile.Path},
		health:      state.Probe{URL: localURL(layout.PodNetworkHealthPort, "/healthz")},
	})
	return c
}

// podNetworkAccess lets the pod network, which uses the kubelet's certificate,
// see other Nodes than its own.
func podNetworkAccess() []Object {
	const name = "slipway:pod-network"
	return []Object{
		clusterRole(name, rbacv1.PolicyRule{APIGroups: []string{""}, Resources: []string{"nodes"}, Verbs: []string{"get", "list", "watch"}}),
		clusterRoleBinding(name, name, group(nodesGroup)),
	}
}
