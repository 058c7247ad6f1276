package netpolicy

import (
	"maps"
	"net/netip"
	"slices"

	"github.com/slipway-k8s/slipway/internal/agent/nft"
)

var linkLocal = netip.MustParsePrefix("fe80::/10")

// GuardSources returns the table that holds each of the node's pods to its own addresses, by which every
// node's policies know it. Runtimes let a pod write raw packets. It could otherwise pose as a neighbour, or
// tag its frames, which the bridge then passes to no IP filter. Without policies there is no table.
func GuardSources(policies []Policy, attachments []Attachment) nft.Table {
	table := nft.Table{TableID: nft.TableID{Family: nft.Bridge, Name: TableName}}
	if len(policies) == 0 || len(attachments) == 0 {
		return table
	}
	allowed := map[string][]nft.Rule{}
	for _, a := range attachments {
		allowed[a.Port] = append(allowed[a.Port], nft.Rule{nft.SentFrom(netip.PrefixFrom(a.Address, a.Address.BitLen())), nft.Accept})
		if a.Address.Is4() {
			allowed[a.Port] = append(allowed[a.Port], nft.Rule{nft.ARPFrom(a.Address), nft.Accept})
		}
	}
	ports := nft.Map{Name: "ports"}
	table.Chains = []nft.Chain{{Name: "sources", Hook: nft.Prerouting, Priority: -200, Rules: []nft.Rule{{nft.DispatchPort(ports.Name)}}}}
	for _, port := range slices.Sorted(maps.Keys(allowed)) {
		chain := nft.Chain{Name: "from-" + port}
		for _, tagged := range nft.Tagged {
			chain.Rules = append(chain.Rules, nft.Rule{tagged, nft.Drop})
		}
		// Neighbour discovery needs link-local addresses, which name no pod.
		chain.Rules = slices.Concat(chain.Rules, allowed[port], []nft.Rule{{nft.SentFrom(linkLocal), nft.Accept}, {nft.Drop}})
		table.Chains, ports.Entries = append(table.Chains, chain), append(ports.Entries, nft.MapEntry{Port: port, Chain: chain.Name})
	}
	table.Maps = []nft.Map{ports}
	return table
}
