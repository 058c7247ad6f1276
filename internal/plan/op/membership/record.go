package membership

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/slipway-k8s/slipway/internal/plan"
	"github.com/slipway-k8s/slipway/internal/plan/action"
	"github.com/slipway-k8s/slipway/internal/plan/desired"
	"github.com/slipway-k8s/slipway/internal/plan/snapshot"
	"github.com/slipway-k8s/slipway/internal/state"
)

// Record keeps the record of who belongs to the cluster.
func Record(v *desired.View) plan.Verdict {
	return storeRoster(v, nextRoster(v), "record the cluster's members")
}

func nextRoster(v *desired.View) state.Roster {
	next := state.Roster{Voters: v.Voters(), Nodes: slices.Clone(v.RecordedRoster().Nodes), DataID: v.RecordedRoster().DataID}
	if v.Scope.SkipsEdits {
		return next
	}
	api := v.Observed.API.Get()
	if api != nil && next.DataID == "" && v.Bootstrapped {
		next.DataID = api.DataID
	}
	// A removal is remembered for as long as anything could bring the node back.
	next.Nodes = slices.DeleteFunc(next.Nodes, func(r state.RosterNode) bool {
		if !r.Removed || api == nil || v.HostOf(r.Member) != nil {
			return false
		}
		_, registered := api.Nodes[r.Name]
		return !registered && v.Observed.Etcd.Get() != nil && v.Observed.Etcd.Get().Find(r.Member) == nil
	})
	for _, h := range v.Managed {
		setRosterNode(&next, h, false)
	}
	return next
}

// setRosterNode keeps the SSH settings that a node was first seen with, since
// each workstation may have its own.
func setRosterNode(r *state.Roster, h *snapshot.Host, removed bool) {
	entry := state.RosterNode{Member: h.Member(), SSHHost: h.SSH.Host, SSHPort: h.SSH.Port, SSHUser: h.SSH.User, Removed: removed}
	i, found := slices.BinarySearchFunc(r.Nodes, h.Name, func(n state.RosterNode, name string) int { return cmp.Compare(n.Name, name) })
	if !found {
		r.Nodes = slices.Insert(r.Nodes, i, state.RosterNode{})
	} else if sameStanding(r.Nodes[i], entry) {
		return
	}
	if entry.Aliases = r.Nodes[i].Aliases; h.Facts != nil {
		entry.Aliases = snapshot.AliasesOf(h.Facts.System)
	}
	r.Nodes[i] = entry
}

func sameStanding(a, b state.RosterNode) bool { return a.Member == b.Member && a.Removed == b.Removed }

func storeRoster(v *desired.View, want state.Roster, reason string) plan.Verdict {
	same := func(r *state.Roster) bool {
		return r != nil && slices.Equal(r.Voters, want.Voters) && slices.EqualFunc(r.Nodes, want.Nodes, sameStanding) && r.DataID == want.DataID
	}
	if want.Serial = v.RecordedRoster().Serial; !same(v.Roster) {
		want.Serial++
	}
	var steps []plan.Step
	for _, h := range v.RecordKeepers() {
		if has := h.Facts.Roster; !same(has) || has.Serial != want.Serial {
			steps = append(steps, h.Step(plan.KindMembership, fmt.Sprintf("%s (revision %d)", reason, want.Serial), action.StoreRoster{Roster: want}))
		}
	}
	return plan.Verdict{Steps: steps, Hold: len(steps) > 0}
}
