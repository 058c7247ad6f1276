package plan

import (
	"slices"

	"github.com/slipway-k8s/slipway/internal/component"
	"github.com/slipway-k8s/slipway/internal/state"
)

// This file keeps a failing step from blocking the edit that would fix it. Harmless steps come before restarts, and
// add-ons come last, so such a step would end every run before the edit. It is set aside instead: the run goes on
// with the edits, and then tries it again.

// SetsAside says whether the run goes on after a step has failed, with the step added to Run.Failed.
func (p *Planner) SetsAside(s state.Cluster, run Run, failed Step) bool {
	v := p.newView(s, run)
	switch {
	case !v.appliesEdits():
		return false
	case failed.writesToAPI():
		// The rollout may be what broke it, so that goes no further.
		return !failed.inRollout || !v.restartPending(failed)
	case failed.inRollout, v.raisesFloor():
		return false
	case failed.awaitsAnswers(), v.startsOrRepairs(failed):
		changing := slices.ContainsFunc(run.Running, Step.changes)
		return changing || v.restartPending(failed) || slices.ContainsFunc(v.pendingAddons(), v.correctsAddon)
	}
	return false
}

// appliesEdits says that a person has asked for the whole file, on a cluster that has its data and its hosts.
func (v *view) appliesEdits() bool {
	return !v.goal.narrow() && !v.goal.Unattended && !v.goal.Release && !v.goal.StageOnly && !v.seeding() && !v.claiming()
}

// raisesFloor says that the run leads to a new minor, from which there is no rollback.
func (v *view) raisesFloor() bool {
	return v.goal.Applied.Kubernetes.Minor > v.course.Floor && !v.goal.Cluster.Upgrade.Hold
}

func (s Step) changes() bool { return s.Impact != None }

// writesToAPI says that the step applies Slipway's objects or a Node's metadata, and replaces no pod.
func (s Step) writesToAPI() bool {
	return !s.changes() && slices.ContainsFunc(s.Actions, func(action Action) bool {
		switch action.(type) {
		case ApplyObjects, MarkNode, Uncordon:
			return true
		}
		return false
	})
}

func (s Step) awaitsAnswers() bool {
	_, awaits := s.Until.(Answering)
	return awaits
}

// startsOrRepairs says that a step works on a host's components, and stops none that is healthy.
func (v *view) startsOrRepairs(step Step) bool {
	h := v.hostAt(step)
	return h != nil && h.facts != nil && v.change(h, step.Components()[0]) != noChange && (!step.Disruptive() || step.Mends())
}

// restartPending says that some host has an edit to come that must pass the gate, apart from a step's own work.
func (v *view) restartPending(beside Step) bool {
	return slices.ContainsFunc(v.managed, func(h *host) bool {
		return v.unwanted(h) != nil || slices.ContainsFunc(v.changes(h), func(c *change) bool {
			ownWork := h.Name == beside.Node && slices.Contains(beside.Components(), c.Name)
			return !ownWork && v.awaitsEdit(h, c)
		})
	})
}

func (v *view) awaitsEdit(h *host, c *change) bool {
	return v.mustRestart(h, c) || c.Name == component.OwnFiles && slices.ContainsFunc(c.files, h.hasFile)
}

// repeats says that a step is another attempt at one that failed. A repair stands for the same on every host,
// since it has no way back and would fail there alike.
func (s Step) repeats(failed Step) bool {
	sameComponent := slices.ContainsFunc(s.Components(), func(name string) bool { return slices.Contains(failed.Components(), name) })
	if s.Disruptive() {
		return sameComponent && s.Mends() && failed.Mends()
	}
	return sameComponent && s.Node == failed.Node
}

// repairFailed says that a process is left as it is for now, so that the healthy ones beside it can get their edits.
func (v *view) repairFailed(c *change) bool {
	return !c.sound() && slices.ContainsFunc(v.run.Failed, func(s Step) bool { return s.Mends() && slices.Contains(s.Components(), c.Name) })
}

// pastFailures returns the steps that may go on while others are set aside.
func (v *view) pastFailures(steps []Step) []Step {
	if len(v.run.Failed) == 0 {
		return steps
	}
	suspects := v.suspects(steps)
	spreadsFault := func(step Step) bool {
		return step.Rolls() && slices.ContainsFunc(suspects, func(s suspect) bool {
			return slices.Contains(step.Components(), s.edited) && !v.isUnhealthy(v.hostAt(step), s.unhealthy)
		})
	}
	// Workers never go ahead of the control plane, and without the API nothing says how many of them are down.
	workersWait := v.state.API.Get() == nil ||
		slices.ContainsFunc(steps, func(step Step) bool { return step.risk.class == rollControlPlane && spreadsFault(step) })
	// Objects that describe the hosts change only after the hosts have.
	objectsWait := slices.ContainsFunc(v.run.Failed, Step.Mends)
	return slices.DeleteFunc(steps, func(step Step) bool {
		switch {
		case slices.ContainsFunc(v.run.Failed, step.repeats), spreadsFault(step):
			return true
		case step.risk.class == rollWorker:
			return workersWait
		case step.replacesPods() != nil:
			return objectsWait
		}
		return step.risk.class == leave || step.Component == rotationComponent // neither is a fix, or can be taken back
	})
}

// suspect is a component whose edit some host has taken, and one that has failed and is unhealthy on that host.
// The edit may be the cause, so it goes on only to hosts that have the same fault without it.
type suspect struct{ edited, unhealthy string }

func (v *view) suspects(steps []Step) []suspect {
	rolling := slices.DeleteFunc(slices.Clone(steps), func(step Step) bool { return !step.Rolls() })
	var found []suspect
	for _, unhealthy := range componentsOf(v.run.Failed) {
		hosts := slices.DeleteFunc(slices.Clone(v.managed), func(h *host) bool { return !v.isUnhealthy(h, unhealthy) })
		for _, edited := range componentsOf(rolling) {
			if slices.ContainsFunc(hosts, func(h *host) bool { return v.hasTakenEdit(h, edited) }) {
				found = append(found, suspect{edited, unhealthy})
			}
		}
	}
	return found
}

func componentsOf(steps []Step) []string {
	var all []string
	for _, step := range steps {
		all = append(all, step.Components()...)
	}
	return compact(all)
}

// isUnhealthy says that a host lacks more of a component than its turn to restart.
func (v *view) isUnhealthy(h *host, name string) bool {
	c := v.change(h, name)
	awaitsTurn := c.sound() && c.launches()
	return !c.inOrder() && !awaitsTurn
}

// hasTakenEdit says that a rollout of a component, or its removal, has nothing left to do on a host that it concerns.
func (v *view) hasTakenEdit(h *host, name string) bool {
	c := v.change(h, name)
	switch {
	case !h.isControlPlane() && (slices.Contains(allPods, name) || name == component.VirtualIP):
		return false
	case c == noChange:
		return !slices.Contains(v.unwanted(h), name)
	}
	return len(c.causes)+len(c.files) == 0
}

// afterEdits decides once nothing is left to do but the steps that were set aside.
func (v *view) afterEdits() Decision {
	again := v.decide(v.state, Run{Done: v.run.Done})
	stillNeededWithout := func(fix func(Step) bool) bool {
		return slices.ContainsFunc(v.run.Failed, func(failed Step) bool {
			needed := slices.ContainsFunc(again.Steps, func(step Step) bool { return step.repeats(failed) })
			return needed && !slices.ContainsFunc(v.run.Done[failed.doneBefore:], fix)
		})
	}
	switch {
	case stillNeededWithout(Step.Disruptive) && v.mayCorrectAddon():
		again.Steps, again.Witnesses = []Step{v.addonStep(v.pendingAddons())}, nil
	case stillNeededWithout(Step.changes):
		again.Steps, again.Witnesses = nil, nil
	default:
		again.Retries = len(again.Refusals) == 0
	}
	return again
}

// mayCorrectAddon says that the hosts have their edits, and that an add-on has one, such as to a webhook that rejects a write.
func (v *view) mayCorrectAddon() bool {
	takesWrites := v.state.API.Get() != nil && v.state.Etcd.Get() != nil && len(v.raised()) == 0
	return takesWrites && !v.addonsWait() && !v.restartPending(Step{}) && slices.ContainsFunc(v.pendingAddons(), v.correctsAddon)
}
