package membership

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/slipway-k8s/slipway/internal/model/clusterfile"
	"github.com/slipway-k8s/slipway/internal/model/state"
	"github.com/slipway-k8s/slipway/internal/plan"
	"github.com/slipway-k8s/slipway/internal/plan/action"
	"github.com/slipway-k8s/slipway/internal/plan/desired"
	"github.com/slipway-k8s/slipway/internal/plan/snapshot"
)

const recordsMembers = "record the cluster's members"

// Record keeps the record of who belongs to the cluster.
func Record(v *desired.View) plan.Verdict {
	return storeMembership(v, nextMembership(v), recordsMembers)
}

// RecordVoters keeps the record of etcd's voters, and takes no node from the file.
func RecordVoters(v *desired.View) plan.Verdict {
	return storeMembership(v, withPresentVoters(v), recordsMembers)
}

func withPresentVoters(v *desired.View) state.Membership {
	return state.Membership{Voters: v.Voters(), Nodes: slices.Clone(v.RecordedMembership().Nodes), DataID: v.RecordedMembership().DataID}
}

func nextMembership(v *desired.View) state.Membership {
	next := withPresentVoters(v)
	api := v.Observed.API.Get()
	if api != nil && next.DataID == "" && v.Bootstrapped {
		next.DataID = api.DataID
	}
	// A removal is remembered for as long as anything could bring the node back.
	next.Nodes = slices.DeleteFunc(next.Nodes, func(r state.MembershipNode) bool {
		if !r.Removed || api == nil || v.HostOf(r.Member) != nil || mayBeChosen(v, r) {
			return false
		}
		return v.Observed.Etcd.Get() != nil && !v.HasTraces(r.Member)
	})
	for _, h := range v.Managed {
		setMembershipNode(v, &next, h, false)
	}
	return next
}

// mayBeChosen says that a pool could take a node again. Only a run that has read the source of hosts can rule that out.
func mayBeChosen(v *desired.View, r state.MembershipNode) bool {
	if c := v.Goal.Cluster; c.Choice() != nil {
		return slices.ContainsFunc(c.Candidates(), func(n clusterfile.Node) bool { return n.Name == r.Name })
	}
	return r.Pool != ""
}

// findNode returns where a node is in the membership, or would be.
func findNode(r *state.Membership, name string) (index int, found bool) {
	return slices.BinarySearchFunc(r.Nodes, name, func(n state.MembershipNode, name string) int { return cmp.Compare(n.Name, name) })
}

// setMembershipNode keeps the SSH settings that a node was first seen with, since
// each workstation may have its own.
func setMembershipNode(v *desired.View, r *state.Membership, h *snapshot.Host, removed bool) {
	entry := state.MembershipNode{Member: h.Member(), SSHHost: h.SSH.Host, SSHPort: h.SSH.Port, SSHUser: h.SSH.User, Removed: removed}
	i, found := findNode(r, h.Name)
	if !found {
		r.Nodes = slices.Insert(r.Nodes, i, state.MembershipNode{})
	}
	was := r.Nodes[i]
	entry.Pool, entry.AddressName, entry.Addresses = was.Pool, was.AddressName, was.Addresses
	if !removed {
		if entry.AddressName, entry.Addresses = h.AddressName(), nil; entry.AddressName != "" {
			entry.Addresses = h.Address
		}
		entry.Replaces, entry.Joined = was.Replaces, was.Joined
		if choice := v.Goal.Cluster.Choice(); choice != nil {
			entry.Pool = choice.Members[h.Name]
		}
	}
	if sameStanding(was, entry) {
		return
	}
	if entry.Aliases = r.Nodes[i].Aliases; h.Facts != nil {
		entry.Aliases = snapshot.AliasesOf(h.Facts.System)
	}
	r.Nodes[i] = entry
}

func sameStanding(a, b state.MembershipNode) bool {
	sameHost := a.Member == b.Member && a.AddressName == b.AddressName && slices.Equal(a.Addresses, b.Addresses)
	return sameHost && a.Removed == b.Removed && a.Pool == b.Pool && a.Replaces == b.Replaces && a.Joined == b.Joined
}

func storeMembership(v *desired.View, want state.Membership, reason string) plan.Verdict {
	same := func(r *state.Membership) bool {
		if r == nil {
			return false
		}
		return slices.Equal(r.Voters, want.Voters) && slices.EqualFunc(r.Nodes, want.Nodes, sameStanding) && r.DataID == want.DataID
	}
	if want.Serial = v.RecordedMembership().Serial; !same(v.Membership) {
		want.Serial++
	}
	reason = fmt.Sprintf("%s (revision %d)", reason, want.Serial)
	return v.Replicate(plan.KindMembership, reason, action.StoreMembership{Membership: want}, func(h *state.Host) bool {
		return same(h.Membership) && h.Membership.Serial == want.Serial
	})
}
