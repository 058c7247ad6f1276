package desired

import (
	"fmt"
	"slices"

	"github.com/slipway-k8s/slipway/internal/component"
	"github.com/slipway-k8s/slipway/internal/lib/lists"
	"github.com/slipway-k8s/slipway/internal/model/state"
	"github.com/slipway-k8s/slipway/internal/plan/snapshot"
)

// This file keeps an edit from spreading while a fault lasts that it may have caused. An edit is suspect if an
// unhealthy host has taken it, or if its rollout stopped at the fault. No later observation shows the second, so
// the applied spec has it on record.

// AwaitedEdit identifies what a host is to get of a component, and is "" if it has that.
func (v *View) AwaitedEdit(h *snapshot.Host, name string) string {
	switch c := v.ChangeOf(h, name); {
	case slices.Contains(v.Unwanted(h), name):
		return "removal"
	case c.Runner == nil && len(c.StaleFiles) > 0:
		files := lists.Map(c.Files, func(f component.File) state.File { return c.Described[f.Path] })
		return state.Digest(fmt.Append(nil, files))
	case c.Launches() && c.Process.Running && c.Process.Fingerprint != c.Goal.Fingerprint:
		return c.Goal.Fingerprint
	}
	return ""
}

// Suspects are those on record that the file still has, and whose rollout is not finished.
func (v *View) Suspects() []state.Suspect {
	if v.Applied == nil || len(v.Applied.Suspects) == 0 {
		return nil
	}
	var still []state.Suspect
	for _, s := range v.Applied.Suspects {
		same := v.Applied.Digest == v.Goal.Applied.Digest && v.Applied.Secrets == v.Goal.Applied.Secrets
		if h := v.HostNamed(s.Node); h != nil && h.Managed && !v.Scope.SkipsEdits && !v.Paused {
			same = v.AwaitedEdit(h, s.Component) == s.Digest
		}
		if same {
			still = append(still, s)
		}
	}
	return still
}

// FaultsAfter are those at which the rollout of a component's edit has stopped.
func (v *View) FaultsAfter(edited string) []state.Fault {
	return lists.Find(v.Suspects(), func(s state.Suspect) bool { return s.Component == edited }).Faults
}

// SpreadsFault says that a component's edit may have caused a fault that is deferred, and that a host does not have that fault.
func (v *View) SpreadsFault(h *snapshot.Host, edited string) bool {
	return len(v.Run.Failed) > 0 && slices.ContainsFunc(v.mayHaveBroken(edited), func(name string) bool { return !v.isUnhealthy(h, name) })
}

// mayHaveBroken names the components whose steps are deferred, and for which another's edit may be to blame.
func (v *View) mayHaveBroken(edited string) []string {
	if names, known := v.knownBroken[edited]; known {
		return names
	}
	var names, failing []string
	recorded := v.FaultsAfter(edited)
	for _, step := range v.Run.Failed {
		if !step.FindsFault() {
			continue
		}
		failing = append(failing, step.Components()...)
		for _, fault := range step.Faults() {
			if slices.ContainsFunc(recorded, func(f state.Fault) bool {
				return f.Component == fault.Component || step.Host.IsValid() && f.Node == fault.Node
			}) {
				names = append(names, fault.Component)
			}
		}
	}
	for _, name := range lists.Distinct(failing) {
		if slices.ContainsFunc(v.Managed, func(h *snapshot.Host) bool { return v.isUnhealthy(h, name) && v.hasTakenEdit(h, edited) }) {
			names = append(names, name)
		}
	}
	v.knownBroken[edited] = lists.Distinct(names)
	return v.knownBroken[edited]
}

// withholds says that a healthy process keeps its settings for now, while those beside it get theirs.
func (v *View) withholds(h *snapshot.Host, c *Change) bool {
	return c.Healthy() && c.Launches() && v.SpreadsFault(h, c.Name)
}

// WithheldEdits names the components whose edit is withheld on any host.
func (v *View) WithheldEdits() []string {
	if len(v.Run.Failed) == 0 {
		return nil
	}
	var names []string
	for _, h := range v.Managed {
		for _, c := range v.Changes(h) {
			if v.withholds(h, c) {
				names = append(names, c.Name)
			}
		}
	}
	return lists.Distinct(names)
}

// isUnhealthy says that a component is not up to date on a host, for another reason than that it awaits its restart.
func (v *View) isUnhealthy(h *snapshot.Host, name string) bool {
	c := v.ChangeOf(h, name)
	awaitsTurn := c.Healthy() && c.Launches()
	return !c.UpToDate() && !awaitsTurn
}

// hasTakenEdit says that a rollout of a component, or its removal, has nothing left to do on a host that it concerns.
func (v *View) hasTakenEdit(h *snapshot.Host, name string) bool {
	c := v.ChangeOf(h, name)
	switch {
	case !component.DefinitionOf(name).FitsRole(h.Role):
		return false
	case c == NoChange:
		return !slices.Contains(v.Unwanted(h), name)
	}
	return len(c.Causes)+len(c.StaleFiles) == 0
}
