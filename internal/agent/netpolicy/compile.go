package netpolicy

import (
	"net/netip"
	"slices"
	"strings"

	"go4.org/netipx"

	"github.com/slipway-k8s/slipway/internal/agent/nft"
)

// TableName is that of the compiled table, in each family.
const TableName = "slipway-policy"

// Input is all that one family's table depends on. Equal lists in equal order give an equal table.
type Input struct {
	Family nft.Family
	// Bridge is the link that the node's pods are on, and Range has their addresses.
	// It is zero in a family that the cluster does not use.
	Bridge string
	Range  netip.Prefix
	// Probes are the addresses from which nodes check the data path. Cluster DNS always
	// answers them, since a policy has no way to name them.
	Probes []netip.Addr
	// Gateways leads from each node's address in its pod range, which its traffic has in the
	// tunnel, to its own. A block of addresses thus means the same whichever way that traffic takes.
	Gateways map[netip.Addr]netip.Addr

	Policies    []Policy
	Namespaces  []Namespace
	Pods        []Pod
	Attachments []Attachment
}

// Compile returns, for each family's input, the table that enforces the policies on this node's
// pods. If none of those is isolated, no table has chains.
//
// A connection's first packet finds its pod's chain in a map, so its cost grows only with that
// pod's own policies. The chain jumps to those of the policies which select the pod, and then drops. The
// chains come after DNAT, so they see the pod behind a Service, and before SNAT, so they see the client.
func Compile(families ...Input) []nft.Table {
	tables, isolated := make([]nft.Table, len(families)), 0
	for i, in := range families {
		c := newCompiler(in)
		egress, ingress := c.isolate(Egress), c.isolate(Ingress)
		c.table.Maps = []nft.Map{egress, ingress}
		c.table.Chains = append(baseChains(in, egress.Name, ingress.Name), c.table.Chains...)
		tables[i], isolated = c.table, isolated+len(egress.Entries)+len(ingress.Entries)
	}
	if isolated == 0 {
		for i := range tables {
			tables[i] = nft.Table{TableID: tables[i].TableID}
		}
	}
	return tables
}

// baseChains keeps the directions apart, since what one accepts the other must still see.
// What the node itself sends to its pods passes none of them.
func baseChains(in Input, egress, ingress string) []nft.Chain {
	source, destination := in.Family.Source(), in.Family.Destination()
	always := []nft.Rule{{nft.Established, nft.Accept}}
	if in.Family == nft.IPv6 {
		always = append(always, nft.Rule{nft.NeighbourDiscovery, nft.Accept})
	}
	// Link-local and multicast addresses name no pod, and would be a way round every policy.
	leaving := []nft.Rule{{nft.From(in.Bridge), nft.Drop}}
	arriving := []nft.Rule{{nft.To(in.Bridge), nft.Drop}}
	if in.Range.IsValid() {
		leaving = []nft.Rule{{nft.From(in.Bridge), source.Outside(in.Range), nft.Drop}, {source.Dispatch(egress)}}
		arriving = []nft.Rule{{nft.To(in.Bridge), destination.Outside(in.Range), nft.Drop}, {destination.Dispatch(ingress)}}
	}
	if in.Range.Addr().Is4() {
		broadcast := netipx.PrefixLastIP(in.Range)
		arriving = append(arriving, nft.Rule{destination.Is(broadcast), nft.Drop})
	}
	chain := func(name string, hook nft.Hook, priority int32, rules []nft.Rule) nft.Chain {
		return nft.Chain{Name: name, Hook: hook, Priority: priority, Rules: slices.Concat(always, rules)}
	}
	return []nft.Chain{
		chain("from-pods", nft.Forward, -20, leaving),
		chain("from-pods-to-host", nft.Input, -20, leaving),
		chain("to-pods", nft.Forward, -10, arriving),
	}
}

// compiler gathers a table.
type compiler struct {
	Input
	endpoints
	table nft.Table
	// policies has them by namespace.
	policies map[string][]Policy
	// made has the names of the chains and sets that have been worked out, and says whether each matches anything.
	made map[string]bool
	// namedPorts has the names that have been looked up.
	namedPorts map[namedPort]alternatives
}

func newCompiler(in Input) *compiler {
	c := &compiler{
		Input: in, endpoints: locate(in), policies: map[string][]Policy{},
		made: map[string]bool{}, namedPorts: map[namedPort]alternatives{},
	}
	c.table.TableID = nft.TableID{Family: in.Family, Name: TableName}
	for _, p := range in.Policies {
		c.policies[p.Namespace] = append(c.policies[p.Namespace], p)
	}
	return c
}

// isolate makes a chain for each local pod that is isolated in a direction, and returns the map to them.
func (c *compiler) isolate(d Direction) nft.Map {
	isolated := nft.Map{Name: "isolated-" + d.word()}
	for _, e := range c.local {
		if rules, isolates := c.podRules(e, d); isolates {
			name := readableName("pod-"+d.word(), e.Key(), e.address)
			c.table.Chains = append(c.table.Chains, nft.Chain{Name: name, Rules: rules})
			isolated.Entries = append(isolated.Entries, nft.MapEntry{Address: e.address, Chain: name})
		}
	}
	return isolated
}

func (c *compiler) podRules(e endpoint, d Direction) (rules []nft.Rule, isolated bool) {
	for _, p := range c.policies[e.Namespace] {
		switch {
		case !p.Spec.isolates(d):
		case e.unidentified:
			isolated = true // any policy may select it, and none is known to allow it anything
		case e.selectedBy(p):
			isolated = true
			if name, allows := c.policyChain(p, d); allows {
				rules = append(rules, nft.Rule{nft.Jump(name)})
			}
		}
	}
	if isolated && d == Ingress && e.servesClusterDNS() {
		rules = append(rules, c.probeRules()...)
	}
	// A pod may always reach itself, also through a Service.
	itself := nft.Rule{c.farEnd(d).Is(e.address), nft.Accept}
	return append(rules, itself, nft.Rule{nft.Drop}), isolated
}

func (c *compiler) probeRules() []nft.Rule {
	const name, port = "probes", 53
	if !c.addSet(name, func() nft.Set { return nft.Set{Addresses: c.Probes} }) {
		return nil
	}
	from := c.Family.Source().In(name)
	return []nft.Rule{{from, nft.UDP.Port(port), nft.Accept}, {from, nft.TCP.Port(port), nft.Accept}}
}

// farEnd is the address that is not the selected pod's.
func (c *compiler) farEnd(d Direction) nft.Address {
	if d == Ingress {
		return c.Family.Source()
	}
	return c.Family.Destination()
}

func (d Direction) word() string { return strings.ToLower(string(d)) }

// policyChain makes the chain that accepts what a policy allows, unless that is nothing.
func (c *compiler) policyChain(p Policy, d Direction) (name string, allows bool) {
	name = readableName("policy-"+d.word(), p.Key(), nil)
	if allows, known := c.made[name]; known {
		return name, allows
	}
	chain := nft.Chain{Name: name}
	for _, r := range p.Spec.rules(d) {
		ports := c.portMatches(p, d, r.Ports)
		for _, peer := range c.peerMatches(p, d, r) {
			for _, port := range ports {
				chain.Rules = append(chain.Rules, slices.Concat(peer, port, nft.Rule{nft.Accept}))
			}
		}
	}
	if c.made[name] = len(chain.Rules) > 0; c.made[name] {
		c.table.Chains = append(c.table.Chains, chain)
	}
	return name, c.made[name]
}
