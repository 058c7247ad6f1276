package plan

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/slipway-k8s/slipway/internal/component"
	"github.com/slipway-k8s/slipway/internal/state"
)

// This file keeps an edit from spreading while a fault lasts that it may have caused. An edit is suspect if an
// unhealthy host has taken it, or if its rollout stopped at the fault. No later observation shows the second, so
// the applied spec has it on record.

// Stop is how a run has failed.
type Stop struct {
	// Done are the steps that ended well, and Failed those that did not.
	Done, Failed []Step
	// Halted says why the applied spec must not be rolled out with nobody at hand, or is "".
	Halted string
}

// Halt returns the steps that record with the applied spec where its rollout has stopped, if it has.
func (p *Planner) Halt(s state.Cluster, stop Stop) []Step {
	v := p.newView(s, Run{})
	if v.applied == nil || v.applied.Digest != v.goal.Applied.Digest {
		return nil
	}
	found := newSuspects(v, stop)
	if stop.Halted == "" && len(found) == 0 {
		return nil
	}
	halted := v.goal.Applied
	halted.Serial, halted.Partial, halted.FormerEndpoint = v.applied.Serial+1, v.applied.Partial, v.applied.FormerEndpoint
	halted.Halted, halted.Suspects = cmp.Or(stop.Halted, v.applied.Halted), found
	for _, old := range v.suspects() {
		if !slices.ContainsFunc(found, func(s state.Suspect) bool { return s.Component == old.Component }) {
			halted.Suspects = append(halted.Suspects, old)
		}
	}
	var steps []Step
	for _, h := range v.recordKeepers() {
		steps = append(steps, h.step(KindRecords, "mark the cluster file as halted", StoreApplied{halted}))
	}
	return steps
}

// newSuspects are the edits that a run had begun to roll out when a fault appeared, and that some host has yet to take.
func newSuspects(v *View, stop Stop) []state.Suspect {
	var faults []state.Fault
	for _, step := range stop.Failed {
		_, awaitsProcess := step.Until.(Healthy)
		ofHealth := awaitsProcess || step.Repairs() || step.awaitsControlPlane()
		if step.Rolls() && step.findsFault() || step.InRollout && ofHealth {
			faults = append(faults, step.faults()...)
		}
	}
	if len(faults) == 0 || v.scope.SkipsEdits || v.policy.HandsOver || v.revivesCluster() {
		return nil
	}
	rolled := slices.DeleteFunc(slices.Concat(stop.Done, stop.Failed), func(s Step) bool { return !s.Rolls() || s.Disruption.renews })
	var found []state.Suspect
	for _, name := range componentsOf(rolled) {
		for _, h := range slices.Backward(v.managed) {
			atFault := slices.ContainsFunc(faults, func(f state.Fault) bool { return f.Node == h.Name && f.Component == name })
			if digest := v.awaitedEdit(h, name); digest != "" && !atFault {
				found = append(found, state.Suspect{Component: name, Node: h.Name, Digest: digest, Faults: faults})
				break
			}
		}
	}
	return found
}

// findsFault says that a failed step shows something to be wrong with the cluster as it is. A join that failed is undone.
func (s Step) findsFault() bool { return !s.holdsRollout() && !s.growsEtcd() }

func (s Step) faults() []state.Fault {
	if _, awaitsLeader := s.Until.(Leading); awaitsLeader {
		return []state.Fault{{Component: component.ControllerManager}}
	}
	var faults []state.Fault
	for _, name := range s.Components() {
		faults = append(faults, state.Fault{Node: s.Node, Component: name})
	}
	return faults
}

// awaitedEdit identifies what a host is to get of a component, and is "" if it has that.
func (v *View) awaitedEdit(h *Host, name string) string {
	switch c := v.changeOf(h, name); {
	case slices.Contains(v.unwanted(h), name):
		return "removal"
	case c.Runner == nil && len(c.staleFiles) > 0:
		var files []state.File
		for _, f := range c.Files {
			files = append(files, c.described[f.Path])
		}
		return state.Digest(fmt.Append(nil, files))
	case c.launches() && c.process.Running && c.process.Fingerprint != c.Goal.Fingerprint:
		return c.Goal.Fingerprint
	}
	return ""
}

// suspects are those on record that the file still has, and whose rollout is not finished.
func (v *View) suspects() []state.Suspect {
	if v.applied == nil || len(v.applied.Suspects) == 0 {
		return nil
	}
	var still []state.Suspect
	for _, s := range v.applied.Suspects {
		same := v.applied.Digest == v.goal.Applied.Digest && v.applied.Secrets == v.goal.Applied.Secrets
		if h := v.hostOf(state.Member{Name: s.Node}); h != nil && h.managed && !v.scope.SkipsEdits && !v.paused {
			same = v.awaitedEdit(h, s.Component) == s.Digest
		}
		if same {
			still = append(still, s)
		}
	}
	return still
}

// faultsAfter are those at which the rollout of a component's edit has stopped.
func (v *View) faultsAfter(edited string) []state.Fault {
	for _, s := range v.suspects() {
		if s.Component == edited {
			return s.Faults
		}
	}
	return nil
}

// spreadsFault says that a component's edit may have caused a fault that is set aside, and that a host does not have that fault.
func (v *View) spreadsFault(h *Host, edited string) bool {
	return len(v.run.Failed) > 0 && slices.ContainsFunc(v.mayHaveBroken(edited), func(name string) bool { return !v.isUnhealthy(h, name) })
}

// mayHaveBroken names the components whose steps are set aside, and for which another's edit may be to blame.
func (v *View) mayHaveBroken(edited string) []string {
	if names, known := v.knownBroken[edited]; known {
		return names
	}
	var names, failing []string
	recorded := v.faultsAfter(edited)
	for _, step := range v.run.Failed {
		if !step.findsFault() {
			continue
		}
		failing = append(failing, step.Components()...)
		for _, fault := range step.faults() {
			if slices.ContainsFunc(recorded, func(f state.Fault) bool {
				return f.Component == fault.Component || step.Host.IsValid() && f.Node == fault.Node
			}) {
				names = append(names, fault.Component)
			}
		}
	}
	for _, name := range distinct(failing) {
		if slices.ContainsFunc(v.managed, func(h *Host) bool { return v.isUnhealthy(h, name) && v.hasTakenEdit(h, edited) }) {
			names = append(names, name)
		}
	}
	v.knownBroken[edited] = distinct(names)
	return v.knownBroken[edited]
}

// withholds says that a healthy process keeps its settings for now, while those beside it get theirs.
func (v *View) withholds(h *Host, c *Change) bool {
	return c.healthy() && c.launches() && v.spreadsFault(h, c.Name)
}

// withheldEdits names the components for which that is so on any host.
func (v *View) withheldEdits() []string {
	if len(v.run.Failed) == 0 {
		return nil
	}
	var names []string
	for _, h := range v.managed {
		for _, c := range v.changes(h) {
			if v.withholds(h, c) {
				names = append(names, c.Name)
			}
		}
	}
	return distinct(names)
}

// behindLostHost refuses to give another host the edit whose rollout stopped at one that cannot be reached now.
func behindLostHost(v *View, step Step) *Refusal {
	if !step.Rolls() || v.scope.SkipsEdits {
		return nil
	}
	for _, edited := range step.Components() {
		for _, fault := range v.faultsAfter(edited) {
			if h := v.hostOf(state.Member{Name: fault.Node}); fault.Node != "" && h != nil && h.wanted && h.facts == nil {
				return new(v.unlessRecoverable(Refusal{CodeHalted, step.Node,
					fmt.Sprintf("the edit of %s goes no further: its rollout stopped at %s, which cannot be reached now", edited, h.Name),
					fmt.Sprintf("Correct the edit if it is the cause. Otherwise bring %s back, put it in maintenance, or run slipway remove %[1]s", h.Name)}, h))
			}
		}
	}
	return nil
}

func componentsOf(steps []Step) []string {
	var all []string
	for _, step := range steps {
		all = append(all, step.Components()...)
	}
	return distinct(all)
}

// isUnhealthy says that a host lacks more of a component than its turn to restart.
func (v *View) isUnhealthy(h *Host, name string) bool {
	c := v.changeOf(h, name)
	awaitsTurn := c.healthy() && c.launches()
	return !c.upToDate() && !awaitsTurn
}

// hasTakenEdit says that a rollout of a component, or its removal, has nothing left to do on a host that it concerns.
func (v *View) hasTakenEdit(h *Host, name string) bool {
	c := v.changeOf(h, name)
	switch {
	case !h.isControlPlane() && (slices.Contains(allPods, name) || name == component.VirtualIP):
		return false
	case c == noChange:
		return !slices.Contains(v.unwanted(h), name)
	}
	return len(c.causes)+len(c.staleFiles) == 0
}
