package clusterfile

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/slipway-k8s/slipway/internal/model/clusterfile/networking"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile/validate"
	"github.com/slipway-k8s/slipway/internal/model/state"
	"github.com/slipway-k8s/slipway/internal/model/yamltree"
)

// A node whose address is a host name has no Address until WithAddresses gives it one. From then on the name only
// says what is on record, and which of the user's SSH settings and known hosts apply.

// AddressName is the host name that the file gives as the node's address, or "".
func (n Node) AddressName() string { return n.addressName }

// NodeAt returns a node whose address is a host name, for a file that is yet to be written.
func NodeAt(hostName string, role Role) Node {
	return Node{Role: role, addressName: strings.ToLower(hostName)}
}

// HasAddressNames reports whether any node's address is a host name.
func (c *Cluster) HasAddressNames() bool {
	return slices.ContainsFunc(c.Nodes, func(n Node) bool { return n.addressName != "" })
}

// readAddressNames takes from the tree what the nodes' Address cannot hold.
func (c *Cluster) readAddressNames(nodes []*yamltree.Element) {
	seen := yamltree.FirstSeen[string]{}
	for i, e := range nodes {
		address := e.Get("address")
		if !validate.IsHostName(address.Text()) {
			continue
		}
		n := &c.Nodes[i]
		n.addressName, n.addressAt = strings.ToLower(address.Text()), new(address.Problem(""))
		if first := seen.Again(strings.TrimSuffix(n.addressName, "."), e); first != nil {
			address.Fail("duplicate node: %s on %s also has the address %s", first.Path(), first.Where(), n.addressName)
		}
	}
}

// At returns the node with the addresses that its host name stands for.
func (n Node) At(addresses networking.Addresses) Node {
	n.Address, n.SSH = addresses, n.SSH.Pin(n.addressName, addresses.First())
	return n
}

// Pin returns a login that connects to addr, and asks no DNS, if its host is the given name.
func (s SSH) Pin(name string, addr netip.Addr) SSH {
	if name != "" && strings.EqualFold(s.Host, name) {
		s.pinned = addr
	}
	return s
}

// Pinned is the address that stands for Host, or the zero value.
func (s SSH) Pinned() netip.Addr { return s.pinned }

// WithAddresses returns the cluster with the addresses that find gives each node that has a host name. A node for
// which it returns neither addresses nor an error is left out. The error is Problems.
func (c *Cluster) WithAddresses(find func(Node) (networking.Addresses, error)) (*Cluster, error) {
	owners := map[netip.Addr]string{c.API.Virtual(): "api.virtualIP"}
	for _, n := range c.Nodes {
		for _, addr := range n.Address {
			if n.addressName == "" {
				owners[addr] = "another node"
			}
		}
	}
	claim := func(n Node, addresses networking.Addresses) error {
		for _, addr := range addresses {
			if owner, taken := owners[addr]; taken {
				return fmt.Errorf("%s stands for %s, which is also the address of %s", n.addressName, addr, owner)
			}
			owners[addr] = n.addressName
		}
		return nil
	}
	located := *c
	located.Nodes = nil
	var problems Problems
	for _, n := range c.Nodes {
		if n.addressName != "" {
			addresses, err := find(n)
			if err == nil {
				err = claim(n, addresses)
			}
			if err != nil {
				problem := *n.addressAt
				problem.Message = err.Error()
				problems = append(problems, problem)
			}
			n = n.At(addresses)
		}
		if len(n.Address) > 0 {
			located.Nodes = append(located.Nodes, n)
		}
	}
	return &located, problems.Err()
}

// AddressBook has the nodes of a membership whose addresses came from host names.
type AddressBook map[string][]state.MembershipNode

// NewAddressBook returns an empty book for a nil membership.
func NewAddressBook(m *state.Membership) AddressBook {
	book := AddressBook{}
	if m != nil {
		for _, r := range m.Nodes {
			if r.AddressName != "" {
				book[r.AddressName] = append(book[r.AddressName], r)
			}
		}
	}
	return book
}

// Find returns what is on record for a node's host name. A node of another name is a new one, and has nothing.
func (b AddressBook) Find(n Node) (found state.MembershipNode, ok bool) {
	for _, r := range b[n.addressName] {
		if (n.Name == "" || n.Name == r.Name) && (!ok || found.Removed) {
			found, ok = r, true
		}
	}
	return found, ok
}
