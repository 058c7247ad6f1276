package plan

import (
	"fmt"
	"slices"
	"strings"

	"github.com/slipway-k8s/slipway/internal/component"
	"github.com/slipway-k8s/slipway/internal/state"
)

// This file keeps a failing step from blocking the edit that would fix it. A run makes the file's edits late:
// restarts follow harmless steps and joins, an upgrade defers them, and add-ons come last. A step before them
// would end every run. If its failure has left the cluster as it was, it is set aside instead: the run goes on
// with the edits, and then tries it again.

// Defers says whether the run goes on after a step has failed, with the step added to Run.Failed.
func (p *Planner) Defers(s state.Cluster, run Run, failed Step) bool {
	run.Failed = append(slices.Clip(run.Failed), failed)
	v := p.newView(s, run)
	switch {
	case !p.operation.phase(v).DefersFailures:
		return false
	case failed.OnAddon():
		// One that has failed only in its wait is applied, and the next run passes over it.
		later, _ := v.addonsBehindFailure()
		return failed.FailedIn != nil && (len(later) > 0 || len(run.Failed) > 1)
	case failed.writesToAPI():
		// The rollout may be what broke it, so that goes no further.
		return !failed.InRollout || !restartPending(v, failed)
	case failed.InRollout, !leavesClusterAsItWas(v, failed):
		return false
	}
	changing := slices.ContainsFunc(run.Running, Step.changes)
	return changing || restartPending(v, failed) || slices.ContainsFunc(v.addonsInTurn(), func(a Addon) bool { return mayFix(v, a) })
}

// leavesClusterAsItWas says that a failed step has stopped nothing that was healthy, or has been undone.
func leavesClusterAsItWas(v *View, failed Step) bool {
	undone := failed.growsEtcd() || failed.replacesPods() != nil
	return undone || failed.holdsRollout() || failed.awaitsControlPlane() || failed.Kind == KindSnapshot || startsOrRepairs(v, failed)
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

// growsEtcd says that the step joins a member, or makes way for that.
func (s Step) growsEtcd() bool {
	return s.Disruption.class == ClassJoin || s.Disruption.class == ClassDropDead
}

// holdsRollout says that a failed step was to let a restart begin. It has found no fault in a host, and
// no restart that needs it can go on.
func (s Step) holdsRollout() bool {
	_, inDrain := s.FailedIn.(DrainNode)
	return s.Paces || inDrain
}

func (s Step) drains() bool { return len(drainedBy([]Step{s})) > 0 }

func (s Step) awaitsControlPlane() bool {
	switch s.Until.(type) {
	case Answering, Leading:
		return true
	}
	return false
}

// startsOrRepairs says that a step works on a host's components, and stops none that is healthy.
func startsOrRepairs(v *View, step Step) bool {
	h := v.hostAt(step)
	return h != nil && h.facts != nil && v.changeOf(h, step.Components()[0]) != noChange && (!step.Disruptive() || step.Repairs())
}

// restartPending says that some host has an edit to come that must pass the gate, apart from a step's own work.
func restartPending(v *View, beside Step) bool {
	return slices.ContainsFunc(v.managed, func(h *Host) bool {
		return v.unwanted(h) != nil || slices.ContainsFunc(v.changes(h), func(c *Change) bool {
			ownWork := h.Name == beside.Node && slices.Contains(beside.Components(), c.Name)
			return !ownWork && awaitsEdit(v, h, c)
		})
	})
}

func awaitsEdit(v *View, h *Host, c *Change) bool {
	return v.mustRestart(h, c) || c.Name == component.OwnFiles && slices.ContainsFunc(c.staleFiles, h.hasFile)
}

// repeats says that a step is another attempt at one that failed. A drain, a join or a repair stands for the
// same on every host, where it would be likely to fail alike, and at a cost.
func (s Step) repeats(failed Step) bool {
	sameComponent := slices.ContainsFunc(s.Components(), func(name string) bool { return slices.Contains(failed.Components(), name) })
	switch {
	case failed.drains() && failed.holdsRollout():
		return s.drains()
	case s.Disruptive():
		return sameComponent && s.Disruption.class == failed.Disruption.class
	}
	return sameComponent && s.Node == failed.Node && !failed.growsEtcd()
}

func (v *View) isDeferred(step Step) bool { return slices.ContainsFunc(v.run.Failed, step.repeats) }

// repairFailed says that a process is left as it is for now, so that the healthy ones beside it can get their edits.
func (v *View) repairFailed(c *Change) bool {
	return !c.healthy() && slices.ContainsFunc(v.run.Failed, func(s Step) bool { return s.Repairs() && slices.Contains(s.Components(), c.Name) })
}

// pastFailures returns the steps that may go on while others are set aside.
func pastFailures(v *View, steps []Step) []Step {
	if len(v.run.Failed) == 0 {
		return steps
	}
	held := func(step Step) bool {
		return v.isDeferred(step) || step.Rolls() && slices.ContainsFunc(step.Components(), func(name string) bool {
			h := v.hostAt(step)
			restartsAsItIs := v.has(h, name) // as an API server does with its etcd
			return !restartsAsItIs && v.spreadsFault(h, name)
		})
	}
	// Workers never go ahead of the control plane, and without the API nothing says how many of them are down.
	workersWait := v.Observed.API.Get() == nil ||
		slices.ContainsFunc(steps, func(step Step) bool { return step.Disruption.class == ClassControlPlane && held(step) })
	// Objects that describe the hosts change only after the hosts have.
	objectsWait := slices.ContainsFunc(v.run.Failed, Step.Repairs)
	return slices.DeleteFunc(steps, func(step Step) bool {
		switch {
		case held(step):
			return true
		case step.Disruption.class == ClassWorker:
			return workersWait
		case step.replacesPods() != nil:
			return objectsWait
		}
		return step.Disruption.class == ClassLeave || step.Kind == KindRotation // neither is a fix, or can be taken back
	})
}

// pausesUpgrade says that no process changes its version while a step is set aside, and that none waits for
// its new version to take the file's edits. No fault is passed on the way to a minor from which there is no
// rollback. Any other change of versions goes on if it can, since it may be the fix.
func (v *Versions) pausesUpgrade(failed Step) bool {
	raisesFloor := v.goal.Applied.Kubernetes.Minor > v.course.Floor && !v.goal.Cluster.Upgrade.Hold
	hasWayBack := v.course.Floor == v.course.Settled.Kubernetes.Minor
	if raisesFloor && hasWayBack && !failed.writesToAPI() {
		return true
	}
	isOf := func(names ...string) bool {
		return slices.ContainsFunc(failed.Components(), func(name string) bool { return slices.Contains(names, name) })
	}
	_, needsSnapshot := v.dueSnapshot()
	keepsFromSnapshot := failed.Kind == KindSnapshot || failed.Kind == KindAPI || isOf(component.Etcd, component.APIServer)
	return v.due != nil && (isOf(component.Binaries, component.Images) || needsSnapshot && keepsFromSnapshot)
}

// afterEdits decides once nothing is left to do but the steps that were set aside.
func (p *Planner) afterEdits(v *View) Decision {
	again := p.decide(v.Observed, Run{Done: v.run.Done})
	stillNeededWithout := func(fixes func(done, failed Step) bool) bool {
		return slices.ContainsFunc(v.run.Failed, func(failed Step) bool {
			needed := slices.ContainsFunc(again.Steps, func(step Step) bool { return step.repeats(failed) })
			// An add-on that is only unready is passed over by those which it must hold back.
			needed = needed || failed.OnAddon() && v.Observed.Addons[failed.Names[0]].Lacks != ""
			return needed && !slices.ContainsFunc(v.run.Done[failed.DoneBefore:], func(done Step) bool { return fixes(done, failed) })
		})
	}
	restart := func(done, _ Step) bool { return done.Disruptive() }
	// A drain or a gate may also have lacked a new node, or a Node's labels.
	anyEdit := func(done, failed Step) bool {
		return done.changes() || done.OnAddon() || failed.holdsRollout() && !done.Waits()
	}
	switch addon, early := earlyAddon(v); {
	case early && !awaitsNewMinor(v, addon) && stillNeededWithout(restart):
		again.Steps, again.Refresh = []Step{v.addonStep(addon)}, nil
	case stillNeededWithout(anyEdit):
		again.Steps, again.Refresh = nil, nil
	default:
		again.Retries = len(again.Refusals) == 0
	}
	return again
}

// earlyAddon returns the add-on to apply ahead of its time, if the hosts have all the edits that they can
// get, and if it or a later one may be the fix.
func earlyAddon(v *View) (_ Addon, early bool) {
	takesWrites := v.Observed.API.Get() != nil && v.Observed.Etcd.Get() != nil && len(v.alarms()) == 0
	hostsDone := slices.ContainsFunc(v.run.Failed, Step.holdsRollout) || !restartPending(v, Step{})
	if pending := v.addonsInTurn(); takesWrites && hostsDone && slices.ContainsFunc(pending, func(a Addon) bool { return mayFix(v, a) }) {
		return v.nextAddon(pending), true
	}
	return Addon{}, false
}

// mayFix says that an add-on has an edit, such as to a webhook that rejects a write. A new one counts
// only where no host is at fault, since it could hardly become ready otherwise.
func mayFix(v *View, a Addon) bool {
	return v.correctsAddon(a) || v.Observed.Addons[a.Name].New && slices.ContainsFunc(v.run.Failed, Step.holdsRollout)
}

// awaitsNewMinor says that an add-on may get images for a minor that the control plane does not run yet.
// A cloud controller, for one, must not be newer than the API servers.
func awaitsNewMinor(v *View, a Addon) bool {
	minor, found := v.goal.Applied.Kubernetes.Minor, v.Observed.Addons[a.Name]
	runsIt := minor <= v.course.Settled.Kubernetes.Minor || minor == aimOf(v.course).Kubernetes.Minor && !v.awaits(state.NodeStage)
	uncompared := !found.Gone && len(found.Changes)+len(found.Prunes) == 0
	return !runsIt && (uncompared || slices.ContainsFunc(found.Changes, state.ObjectChange.ChangesImages))
}

// Withheld says which of the file's edits a run that ends with steps set aside has not made, and how to get them made.
func (p *Planner) Withheld(s state.Cluster, run Run) []string {
	v := p.newView(s, run)
	if names := v.withheldEdits(); len(names) > 0 {
		return []string{fmt.Sprintf("The edit of %s goes no further, since it may be the cause. Correct it, or repair what has failed", strings.Join(names, ", "))}
	}
	if addon, early := earlyAddon(v); early && awaitsNewMinor(v, addon) {
		return []string{fmt.Sprintf("The add-on %s may be meant for %s, and waits for it. To change it first, set kubernetes to the version that the control plane runs", addon.Name, v.goal.Applied.Kubernetes)}
	}
	if d := p.decide(s, run); d.gated {
		return []string{"An edit that may be the fix was not made: " + Refused(d.Refusals).Error()}
	}
	return v.heldAddons()
}
