package upkeep

import (
	"cmp"
	"errors"
	"fmt"
	"net/netip"
	"slices"

	"github.com/slipway-k8s/slipway/internal/lib/lists"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile"
	"github.com/slipway-k8s/slipway/internal/model/state"
	"github.com/slipway-k8s/slipway/internal/plan"
	"github.com/slipway-k8s/slipway/internal/plan/desired"
)

// This file keeps a worker from getting anything by what it says. Root on a worker can forge all of its facts, and
// nobody reads the upkeep's plans.

// Home is what the host that runs the upkeep has on record.
type Home struct {
	Identity   state.Identity
	Membership state.Membership
}

// Members returns the cluster with only the nodes that belong to it, each with a name that no host can choose.
func (home Home) Members(c *clusterfile.Cluster) *clusterfile.Cluster {
	nameAt, belongs := map[netip.Addr]string{}, map[string]bool{}
	for _, n := range home.Membership.Nodes {
		if !n.Removed {
			nameAt[n.Address], belongs[n.Name] = n.Name, true
		}
	}
	members := *c
	members.Nodes = nil
	for _, n := range c.Nodes {
		if n.Name = cmp.Or(n.Name, nameAt[n.IP()]); belongs[n.Name] {
			members.Nodes = append(members.Nodes, n)
		}
	}
	return &members
}

// Self is the host's address among the members, which is not its identity's while a change of address is unfinished.
func (home Home) Self(members *clusterfile.Cluster) netip.Addr {
	return lists.Find(members.Nodes, func(n clusterfile.Node) bool { return n.Name == home.Identity.Node }).IP()
}

// Votes says that a node is one of etcd's voters.
func (home Home) Votes(node string) bool {
	return slices.ContainsFunc(home.Membership.Voters, func(m state.Member) bool { return m.Name == node })
}

// Vet returns what can be believed of a node's facts. Only a voter has a say about the cluster.
func (home Home) Vet(node string, claimed *state.Host) (*state.Host, error) {
	if home.Votes(node) {
		return claimed, nil
	}
	switch id := claimed.Identity; {
	case id == nil || claimed.Remains != nil || id.ClusterID != home.Identity.ClusterID || id.Cluster != home.Identity.Cluster:
		return nil, errors.New("it has no record of belonging to this cluster")
	case id.Node != node:
		return nil, fmt.Errorf("it calls itself %q", id.Node)
	case id.Generation != home.Identity.Generation:
		return nil, errors.New("it is of another generation")
	}
	facts := *claimed
	facts.Identity = &state.Identity{
		KeySet: home.Identity.KeySet, Cluster: home.Identity.Cluster, Node: node, Address: claimed.Identity.Address,
		Generation: home.Identity.Generation,
	}
	facts.Applied, facts.Membership, facts.Upgrade, facts.Queue = nil, nil, nil, nil
	facts.NewKeys, facts.Kubeadm, facts.Superseded = nil, nil, 0
	return &facts, nil
}

// FitSigner refuses unless the host that runs the upkeep is a member with the keys, and follows the newest spec. Among a
// majority some host does.
func FitSigner(v *desired.View) []plan.Refusal {
	refuse := func(reason string) []plan.Refusal {
		return []plan.Refusal{{Code: plan.CodeNoUpkeep, Reason: reason, Remedy: "The other control-plane hosts do its part"}}
	}
	switch h := signer(v); {
	case h == nil || h.Removed || !v.IsCurrent(h) || !v.IsVoter(h):
		return refuse("this host is not in the control plane")
	case !h.Facts.HoldsKeys():
		return refuse("this host lacks some of the cluster's keys")
	case v.Applied.Digest != v.Goal.Applied.Digest:
		return refuse("this host has missed the last apply")
	}
	return nil
}
