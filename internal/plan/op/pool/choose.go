// Package pool chooses the hosts of the cluster file's pools, and says which of their nodes is due to be replaced.
//
// The membership records each node's pool. A node stays in it, whatever becomes of its host or of its line in the
// source, until it is removed. So a choice only ever adds to the record.
package pool

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/slipway-k8s/slipway/internal/lib/lists"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile"
	"github.com/slipway-k8s/slipway/internal/model/state"
	"github.com/slipway-k8s/slipway/internal/plan"
)

// chooser makes a choice from the record and from what is known of the hosts.
type chooser struct {
	file     *clusterfile.Cluster
	observed state.Cluster
	// membership is nil if no host that answers has one.
	membership *state.Membership
	// candidates are in the order of their names, so that the source's order means nothing.
	candidates []clusterfile.Node
	// pools has those of the control plane first.
	pools   []clusterfile.Pool
	members map[string]string
	sizes   map[string]int
}

// newChooser starts from the nodes that are on record. rejoin names removed ones that are to come back.
func newChooser(file *clusterfile.Cluster, s state.Cluster, rejoin []string) *chooser {
	c := &chooser{file: file, observed: s, candidates: file.Candidates(), members: map[string]string{}, sizes: map[string]int{}}
	_, c.membership = s.Records(file.Name)
	slices.SortFunc(c.candidates, func(a, b clusterfile.Node) int { return cmp.Compare(a.Name, b.Name) })
	c.pools = slices.SortedStableFunc(slices.Values(file.Pools()), func(a, b clusterfile.Pool) int { return cmp.Compare(a.Role, b.Role) })

	var unplaced []state.MembershipNode
	for _, r := range c.recorded() {
		switch rejoins := slices.Contains(rejoin, r.Name) || slices.Contains(rejoin, r.Address.String()); {
		case r.Removed && !rejoins, file.HasFixed(r.Name, r.Address):
		case file.Pool(r.Pool).Name != "":
			c.add(r.Name, r.Pool)
		default:
			unplaced = append(unplaced, r)
		}
	}
	// These had a role of their own, or their pool has another name now. They keep their role.
	for _, r := range unplaced {
		if n, listed := c.candidate(r.Name); listed {
			c.place(n, slices.ContainsFunc(c.membership.Voters, func(m state.Member) bool { return m.Name == r.Name }))
		}
	}
	return c
}

func (c *chooser) recorded() []state.MembershipNode {
	return cmp.Or(c.membership, &state.Membership{}).Nodes
}

func (c *chooser) candidate(name string) (_ clusterfile.Node, listed bool) {
	i, listed := slices.BinarySearchFunc(c.candidates, name, func(n clusterfile.Node, name string) int { return cmp.Compare(n.Name, name) })
	if !listed {
		return clusterfile.Node{}, false
	}
	return c.candidates[i], true
}

func (c *chooser) add(name, pool string) {
	c.members[name] = pool
	c.sizes[pool]++
}

func (c *chooser) hasRoom(p clusterfile.Pool) bool { return c.sizes[p.Name] < int(p.Count) }

// fitting returns the pools for a host that has its role already.
func (c *chooser) fitting(n clusterfile.Node, controlPlane bool) []clusterfile.Pool {
	return lists.Filter(c.pools, func(p clusterfile.Pool) bool {
		return p.Matches(n) && (p.Role == clusterfile.ControlPlane) == controlPlane
	})
}

// place puts such a host into one of them, if possible one with room.
func (c *chooser) place(n clusterfile.Node, controlPlane bool) {
	if fitting := c.fitting(n, controlPlane); len(fitting) > 0 {
		c.add(n.Name, cmp.Or(lists.Find(fitting, c.hasRoom).Name, fitting[0].Name))
	}
}

// free returns the candidates that the record does not know, and that are not chosen.
func (c *chooser) free() []clusterfile.Node {
	taken := map[string]bool{}
	for _, r := range c.recorded() {
		if taken[r.Name] = true; !r.Removed {
			taken[r.Address.String()] = true
		}
	}
	return lists.Without(c.candidates, func(n clusterfile.Node) bool {
		return c.members[n.Name] != "" || taken[n.Name] || taken[n.IP().String()]
	})
}

func isOffered(n clusterfile.Node) bool { return !n.Retired && !n.InMaintenance() }

// spares returns the hosts that a pool may take now, in the order of their names. Each has been seen to be blank.
func (c *chooser) spares(p clusterfile.Pool) []clusterfile.Node {
	return lists.Filter(c.free(), func(n clusterfile.Node) bool {
		h := c.observed.Hosts[n.IP()].Get()
		blank := h != nil && h.Identity == nil && h.Remains == nil && h.Kubeadm == nil && len(h.Foreign) == 0
		return blank && isOffered(n) && p.Matches(n)
	})
}

// zones counts a pool's nodes by zone. The control plane counts as a whole, since its members share one quorum.
func (c *chooser) zones(p clusterfile.Pool) map[string]int {
	zones := map[string]int{}
	for _, n := range c.file.Nodes {
		pool := c.members[n.Name]
		if pool == p.Name || p.Role == clusterfile.ControlPlane && cmp.Or(n.Role, c.file.Pool(pool).Role) == p.Role {
			zones[n.Zone]++
		}
	}
	return zones
}

func byZone(zones map[string]int) func(a, b clusterfile.Node) int {
	return func(a, b clusterfile.Node) int { return cmp.Compare(zones[a.Zone], zones[b.Zone]) }
}

// keepBegun takes the hosts that a run had begun to set up when it was killed, before it could record them.
func (c *chooser) keepBegun() {
	var founders []state.Member
	for _, fact := range c.observed.Hosts {
		if id := c.ownIdentity(fact.Get()); id != nil && id.ControlPlane && !id.Bootstrapped {
			founders = append(founders, id.InitialMembers...)
		}
	}
	for _, n := range c.free() {
		h := c.observed.Hosts[n.IP()].Get()
		id, madeKeys := c.ownIdentity(h), h != nil && h.Identity == nil && h.NewKeys != nil
		switch {
		case id != nil && id.Node == n.Name:
			// One that was removed and forgotten has an identity too, so a full pool takes only the first host of a restore.
			if c.membership == nil || id.Origin != nil || slices.ContainsFunc(c.fitting(n, id.ControlPlane), c.hasRoom) {
				c.place(n, id.ControlPlane)
			}
		case c.membership == nil && (madeKeys || slices.Contains(founders, state.Member{Name: n.Name, Address: n.IP()})):
			c.place(n, true)
		}
	}
}

// ownIdentity returns nil unless a host, which may be nil, is of the file's cluster.
func (c *chooser) ownIdentity(h *state.Host) *state.Identity {
	if h == nil || h.Identity == nil || h.Identity.Cluster != c.file.Name {
		return nil
	}
	return h.Identity
}

func (c *chooser) fill(p clusterfile.Pool) {
	spares, zones := c.spares(p), c.zones(p)
	for c.hasRoom(p) && len(spares) > 0 {
		best := slices.MinFunc(spares, byZone(zones))
		c.add(best.Name, p.Name)
		zones[best.Zone]++
		spares = slices.DeleteFunc(spares, func(n clusterfile.Node) bool { return n.Name == best.Name })
	}
}

// keepSilent takes the hosts that may hold the cluster although no record was found. Passing them over for blank ones
// could make a second cluster.
func (c *chooser) keepSilent() (silent []string) {
	for _, n := range c.free() {
		h := c.observed.Hosts[n.IP()].Get()
		p := lists.Find(c.pools, func(p clusterfile.Pool) bool { return p.Matches(n) })
		if (h == nil || h.Remains != nil) && isOffered(n) && p.Name != "" {
			c.members[n.Name], silent = p.Name, append(silent, n.Name)
		}
	}
	return silent
}

// ToSurvey returns the hosts that Choose needs to have seen, beyond those in s. Ask again after observing them, until there are none.
func ToSurvey(file *clusterfile.Cluster, s state.Cluster) []clusterfile.Node {
	c := newChooser(file, s, nil)
	unseen := func(nodes []clusterfile.Node, wanted func(clusterfile.Node) bool) []clusterfile.Node {
		return lists.Filter(nodes, func(n clusterfile.Node) bool { _, seen := s.Hosts[n.IP()]; return !seen && wanted(n) })
	}
	suits := func(n clusterfile.Node, wants func(clusterfile.Pool) bool) bool {
		return isOffered(n) && slices.ContainsFunc(c.pools, func(p clusterfile.Pool) bool { return wants(p) && p.Matches(n) })
	}
	mayKeepRecords := unseen(file.Nodes, func(n clusterfile.Node) bool {
		votes := c.membership != nil && slices.ContainsFunc(c.membership.Voters, func(m state.Member) bool { return m.Name == n.Name })
		return votes || n.Role == clusterfile.ControlPlane ||
			n.Role == "" && suits(n, func(p clusterfile.Pool) bool { return p.Role == clusterfile.ControlPlane })
	})
	switch {
	case len(mayKeepRecords) > 0:
		return mayKeepRecords
	case c.membership == nil:
		// The control plane may be on hosts that no selector matches any more.
		return unseen(c.candidates, func(clusterfile.Node) bool { return true })
	}
	return unseen(c.free(), func(n clusterfile.Node) bool { return suits(n, c.hasRoom) })
}

// Choose returns the file with the nodes that its pools have on record, and with blank hosts for the places that are
// left. rejoin names removed nodes that are to come back.
func Choose(file *clusterfile.Cluster, s state.Cluster, rejoin []string) (*clusterfile.Cluster, error) {
	c := newChooser(file, s, rejoin)
	c.keepBegun()
	for _, p := range c.pools {
		c.fill(p)
	}
	choice := clusterfile.Choice{Members: c.members}
	if c.membership == nil {
		choice.Silent = c.keepSilent()
	}
	chosen := file.With(choice)
	if chosen.Size(clusterfile.ControlPlane) == 0 {
		reason := fmt.Sprintf("pool %s has no host: none that matches is in the cluster or blank, and neither retired nor in maintenance",
			c.pools[0].Name)
		return nil, plan.Refuse(plan.CodePoolSize, "", reason, "Correct its selector, or the source of hosts").Err()
	}
	return chosen, nil
}
