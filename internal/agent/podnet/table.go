package podnet

import (
	"net/netip"
	"slices"

	"github.com/slipway-k8s/slipway/internal/agent/firewall"
	"github.com/slipway-k8s/slipway/internal/agent/nft"
	"github.com/slipway-k8s/slipway/internal/model/daemon"
	"github.com/slipway-k8s/slipway/internal/model/layout"
)

const (
	ownTable = "slipway"
	// nodesSet has the addresses of all nodes, and controlPlaneSet those of the control plane.
	nodesSet        = "nodes"
	controlPlaneSet = "control-plane"
	// sourceNAT is the usual priority of masquerading.
	sourceNAT = 100
)

var tunnelled = nft.VXLAN(layout.TunnelPort, tunnelNetwork)

var multicast = map[nft.Family]netip.Prefix{nft.IPv4: netip.MustParsePrefix("224.0.0.0/4"), nft.IPv6: netip.MustParsePrefix("ff00::/8")}

// renderTable returns Slipway's table in the family of the configuration's Address. It
// masquerades what leaves the pod network, and marks the cluster's own traffic for the host's firewall.
func renderTable(config daemon.PodNetworkConfig, nodes []node) nft.Table {
	family, pods := nft.FamilyOf(config.Address), config.PodCIDR
	from, to := family.Source(), family.Destination()
	controlPlane := slices.DeleteFunc(slices.Clone(nodes), func(n node) bool { return !n.ControlPlane })
	table := nft.Table{
		TableID: nft.TableID{Family: family, Name: ownTable},
		Sets:    []nft.Set{addressesOf(nodesSet, nodes, config.Address), addressesOf(controlPlaneSet, controlPlane, config.Address)},
		Chains: []nft.Chain{{Name: "postrouting", Hook: nft.Postrouting, Priority: sourceNAT, NAT: true, Rules: []nft.Rule{
			{from.Within(pods), to.Outside(pods), to.Outside(multicast[family]), nft.Masquerade},
		}}},
	}
	// Anyone but a node could put packets straight onto the pod network, under any address.
	// So could a pod, since what it sends to another host is masqueraded as its node's.
	intruder := nft.Rule{tunnelled, from.NotIn(nodesSet)}
	guards := map[nft.Hook][]nft.Rule{
		nft.Input:   {slices.Concat(intruder, nft.Rule{nft.Drop})},
		nft.Forward: {slices.Concat(intruder, nft.Rule{to.Outside(pods), nft.Drop})},
	}
	traffic := clusterTraffic(family, pods, slices.ContainsFunc(controlPlane, func(n node) bool { return n.Name == config.Node }))
	for _, hook := range firewall.Hooks {
		mark := nft.Chain{Name: "mark-" + string(hook), Hook: hook, Priority: firewall.MarkPriority, Rules: guards[hook]}
		for _, matches := range traffic[hook] {
			mark.Rules = append(mark.Rules, slices.Concat(matches, nft.Rule{nft.Mark(firewall.Mark), nft.Accept}))
		}
		// A mark would stay on what the tunnel unwraps.
		unmark := nft.Chain{Name: "unmark-" + string(hook), Hook: hook, Priority: firewall.UnmarkPriority}
		unmark.Rules = []nft.Rule{{nft.Unmark(firewall.Mark)}}
		table.Chains = append(table.Chains, mark, unmark)
	}
	return table
}

// addressesOf has those of one family.
func addressesOf(name string, nodes []node, like netip.Addr) nft.Set {
	var addresses []netip.Addr
	for _, n := range nodes {
		if addr := n.like(like).Address; addr.IsValid() {
			addresses = append(addresses, addr)
		}
	}
	slices.SortFunc(addresses, netip.Addr.Compare)
	return nft.Set{Name: name, Addresses: slices.Compact(addresses)}
}

// clusterTraffic is all that the host's firewall is made to let through.
func clusterTraffic(family nft.Family, pods netip.Prefix, onControlPlane bool) map[nft.Hook][]nft.Rule {
	from, to := family.Source(), family.Destination()
	fromPod, toPod, fromNode, toNode := from.Within(pods), to.Within(pods), from.In(nodesSet), to.In(nodesSet)
	api, kubelet := nft.TCP.Port(layout.APIServerPort), nft.TCP.Port(layout.KubeletPort)
	listener, share := nft.TCP.Port(layout.ListenerPort), nft.TCP.Port(layout.SharePort)
	traffic := map[nft.Hook][]nft.Rule{
		nft.Forward: {
			{nft.From(bridgeName)},
			{nft.To(bridgeName), fromPod},
			{nft.To(bridgeName), fromNode},
			{nft.To(bridgeName), nft.Established},
			// What a NodePort, a load balancer or a hostPort publishes, wherever its endpoint is.
			{nft.Translated, toPod},
			{nft.Translated, toNode},
			{nft.Translated, nft.Established, fromPod},
			{nft.Translated, nft.Established, fromNode},
		},
		nft.Input: {
			{fromNode, tunnelled},
			{fromNode, kubelet},
			{fromPod, kubelet},
			{fromNode, share},
			{from.In(controlPlaneSet), listener},
			{fromPod, toPod, nft.UDP.Port(layout.ProbePort)},
			// A Service whose endpoint is in this host's network.
			{nft.From(bridgeName), nft.Translated},
		},
		nft.Output: {{toPod}, {toNode, tunnelled}, {toNode, kubelet}, {toNode, share}, {to.In(controlPlaneSet), api}},
	}
	if onControlPlane {
		etcd := nft.TCP.Port(layout.EtcdPeerPort)
		traffic[nft.Input] = append(traffic[nft.Input],
			nft.Rule{fromNode, api}, nft.Rule{fromPod, api}, nft.Rule{from.In(controlPlaneSet), etcd})
		traffic[nft.Output] = append(traffic[nft.Output], nft.Rule{to.In(controlPlaneSet), etcd}, nft.Rule{toNode, listener})
	}
	return traffic
}
