package snapshot

import (
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"

	"github.com/slipway-k8s/slipway/internal/lib/lists"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile"
	"github.com/slipway-k8s/slipway/internal/model/state"
	"github.com/slipway-k8s/slipway/internal/plan"
)

// Lookup finds the node that a person means by its name, its host's name or any of
// its addresses. It also finds one that is in the cluster and not in the file.
func Lookup(c *clusterfile.Cluster, s state.Cluster, word string) (node clusterfile.Node, listed bool, err error) {
	v := snapshotOf(c, s)
	addr, _ := netip.ParseAddr(word) // the zero value matches nothing
	unlisted := v.unlisted()
	// A name beats an address in the file, and that beats whatever else a host has.
	for _, matches := range []func(n clusterfile.Node, h *state.Host) bool{
		func(n clusterfile.Node, _ *state.Host) bool { return strings.EqualFold(n.Name, word) },
		func(n clusterfile.Node, _ *state.Host) bool {
			return n.IP() == addr || strings.EqualFold(n.AddressName(), word)
		},
		func(n clusterfile.Node, h *state.Host) bool {
			return strings.EqualFold(n.SSH.Host, word) || h != nil && slices.Contains(AliasesOf(h.System), strings.ToLower(word))
		},
		func(n clusterfile.Node, h *state.Host) bool {
			return h == nil && slices.ContainsFunc(v.RecordedMembership().Nodes, func(r state.MembershipNode) bool {
				return r.Name == n.Name && (slices.Contains(r.Aliases, strings.ToLower(word)) || strings.EqualFold(r.AddressName, word))
			})
		},
	} {
		var found []clusterfile.Node
		for _, h := range v.Hosts {
			if matches(*h.Node, h.Facts) {
				found, listed = append(found, *h.Node), true
			}
		}
		for _, n := range unlisted {
			if matches(n, nil) {
				found = append(found, n)
			}
		}
		if len(found) > 1 {
			return node, false, fmt.Errorf("%q could be %s or %s: use the node's name", word, found[0].Name, found[1].Name)
		}
		if len(found) == 1 && word != "" {
			return found[0], listed, nil
		}
	}
	known := append(NamesOf(v.Hosts), lists.Map(unlisted, func(n clusterfile.Node) string { return n.Name })...)
	return node, false, fmt.Errorf("no node is known as %q; there are %s", word, plan.BaseNames(known))
}

// LookupAll is Lookup for several words. It returns each node once, and the names of those that the file does not list.
func LookupAll(c *clusterfile.Cluster, s state.Cluster, words []string) (nodes []clusterfile.Node, unlisted []string, _ error) {
	for _, word := range words {
		node, listed, err := Lookup(c, s, word)
		if err != nil {
			return nil, nil, err
		}
		if slices.ContainsFunc(nodes, func(n clusterfile.Node) bool { return n.Name == node.Name && n.IP() == node.IP() }) {
			continue
		}
		if nodes = append(nodes, node); !listed {
			unlisted = append(unlisted, node.Name)
		}
	}
	return nodes, unlisted, nil
}

// AliasesOf lists the other names and addresses by which a person may mean a host.
func AliasesOf(system state.System) []string {
	return append([]string{strings.ToLower(system.Hostname)}, lists.Map(system.Addresses, netip.Addr.String)...)
}

// unlisted are the nodes that the membership, etcd or the API know, and the file does not.
func (v *Snapshot) unlisted() []clusterfile.Node {
	entries := slices.Clone(v.RecordedMembership().Nodes)
	add := func(m state.Member) {
		if m.Address.IsValid() && !slices.ContainsFunc(entries, func(r state.MembershipNode) bool { return r.Name == m.Name }) {
			entries = append(entries, state.MembershipNode{Member: m})
		}
	}
	for name, node := range v.Nodes() {
		add(state.Member{Name: name, Address: node.Address})
	}
	for _, m := range v.Voters() {
		add(m)
	}
	var nodes []clusterfile.Node
	for _, r := range entries {
		if v.HostOf(r.Member) == nil {
			// Its role does not matter: a removal goes by what it finds.
			nodes = append(nodes, v.Goal.Cluster.Unlisted(r, clusterfile.Worker))
		}
	}
	slices.SortFunc(nodes, func(a, b clusterfile.Node) int { return strings.Compare(a.Name, b.Name) })
	return nodes
}

// NotInFile names the Nodes, and those of some members of etcd, that the file does not list.
func (v *Snapshot) NotInFile(members []string) []string {
	names := slices.AppendSeq(slices.Clone(members), maps.Keys(v.Nodes()))
	names = slices.DeleteFunc(names, func(name string) bool { return name == "" || v.HostNamed(name) != nil })
	slices.Sort(names)
	return slices.Compact(names)
}

// VotingWorkers returns the nodes that the file lists as workers and that may still be in the control plane, since no apply
// has changed their role. s is an observation of the file's control plane. If that is blank, any worker may be one.
func VotingWorkers(c *clusterfile.Cluster, s state.Cluster) []clusterfile.Node {
	v := snapshotOf(c, s)
	isBlank := v.Membership == nil && len(v.Reachable) > 0
	return lists.Filter(c.Nodes, func(n clusterfile.Node) bool {
		votes := slices.ContainsFunc(v.RecordedMembership().Voters, func(m state.Member) bool { return m.Address == n.IP() })
		return n.Role == clusterfile.Worker && (votes || isBlank && !n.InMaintenance())
	})
}
