package plan

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/slipway-k8s/slipway/internal/state"
)

// recordRoster keeps the record of who belongs to the cluster.
func recordRoster(v *View) Verdict {
	return storeRoster(v, nextRoster(v), "record the cluster's members")
}

func nextRoster(v *View) state.Roster {
	next := state.Roster{Voters: v.voters(), Nodes: slices.Clone(v.recordedRoster().Nodes), DataID: v.recordedRoster().DataID}
	if v.scope.SkipsEdits {
		return next
	}
	api := v.Observed.API.Get()
	if api != nil && next.DataID == "" && v.bootstrapped {
		next.DataID = api.DataID
	}
	// A removal is remembered for as long as anything could bring the node back.
	next.Nodes = slices.DeleteFunc(next.Nodes, func(r state.RosterNode) bool {
		if !r.Removed || api == nil || v.hostOf(r.Member) != nil {
			return false
		}
		_, registered := api.Nodes[r.Name]
		return !registered && v.Observed.Etcd.Get() != nil && v.Observed.Etcd.Get().Find(r.Member) == nil
	})
	for _, h := range v.managed {
		setRosterNode(&next, h, false)
	}
	return next
}

// setRosterNode keeps the SSH settings that a node was first seen with, since
// each workstation may have its own.
func setRosterNode(r *state.Roster, h *Host, removed bool) {
	entry := state.RosterNode{Member: h.member(), SSHHost: h.SSH.Host, SSHPort: h.SSH.Port, SSHUser: h.SSH.User, Removed: removed}
	i, found := slices.BinarySearchFunc(r.Nodes, h.Name, func(n state.RosterNode, name string) int { return cmp.Compare(n.Name, name) })
	if !found {
		r.Nodes = slices.Insert(r.Nodes, i, state.RosterNode{})
	} else if sameStanding(r.Nodes[i], entry) {
		return
	}
	if entry.Aliases = r.Nodes[i].Aliases; h.facts != nil {
		entry.Aliases = aliasesOf(h.facts.System)
	}
	r.Nodes[i] = entry
}

func sameStanding(a, b state.RosterNode) bool { return a.Member == b.Member && a.Removed == b.Removed }

func storeRoster(v *View, want state.Roster, reason string) Verdict {
	same := func(r *state.Roster) bool {
		return r != nil && slices.Equal(r.Voters, want.Voters) && slices.EqualFunc(r.Nodes, want.Nodes, sameStanding) && r.DataID == want.DataID
	}
	if want.Serial = v.recordedRoster().Serial; !same(v.roster) {
		want.Serial++
	}
	var steps []Step
	for _, h := range v.recordKeepers() {
		if has := h.facts.Roster; !same(has) || has.Serial != want.Serial {
			steps = append(steps, h.step(KindMembership, fmt.Sprintf("%s (revision %d)", reason, want.Serial), StoreRoster{want}))
		}
	}
	return Verdict{steps: steps, hold: len(steps) > 0}
}
