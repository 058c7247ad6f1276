package plan

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/slipway-k8s/slipway/internal/spec"
)

// Note is something that the operator should know and that no step changes.
type Note struct {
	Code Code   `json:"code"`
	Node string `json:"node,omitempty"`
	// Message is all that a person is shown, so it may repeat the remedy.
	Message string `json:"message"`
	// Remedy may be left empty for the code's usual one, which Status.Add and the JSON form fill in.
	Remedy string `json:"remedy"`
	// LeftOut says that the node is listed and cannot be brought in line.
	LeftOut bool `json:"leftOut,omitempty"`
	// PutOff says that it needs no attention: the operator chose it, or it stands in the way of nothing.
	PutOff bool `json:"putOff,omitempty"`
}

func (n Note) withRemedy() Note {
	n.Remedy = cmp.Or(n.Remedy, n.Code.Remedy(n.Node))
	return n
}

// MarshalJSON gives every note a remedy.
func (n Note) MarshalJSON() ([]byte, error) {
	type fields Note
	return json.Marshal(fields(n.withRemedy()))
}

// skippedNodes names the nodes that the run does not bring in line.
func skippedNodes(v *View) []Note {
	var notes []Note
	listed, skipped := map[string]bool{}, 0
	for _, h := range v.hosts {
		listed[h.Name] = true
		var note Note
		switch {
		case h == v.Leaving && h.facts == nil:
			note = Note{Code: v.absence(h), Remedy: "If it comes back, run this again",
				Message: fmt.Sprintf("%s cannot be cleaned: %v\n  If it comes back, run this again\n  %s", h.Name, h.cause, keptKeys)}
		case h.lost:
			note = Note{Code: CodeLost, PutOff: true, Message: fmt.Sprintf("%s is lost. If it comes back, it stops its control plane, "+
				"and slipway apply has it join anew; if not: slipway remove %[1]s", h.Name)}
		case h.wanted && h.facts == nil:
			// A removal does not need the other hosts. A later apply tells them.
			note = v.skipped(h, v.Leaving == nil)
		case v.scope.SkipsEdits || h.wanted:
			continue
		case h.removed && (v.holds(h) || v.isVoter(h) || v.node(h).Address.IsValid()):
			note = Note{Code: CodeRemovalUnfinished, Message: fmt.Sprintf("the removal of %s is not finished. To finish it: slipway remove %[1]s", h.Name)}
		case h.removed:
			note = Note{
				Code:    CodeRemoved,
				Message: fmt.Sprintf("%s was removed and stays out. Delete it from the file, or: slipway apply --rejoin %[1]s", h.Name),
			}
		case h.InMaintenance() && h.isControlPlane() && h.facts == nil && v.Identity == nil:
			note = Note{Code: CodeMaintenance, PutOff: true,
				Message: h.Name + " is in maintenance and unreachable. The other hosts are blank: if it holds this cluster, they would become a second one"}
		case h.InMaintenance():
			note = Note{Code: CodeMaintenance, PutOff: true, Message: h.Name + " is in maintenance, and is left out"}
		default:
			skipped++
			continue
		}
		note.Node = h.Name
		notes = append(notes, note)
	}
	if skipped > 0 {
		notes = append(notes, Note{
			Code:    CodeNotSelected,
			Message: fmt.Sprintf("the selector leaves out %d of %d nodes, and the API's objects", skipped, len(v.hosts)),
			PutOff:  true,
		})
	}
	if v.scope.SkipsEdits || v.Identity == nil {
		return notes
	}
	unlisted := map[string]bool{}
	if api := v.Observed.API.Get(); api != nil {
		for name := range api.Nodes {
			unlisted[name] = true
		}
	}
	for _, m := range v.voters() {
		unlisted[m.Name] = true
	}
	for _, name := range slices.Sorted(maps.Keys(unlisted)) {
		if !listed[name] && name != "" {
			notes = append(notes, Note{
				Code:    CodeUnlisted,
				Node:    name,
				Message: fmt.Sprintf("%s is in the cluster and not in the file: it is left running. To take it out: slipway remove %[1]s", name),
			})
		}
	}
	return notes
}

// pendingNotes names the settings that wait for a drain, or that a drop-in keeps from their process.
func pendingNotes(v *View) []Note {
	notes := append(ipvsNotes(v), cordonNotes(v)...)
	unproxied := Ready{Unproxied: v.goal.Cluster.Network.KubeProxy == spec.None && v.goal.Cluster.DNS.Runs()}
	if api := v.Observed.API.Get(); api != nil && unproxied.awaitsProxy(api) {
		notes = append(notes, Note{
			Code:    CodeNeedsNetwork,
			PutOff:  true,
			Message: "CoreDNS is not ready until Services work, which with network.kubeProxy: none is yours to see to",
		})
	}
	for _, h := range v.managed {
		if v.goal.Cluster.Network.CNI == spec.None && v.node(h).AwaitsNetwork() {
			notes = append(notes, Note{
				Code:    CodeNeedsNetwork,
				Node:    h.Name,
				PutOff:  true,
				Message: h.Name + " is not Ready until it has a pod network, which with network.cni: none is yours to install",
			})
		}
		if v.goal.Cluster.Network.CNI == spec.None && h.facts.Bridged && v.yielding() {
			notes = append(notes, Note{
				Code:    CodeNeedsNetwork,
				Node:    h.Name,
				PutOff:  true,
				Message: "the built-in pod network stays until yours is on " + h.Name + " and the pods there have been replaced; the next apply then removes it",
			})
		}
		for _, r := range overrides(h) {
			notes = append(notes, Note{Code: r.Code, Node: h.Name, LeftOut: !v.scope.SkipsEdits, Message: r.Reason + ". " + r.Remedy, Remedy: r.Remedy})
		}
		for _, c := range v.changes(h) {
			if len(c.Pending) > 0 && v.inScope(c) {
				notes = append(notes, Note{Code: CodeNeedsDrain, Node: h.Name, PutOff: true, Message: fmt.Sprintf(
					"%s on %s is pending until the node is drained: slipway apply --drain", strings.Join(c.Pending, ", "), h.Name)})
			}
		}
	}
	for _, r := range dropIns(v) {
		notes = append(notes, Note{Code: r.Code, Node: r.Node, PutOff: true, Message: r.Reason + ". " + r.Remedy, Remedy: r.Remedy})
	}
	return notes
}

// beforeRestoreNotes names the old data and keys that stay on the hosts until the operator deletes them.
func beforeRestoreNotes(v *View) []Note {
	var notes []Note
	for _, h := range v.reachable {
		if folders := h.facts.BeforeRestore; len(folders) > 0 {
			notes = append(notes, Note{Code: CodeLeftoverData, Node: h.Name, PutOff: true, Message: fmt.Sprintf(
				"%s keeps data and unencrypted keys from before a restore. Once you are sure of the result, delete %s", h.Name, strings.Join(folders, ", "))})
		}
		if folder := h.facts.FormerMember; folder != "" && !h.isControlPlane() {
			notes = append(notes, Note{
				Code:    CodeLeftoverData,
				Node:    h.Name,
				PutOff:  true,
				Message: fmt.Sprintf("%s is a worker, and keeps a copy of etcd's data. Delete %s", h.Name, folder),
			})
		}
	}
	return notes
}

// dropIns names the files of others that only add to a unit's settings. A distribution
// may ship one, so each is named once for all its hosts, and stands in the way of nothing.
func dropIns(v *View) []Refusal {
	hosts := map[string][]string{}
	for _, h := range v.managed {
		for _, path := range h.facts.DropIns {
			hosts[path] = append(hosts[path], h.Name)
		}
	}
	var found []Refusal
	for _, path := range slices.Sorted(maps.Keys(hosts)) {
		r := Refusal{
			Code:   CodeOverride,
			Reason: fmt.Sprintf("%s on %s is a drop-in for a unit of Slipway's, and is not in the file", path, baseNames(hosts[path])),
			Remedy: "It stays in force until you delete it",
		}
		if len(hosts[path]) == 1 {
			r.Node = hosts[path][0]
		}
		found = append(found, r)
	}
	return found
}

// overrides names the files of others that make a process run otherwise than the file says.
func overrides(h *Host) []Refusal {
	var found []Refusal
	for _, path := range h.facts.Overrides {
		found = append(found, Refusal{CodeOverride, h.Name,
			fmt.Sprintf("%s on %s replaces the command that the file describes, or what it reads", path, h.Name), "Delete it, and run slipway restart"})
	}
	for _, path := range h.facts.StrayManifests {
		found = append(found, Refusal{CodeOverride, h.Name,
			fmt.Sprintf("%s on %s is a copy of a pod's manifest, which the kubelet may run in its place", path, h.Name),
			"Move it out of that folder"})
	}
	return found
}

// LeftOut is the error for listed hosts that could not be seen, or nil.
func LeftOut(notes []Note) error {
	var names []string
	var text strings.Builder
	named := map[string]bool{}
	for _, note := range notes {
		if note.LeftOut {
			if text.WriteString("\n  " + note.Message); !named[note.Node] {
				names, named[note.Node] = append(names, note.Node), true
			}
		}
	}
	if names == nil {
		return nil
	}
	first := notes[slices.IndexFunc(notes, func(n Note) bool { return n.LeftOut })]
	return CodedError{first.Code, first.Node, first.Remedy, fmt.Errorf("some hosts could not be brought in line: %s%s", baseNames(names), &text)}
}
