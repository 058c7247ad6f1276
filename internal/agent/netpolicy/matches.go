package netpolicy

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"

	"go4.org/netipx"
	netutils "k8s.io/utils/net"

	"github.com/slipway-k8s/slipway/internal/agent/nft"
)

// alternatives are the beginnings of rules, of which a packet must match one.
type alternatives []nft.Rule

// anything is matched by every packet.
var anything = alternatives{nil}

// peerMatches has one lookup for each of a rule's selectors, and one for all its blocks.
func (c *compiler) peerMatches(p Policy, d Direction, r Rule) alternatives {
	peers := slices.Concat(r.From, r.To)
	if len(peers) == 0 {
		return anything
	}
	var matches alternatives
	add := func(name string, fill func() nft.Set) {
		if c.addSet(name, fill) {
			matches = append(matches, nft.Rule{c.farEnd(d).In(name)})
		}
	}
	var blocks []IPBlock
	for _, peer := range peers {
		switch {
		case peer.IPBlock != nil:
			blocks = append(blocks, *peer.IPBlock)
		case peer.NamespaceSelector != nil:
			add(hashedName("pods", peer), func() nft.Set { return c.podSet(c.namespacesOf(peer.NamespaceSelector), peer.PodSelector) })
		case peer.PodSelector != nil:
			add(hashedName("pods", peer, p.Namespace), func() nft.Set { return c.podSet([]string{p.Namespace}, peer.PodSelector) })
		}
	}
	add(hashedName("blocks", blocks, d), func() nft.Set {
		allowed := c.addressesIn(blocks)
		if d == Ingress {
			allowed = c.withGateways(allowed)
		}
		return nft.Set{Ranges: allowed.Ranges()}
	})
	return matches
}

// addSet makes a set when it is first asked for, and says whether it holds anything.
func (c *compiler) addSet(name string, fill func() nft.Set) bool {
	if _, known := c.made[name]; !known {
		set := fill()
		if c.made[name] = len(set.Addresses)+len(set.Ranges) > 0; c.made[name] {
			set.Name, set.Addresses = name, slices.Compact(slices.SortedFunc(slices.Values(set.Addresses), netip.Addr.Compare))
			c.table.Sets = append(c.table.Sets, set)
		}
	}
	return c.made[name]
}

func (c *compiler) namespacesOf(selector *Selector) []string {
	var names []string
	for _, n := range c.Namespaces {
		if selector.matches(n.Labels) {
			names = append(names, n.Name)
		}
	}
	return names
}

func (c *compiler) podSet(namespaces []string, selector *Selector) (set nft.Set) {
	for _, namespace := range namespaces {
		for _, e := range c.byNamespace[namespace] {
			if selector.matches(e.Labels) {
				set.Addresses = append(set.Addresses, e.address)
			}
		}
	}
	return set
}

// addressesIn unites the blocks of the family. An exception holds only within its own block.
func (c *compiler) addressesIn(blocks []IPBlock) *netipx.IPSet {
	var all netipx.IPSetBuilder
	for _, block := range blocks {
		var one netipx.IPSetBuilder
		if allowed := parseRange(block.CIDR); nft.FamilyOf(allowed.Addr()) == c.Family {
			one.AddPrefix(allowed)
		}
		for _, except := range block.Except {
			one.RemovePrefix(parseRange(except))
		}
		// A block with a range that cannot be read allows nothing.
		if set, err := one.IPSet(); err == nil {
			all.AddSet(set)
		}
	}
	set, _ := all.IPSet() // only valid sets were added
	return set
}

// withGateways returns a set that has each node's gateway if, and only if, the given one has the node.
func (c *compiler) withGateways(allowed *netipx.IPSet) *netipx.IPSet {
	var adjusted netipx.IPSetBuilder
	adjusted.AddSet(allowed)
	var without []netip.Addr
	for gateway, node := range c.Gateways {
		if allowed.Contains(node) {
			adjusted.Add(gateway)
		} else if allowed.Contains(gateway) {
			without = append(without, gateway)
		}
	}
	for _, gateway := range without { // the builder would sort itself anew for each addition after a removal
		adjusted.Remove(gateway)
	}
	set, _ := adjusted.IPSet() // only valid addresses were added
	return set
}

// parseRange reads a range as the API server does, which takes leading zeros. It is zero for any other text.
func parseRange(text string) netip.Prefix {
	_, network, err := netutils.ParseCIDRSloppy(text)
	if err != nil {
		return netip.Prefix{}
	}
	prefix, _ := netipx.FromStdIPNet(network)
	return prefix
}

func (c *compiler) portMatches(p Policy, d Direction, ports []Port) alternatives {
	if len(ports) == 0 {
		return anything
	}
	var matches alternatives
	for _, port := range ports {
		switch protocol := protocolOf(port.Protocol); {
		case protocol.Number() == 0: // one of a later Kubernetes, which stays closed
		case port.Port.Name != "":
			matches = append(matches, c.namedPortMatches(serversOf(p, d), port.Port.Name, protocol)...)
		case port.Port.Number == 0:
			matches = append(matches, nft.Rule{protocol.Any()})
		default:
			matches = append(matches, nft.Rule{protocol.Ports(port.Port.Number, max(port.Port.Number, port.EndPort))})
		}
	}
	return matches
}

func protocolOf(name string) nft.Protocol { return nft.Protocol(strings.ToLower(cmp.Or(name, "TCP"))) }

// serversOf returns the pods on which the name of a port is looked up: those that a connection may go to.
func serversOf(p Policy, d Direction) servers {
	if d == Ingress {
		return servers{Local: true, Namespace: p.Namespace}
	}
	return servers{}
}

// servers are all pods, or this node's in one namespace.
type servers struct {
	Local     bool
	Namespace string
}

// namedPort is a name that is looked up among some pods.
type namedPort struct {
	Among    servers
	Name     string
	Protocol nft.Protocol
}

// namedPortMatches has one match for each number that the name stands for, with the pods on which it does.
func (c *compiler) namedPortMatches(among servers, name string, protocol nft.Protocol) alternatives {
	port := namedPort{among, name, protocol}
	if matches, known := c.namedPorts[port]; known {
		return matches
	}
	var matches alternatives
	listeners := c.listeners(port)
	for _, number := range slices.Sorted(maps.Keys(listeners)) {
		set := hashedName("port", port, number)
		c.addSet(set, func() nft.Set { return nft.Set{Addresses: listeners[number]} })
		matches = append(matches, nft.Rule{c.Family.Destination().In(set), protocol.Port(number)})
	}
	c.namedPorts[port] = matches
	return matches
}

func (c *compiler) listeners(port namedPort) map[uint16][]netip.Addr {
	listeners := map[uint16][]netip.Addr{}
	for namespace, all := range c.byNamespace {
		if port.Among.Local && namespace != port.Among.Namespace {
			continue
		}
		for _, e := range all {
			for _, has := range e.Ports {
				named := has.Name == port.Name && protocolOf(has.Protocol) == port.Protocol
				if named && (!port.Among.Local || c.Range.Contains(e.address)) {
					listeners[has.Number] = append(listeners[has.Number], e.address)
				}
			}
		}
	}
	return listeners
}

// hashedName is the same for the same parts, and long enough that nobody can make two alike on purpose.
func hashedName(kind string, parts ...any) string {
	text, _ := json.Marshal(parts) // they are this package's own types
	return fmt.Sprintf("%s-%.12x", kind, sha256.Sum256(text))
}

// readableName shows as much of an object's name as nftables has room for. The API
// allows only characters in it that nft takes.
func readableName(kind, key string, detail any) string {
	return hashedName(fmt.Sprintf("%s/%.120s", kind, key), key, detail)
}
