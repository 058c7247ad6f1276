package check

import (
	"fmt"
	"slices"

	"github.com/slipway-k8s/slipway/internal/lib/lists"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile"
	"github.com/slipway-k8s/slipway/internal/model/state"
	"github.com/slipway-k8s/slipway/internal/plan"
	"github.com/slipway-k8s/slipway/internal/plan/desired"
	"github.com/slipway-k8s/slipway/internal/plan/snapshot"
)

// SoundChoice refuses the pools' choice of hosts if it was made without the cluster's record, or from an older one.
// It is made before the lock is taken, since it says which hosts to lock.
func SoundChoice(v *desired.View) []plan.Refusal {
	c := v.Goal.Cluster
	if c.Choice() == nil {
		return nil
	}
	if silent := c.Choice().Silent; len(silent) > 0 {
		return []plan.Refusal{plan.Refuse(plan.CodeUnreachable, silent[0],
			fmt.Sprintf("the pools cannot choose: no host that answers has the records of cluster %q, and they may be on %s",
				c.Name, plan.BaseNames(silent)),
			"Bring those hosts back. Mark one that is lost for good as retired")}
	}
	for _, r := range v.RecordedMembership().Nodes {
		if !r.Removed && c.Pool(r.Pool).Name != "" && c.Choice().Members[r.Name] == "" && v.HostOf(r.Member) == nil && !isAt(v, r.Member) {
			return []plan.Refusal{plan.Refuse(plan.CodePoolChanged, r.Name,
				fmt.Sprintf("another run has put %s into pool %s meanwhile", r.Name, r.Pool), "Run the same command again")}
		}
	}
	return nil
}

func isAt(v *desired.View, m state.Member) bool {
	return v.HostOf(state.Member{Address: m.Address}) != nil
}

// poolNotes say where the pools are not as the file asks.
func poolNotes(v *desired.View) []plan.Note {
	var notes []plan.Note
	replacing := lists.Find(v.RecordedMembership().Nodes, func(r state.MembershipNode) bool { return r.Replaces != "" })
	if replacing.Name != "" {
		message := fmt.Sprintf("%s is replacing %s; slipway serve -f finishes that", replacing.Name, replacing.Replaces)
		notes = append(notes, plan.Note{Code: plan.CodeReplacing, Node: replacing.Name, Message: message})
	}
	for _, h := range v.Hosts {
		if h.Retired && !h.Removed && h.Name != replacing.Replaces {
			message := fmt.Sprintf("%s is retired, and still in the cluster. To take it out: slipway remove %[1]s", h.Name)
			notes = append(notes, plan.Note{Code: plan.CodeRetired, Node: h.Name, Message: message})
		}
	}
	choice := v.Goal.Cluster.Choice()
	if choice == nil || len(choice.Silent) > 0 {
		return notes
	}
	for _, p := range v.Goal.Cluster.Pools() {
		if note, differs := sizeNote(v, p); differs && p.Name != replacing.Pool {
			notes = append(notes, note)
		}
	}
	return notes
}

func sizeNote(v *desired.View, p clusterfile.Pool) (_ plan.Note, differs bool) {
	var members []string
	for name, pool := range v.Goal.Cluster.Choice().Members {
		if pool == p.Name && !slices.ContainsFunc(v.Named(name), func(h *snapshot.Host) bool { return h.Removed }) {
			members = append(members, name)
		}
	}
	slices.Sort(members)
	note := plan.Note{Code: plan.CodePoolSize, Remedy: "To take one out of " + plan.BaseNames(members) + ": slipway remove NODE"}
	if len(members) < int(p.Count) {
		note.Skipped, note.Remedy = v.Scope.IsWhole(), "It needs more blank hosts that match and answer, or a lower count"
	}
	note.Message = fmt.Sprintf("pool %s asks for %d nodes, and has %d. %s", p.Name, p.Count, len(members), note.Remedy)
	return note, len(members) != int(p.Count)
}
