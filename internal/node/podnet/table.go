package podnet

import (
	"net/netip"
	"slices"

	"github.com/slipway-k8s/slipway/internal/layout"
	"github.com/slipway-k8s/slipway/internal/node/firewall"
	"github.com/slipway-k8s/slipway/internal/node/nft"
	"github.com/slipway-k8s/slipway/internal/resident"
)

const (
	ownTable = "slipway"
	// nodesSet has the addresses of all nodes.
	nodesSet = "nodes"
	// sourceNAT is the usual priority of masquerading.
	sourceNAT = 100
)

var multicast = map[nft.Family]netip.Prefix{nft.IPv4: netip.MustParsePrefix("224.0.0.0/4"), nft.IPv6: netip.MustParsePrefix("ff00::/8")}

// renderTable returns Slipway's table in the family of the configuration's Address. It
// masquerades what leaves the pod network, and marks the cluster's own traffic for the host's firewall.
func renderTable(config resident.PodNetworkConfig, nodes []node) nft.Table {
	family, pods := nft.FamilyOf(config.Address), config.PodCIDR
	from, to := family.Source(), family.Destination()
	addresses := []netip.Addr{config.Address}
	for _, n := range nodes {
		if addr := n.like(config.Address).Address; addr.IsValid() {
			addresses = append(addresses, addr)
		}
	}
	slices.SortFunc(addresses, netip.Addr.Compare)
	table := nft.Table{
		TableID: nft.TableID{Family: family, Name: ownTable},
		Sets:    []nft.Set{{Name: nodesSet, Addresses: slices.Compact(addresses)}},
		Chains: []nft.Chain{{Name: "postrouting", Hook: nft.Postrouting, Priority: sourceNAT, NAT: true, Rules: []nft.Rule{
			{from.Within(pods), to.Outside(pods), to.Outside(multicast[family]), nft.Masquerade},
		}}},
	}
	traffic := clusterTraffic(family, pods)
	for _, hook := range firewall.Hooks {
		mark := nft.Chain{Name: "mark-" + string(hook), Hook: hook, Priority: firewall.MarkPriority}
		if hook == nft.Input {
			// Anyone else could put packets straight onto the pod network.
			mark.Rules = []nft.Rule{{nft.VXLAN(layout.TunnelPort, tunnelNetwork), from.NotIn(nodesSet), nft.Drop}}
		}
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

// clusterTraffic is all that the host's firewall is made to let through.
func clusterTraffic(family nft.Family, pods netip.Prefix) map[nft.Hook][]nft.Rule {
	from, to := family.Source(), family.Destination()
	fromPod, toPod, fromNode, toNode := from.Within(pods), to.Within(pods), from.In(nodesSet), to.In(nodesSet)
	api, kubelet := nft.TCP.Port(layout.APIServerPort), nft.TCP.Port(layout.KubeletPort)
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
			{fromPod, api},
			{fromPod, kubelet},
			{fromPod, toPod, nft.UDP.Port(layout.ProbePort)},
			// A Service whose endpoint is in this host's network.
			{nft.From(bridgeName), nft.Translated},
		},
		nft.Output: {{toPod}},
	}
	betweenNodes := []nft.Term{
		api, kubelet, nft.TCP.Ports(layout.EtcdClientPort, layout.EtcdPeerPort), nft.VXLAN(layout.TunnelPort, tunnelNetwork),
	}
	for _, port := range betweenNodes {
		traffic[nft.Input] = append(traffic[nft.Input], nft.Rule{fromNode, port})
		traffic[nft.Output] = append(traffic[nft.Output], nft.Rule{toNode, port})
	}
	return traffic
}
