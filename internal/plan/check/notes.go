package check

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/slipway-k8s/slipway/internal/lib/lists"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile/networking"
	"github.com/slipway-k8s/slipway/internal/model/state"
	"github.com/slipway-k8s/slipway/internal/plan"
	"github.com/slipway-k8s/slipway/internal/plan/action"
	"github.com/slipway-k8s/slipway/internal/plan/desired"
	"github.com/slipway-k8s/slipway/internal/plan/snapshot"
)

// SkippedNodes names the nodes that the run does not bring up to date.
func SkippedNodes(v *desired.View) []plan.Note {
	var notes []plan.Note
	skipped := 0
	for _, h := range v.Hosts {
		var note plan.Note
		switch {
		case h.Leaves && h.Facts == nil:
			note = plan.Note{Code: v.Absence(h), Remedy: "If it comes back, run this again",
				Message: fmt.Sprintf("%s cannot be cleaned: %v\n  If it comes back, run this again\n  %s", h.Name, h.Cause, keptKeys)}
		case h.Lost:
			note = plan.Note{
				Code:     plan.CodeLost,
				Deferred: true,
				Message: fmt.Sprintf("%s is lost. If it comes back, it stops its control plane, "+
					"and slipway apply has it join anew; if not: slipway remove %[1]s", h.Name),
			}
		case h.Wanted && h.Facts == nil:
			// A removal does not need the other hosts. A later apply tells them.
			note = v.SkippedNote(h, len(v.Leaving) == 0)
		case v.Scope.SkipsEdits || h.Wanted:
			continue
		case h.Removed && (v.Holds(h) || v.IsVoter(h) || v.Node(h).Address.IsValid()):
			note = plan.Note{
				Code:    plan.CodeRemovalUnfinished,
				Message: fmt.Sprintf("the removal of %s is not finished. To finish it: slipway remove %[1]s", h.Name),
			}
		case h.Removed:
			note = plan.Note{
				Code:    plan.CodeRemoved,
				Message: fmt.Sprintf("%s was removed and stays out. Delete it from the file, or: slipway apply --rejoin %[1]s", h.Name),
			}
		case h.InMaintenance() && h.IsControlPlane() && h.Facts == nil && v.Identity == nil:
			note = plan.Note{Code: plan.CodeMaintenance, Deferred: true,
				Message: h.Name + " is in maintenance and unreachable. " +
					"The other hosts are blank: if it holds this cluster, they would become a second one"}
		case h.InMaintenance():
			note = MaintenanceNote(h)
		default:
			skipped++
			continue
		}
		note.Node = h.Name
		notes = append(notes, note)
	}
	if skipped > 0 {
		notes = append(notes, plan.Note{
			Code:     plan.CodeNotSelected,
			Message:  fmt.Sprintf("the selector skips %d of %d nodes, and the API's objects", skipped, len(v.Hosts)),
			Deferred: true,
		})
	}
	if !v.Scope.SkipsEdits {
		notes = append(notes, poolNotes(v)...)
	}
	if v.Scope.SkipsEdits || v.Identity == nil {
		return notes
	}
	for _, name := range v.NotInFile(lists.Map(v.Voters(), func(m state.Member) string { return m.Name })) {
		message := fmt.Sprintf("%s is in the cluster and not in the file: it is left running. To take it out: slipway remove %[1]s", name)
		notes = append(notes, plan.Note{Code: plan.CodeUnlisted, Node: name, Message: message})
	}
	return notes
}

// MaintenanceNote says that a host is skipped because it is in maintenance.
func MaintenanceNote(h *snapshot.Host) plan.Note {
	return plan.Note{Code: plan.CodeMaintenance, Node: h.Name, Deferred: true, Message: h.Name + " is in maintenance, and is skipped"}
}

// PendingNotes names the settings that wait for a drain, or that a drop-in keeps from their process.
func PendingNotes(v *desired.View) []plan.Note {
	notes, network := ipvsNotes(v), v.Goal.Cluster.Network
	pending := func(code plan.Code, node, message string) {
		notes = append(notes, plan.Note{Code: code, Node: node, Deferred: true, Message: message})
	}
	for _, h := range v.Managed {
		if v.Node(h).CordonedByOther { // Slipway lifts only its own cordons
			pending(plan.CodeCordoned, h.Name, h.Name+" is cordoned, and not by Slipway. "+plan.CodeCordoned.Remedy(h.Name))
		}
	}
	unproxied := action.Ready{Unproxied: network.KubeProxy == networking.None && v.Goal.Cluster.DNS.Runs()}
	if api := v.Observed.API.Get(); api != nil && unproxied.AwaitsProxy(api) {
		pending(plan.CodeNeedsNetwork, "",
			"CoreDNS is not ready until Services work, which with network.kubeProxy: none is yours to see to")
	}
	for _, h := range v.Managed {
		if network.CNI == networking.None && v.Node(h).AwaitsNetwork() {
			pending(plan.CodeNeedsNetwork, h.Name,
				h.Name+" is not Ready until it has a pod network, which with network.cni: none is yours to install")
		}
		if h.Facts.Bridged && v.Yielding() {
			pending(plan.CodeNeedsNetwork, h.Name, "the built-in pod network stays until yours is on "+h.Name+
				" and the pods there have been replaced; the next apply then removes it")
		}
		for _, r := range Overrides(h) {
			note := r.Note(". ")
			note.Skipped = !v.Scope.SkipsEdits
			notes = append(notes, note)
		}
		for _, c := range v.Changes(h) {
			if len(c.Pending) > 0 && v.InScope(c) {
				settings := strings.Join(c.Pending, ", ") + " on " + h.Name
				pending(plan.CodeNeedsDrain, h.Name, settings+" is pending until the node is drained: slipway apply --drain")
			}
		}
	}
	for _, r := range DropIns(v) {
		note := r.Note(". ")
		note.Deferred = true
		notes = append(notes, note)
	}
	return notes
}

// DropIns names the files of others that only add to a unit's settings. A distribution
// may ship one, so each is named once for all its hosts, and stands in the way of nothing.
func DropIns(v *desired.View) []plan.Refusal {
	hosts := map[string][]string{}
	for _, h := range v.Managed {
		for _, path := range h.Facts.DropIns {
			hosts[path] = append(hosts[path], h.Name)
		}
	}
	var found []plan.Refusal
	for _, path := range slices.Sorted(maps.Keys(hosts)) {
		r := plan.Refusal{
			Code:   plan.CodeOverride,
			Reason: fmt.Sprintf("%s on %s is a drop-in for a unit of Slipway's, and is not in the file", path, plan.BaseNames(hosts[path])),
			Remedy: "It stays in force until you delete it",
		}
		if len(hosts[path]) == 1 {
			r.Node = hosts[path][0]
		}
		found = append(found, r)
	}
	return found
}

// Overrides names the files of others that make a process run otherwise than the file says.
func Overrides(h *snapshot.Host) []plan.Refusal {
	var found []plan.Refusal
	for _, path := range h.Facts.Overrides {
		found = append(found, plan.Refuse(plan.CodeOverride, h.Name,
			fmt.Sprintf("%s on %s replaces the command that the file describes, or what it reads", path, h.Name),
			"Delete it, and run slipway restart"))
	}
	for _, path := range h.Facts.StrayManifests {
		found = append(found, plan.Refuse(plan.CodeOverride, h.Name,
			fmt.Sprintf("%s on %s is a copy of a pod's manifest, which the kubelet may run in its place", path, h.Name),
			"Move it out of that folder"))
	}
	return found
}

// keptKeys is for a removed host that cannot be cleaned. Its role may not be known, since the file need not list it.
// Slipway does not rotate by itself, because a new CA locks out every kubeconfig.
const keptKeys = "Its keys stay valid. Unless its disk is wiped or safe, run slipway rotate ca and slipway rotate service-account-key,\n" +
	"  and for a control-plane host slipway rotate encryption-key"
