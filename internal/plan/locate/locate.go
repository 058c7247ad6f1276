// Package locate says what the host names among the nodes' addresses stand for.
//
// A name is resolved when its node joins, and the membership records the result. That record then wins, whatever DNS
// says. To read it, some control-plane host must be found first: where this workstation last saw it, or where DNS says.
package locate

import (
	"fmt"
	"net/netip"
	"slices"

	"github.com/slipway-k8s/slipway/internal/lib/lists"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile/networking"
	"github.com/slipway-k8s/slipway/internal/model/state"
	"github.com/slipway-k8s/slipway/internal/plan"
)

// Hints are the addresses that a workstation last used, by host name.
type Hints map[string]networking.Addresses

// Clues are what a workstation knows without asking the hosts.
type Clues struct {
	Hints Hints
	// Resolve asks DNS. It may be slow, so it is called only where the answer is needed.
	Resolve func(name string) ([]netip.Addr, error)
	// Rejoin names removed nodes that are to come back. Their names are resolved anew.
	Rejoin []string
}

func (c Clues) resolve(file *clusterfile.Cluster, n clusterfile.Node) (networking.Addresses, error) {
	found, err := c.Resolve(n.AddressName())
	if err != nil {
		return nil, fmt.Errorf("%s cannot be resolved on this machine, and no host that answers has it on record: %w", n.AddressName(), err)
	}
	return file.Network.Pick(n.AddressName(), found)
}

// ToSurvey returns the hosts to ask for the record, beyond those in s. Ask again after observing them, until there are none.
func (c Clues) ToSurvey(file *clusterfile.Cluster, s state.Cluster) []clusterfile.Node {
	_, membership := s.Records(file.Name)
	if isCurrent(membership, file.Name, s) {
		return nil
	}
	book := clusterfile.NewAddressBook(membership)
	known := func(n clusterfile.Node) networking.Addresses {
		if r, isRecorded := book.Find(n); isRecorded {
			return r.Addresses
		}
		return c.Hints[n.AddressName()]
	}
	resolved := func(n clusterfile.Node) networking.Addresses { found, _ := c.resolve(file, n); return found }

	groups := [][]clusterfile.Node{lists.Filter(file.Nodes, func(n clusterfile.Node) bool { return mayKeepRecords(file, n) })}
	if membership == nil {
		groups = append(groups, file.Candidates()) // A pool's selector may have changed.
	}
	for _, nodes := range groups {
		for _, guess := range []func(clusterfile.Node) networking.Addresses{known, resolved} {
			if unseen := unseenAt(nodes, guess, s); len(unseen) > 0 {
				return unseen
			}
		}
	}
	return nil
}

// unseenAt returns the nodes that s lacks, each with a guess of its address if it has a host name.
func unseenAt(nodes []clusterfile.Node, guess func(clusterfile.Node) networking.Addresses, s state.Cluster) (unseen []clusterfile.Node) {
	for _, n := range nodes {
		if n.AddressName() != "" {
			n = n.At(guess(n))
		}
		if _, seen := s.Hosts[n.IP()]; !seen && n.IP().IsValid() {
			unseen = append(unseen, n)
		}
	}
	return unseen
}

func mayKeepRecords(file *clusterfile.Cluster, n clusterfile.Node) bool {
	mayChoose := func(p clusterfile.Pool) bool { return p.Role == clusterfile.ControlPlane && p.Matches(n) }
	return n.Role == clusterfile.ControlPlane || n.Role == "" && slices.ContainsFunc(file.Pools(), mayChoose)
}

// isCurrent says that most of a membership's voters have answered, so that no other host is worth waiting for.
func isCurrent(m *state.Membership, cluster string, s state.Cluster) bool {
	if m == nil {
		return false
	}
	answered := lists.Filter(m.Voters, func(v state.Member) bool { return s.Hosts[v.Address].Get().Of(cluster, s.Generation(cluster)) })
	return len(answered) >= plan.Majority(len(m.Voters))
}

// Settle returns the file with an address for each host name. The error is clusterfile.Problems.
func (c Clues) Settle(file *clusterfile.Cluster, s state.Cluster) (*clusterfile.Cluster, error) {
	_, membership := s.Records(file.Name)
	book := clusterfile.NewAddressBook(membership)
	return file.WithAddresses(func(n clusterfile.Node) (networking.Addresses, error) {
		r, isRecorded := book.Find(n)
		rejoins := r.Removed && (slices.Contains(c.Rejoin, r.Name) || slices.Contains(c.Rejoin, r.AddressName))
		if isRecorded && !rejoins {
			return r.Addresses, nil
		}
		addresses, err := c.resolve(file, n)
		switch hint := c.Hints[n.AddressName()]; {
		case err != nil && membership == nil && len(hint) > 0:
			return hint, nil // The record is out of reach too.
		case err != nil && membership != nil && n.Role == "":
			return nil, nil // A pool's spare that cannot be found is none.
		}
		return addresses, err
	})
}

// HintsFrom returns what to remember of a settled cluster, or nil if no host has answered. DNS alone must not replace
// the only way that a workstation has to its control plane.
func HintsFrom(settled *clusterfile.Cluster, s state.Cluster) Hints {
	if !slices.ContainsFunc(settled.Nodes, func(n clusterfile.Node) bool { return s.Hosts[n.IP()].Get() != nil }) {
		return nil
	}
	hints := Hints{}
	for _, n := range settled.Nodes {
		if n.AddressName() != "" {
			hints[n.AddressName()] = n.Address
		}
	}
	return hints
}

// Moved says that DNS has other addresses for a settled node than the node has, or returns "".
func Moved(n clusterfile.Node, found []netip.Addr) string {
	if found = lists.Map(found, netip.Addr.Unmap); len(found) == 0 || slices.Contains(found, n.IP()) {
		return ""
	}
	return fmt.Sprintf("%s now resolves to %s, and its node stays at %s. To move it, give the new address in the file.",
		n.AddressName(), networking.Commas(found), n.IP())
}
