package planner

import (
	"fmt"
	"slices"
	"strings"

	"github.com/slipway-k8s/slipway/internal/component"
	"github.com/slipway-k8s/slipway/internal/model/state"
	"github.com/slipway-k8s/slipway/internal/plan"
	"github.com/slipway-k8s/slipway/internal/plan/action"
	"github.com/slipway-k8s/slipway/internal/plan/desired"
	"github.com/slipway-k8s/slipway/internal/plan/snapshot"
	"github.com/slipway-k8s/slipway/internal/plan/versions"
)

// This file keeps a failing step from blocking the edit that would fix it. A run makes the file's edits late:
// restarts follow harmless steps and joins, an upgrade defers them, and add-ons come last. A step before them
// would end every run. If its failure has left the cluster as it was, it is deferred instead: the run goes on
// with the edits, and then tries it again.

// Defers says whether the run goes on after a step has failed, with the step added to Run.Failed.
func (p *Planner) Defers(s state.Cluster, run plan.Run, failed plan.Step) bool {
	run.Failed = append(slices.Clip(run.Failed), failed)
	v := p.NewView(s, run)
	switch {
	case !p.operation.phase(v).DefersFailures:
		return false
	case failed.OnAddon():
		// One that has failed only in its wait is applied, and the next run passes over it.
		later, _ := v.Addons().BehindFailure()
		return failed.FailedIn != nil && (len(later) > 0 || len(run.Failed) > 1)
	case failed.WritesToAPI():
		// The rollout may be what broke it, so that goes no further.
		return !failed.InRollout || !restartPending(v, failed)
	case failed.InRollout, !leavesClusterAsItWas(v, failed):
		return false
	}
	changing := slices.ContainsFunc(run.Running, plan.Step.Changes)
	return changing || restartPending(v, failed) || addonMayFix(v)
}

// leavesClusterAsItWas says that a failed step has stopped nothing that was healthy, or has been undone.
func leavesClusterAsItWas(v *desired.View, failed plan.Step) bool {
	undone := failed.GrowsEtcd() || failed.ReplacesPods() != nil
	return undone || failed.HoldsRollout() || awaitsControlPlane(failed) || failed.Kind == plan.KindSnapshot || startsOrRepairs(v, failed)
}

// awaitsControlPlane says that the step waits for etcd, the API or a controller manager, on whichever host.
func awaitsControlPlane(s plan.Step) bool {
	switch s.Until.(type) {
	case action.Answering, action.Leading:
		return true
	}
	return false
}

// startsOrRepairs says that a step works on a host's components, and stops none that is healthy.
func startsOrRepairs(v *desired.View, step plan.Step) bool {
	h := v.HostAt(step)
	return h != nil && h.Facts != nil && v.ChangeOf(h, step.Components()[0]) != desired.NoChange && (!step.Disruptive() || step.Repairs())
}

// restartPending says that some host has an edit to come that must pass the gate, apart from a step's own work.
func restartPending(v *desired.View, beside plan.Step) bool {
	return slices.ContainsFunc(v.Managed, func(h *snapshot.Host) bool {
		return v.Unwanted(h) != nil || slices.ContainsFunc(v.Changes(h), func(c *desired.Change) bool {
			ownWork := h.Name == beside.Node && slices.Contains(beside.Components(), c.Name)
			return !ownWork && awaitsEdit(v, h, c)
		})
	})
}

func awaitsEdit(v *desired.View, h *snapshot.Host, c *desired.Change) bool {
	return v.MustRestart(h, c) || c.Name == component.OwnFiles && slices.ContainsFunc(c.StaleFiles, h.HasFile)
}

// pastFailures returns the steps that may go on while others are deferred.
func pastFailures(v *desired.View, steps []plan.Step) []plan.Step {
	if len(v.Run.Failed) == 0 {
		return steps
	}
	held := func(step plan.Step) bool {
		return v.Run.Defers(step) || step.Rolls() && slices.ContainsFunc(step.Components(), func(name string) bool {
			h := v.HostAt(step)
			restartsAsItIs := v.Has(h, name) // as an API server does with its etcd
			return !restartsAsItIs && v.SpreadsFault(h, name)
		})
	}
	// Workers never go ahead of the control plane, and without the API nothing says how many of them are down.
	workersWait := v.Observed.API.Get() == nil ||
		slices.ContainsFunc(steps, func(step plan.Step) bool { return step.Disruption.Class == plan.ClassControlPlane && held(step) })
	// Objects that describe the hosts change only after the hosts have.
	objectsWait := slices.ContainsFunc(v.Run.Failed, plan.Step.Repairs)
	return slices.DeleteFunc(steps, func(step plan.Step) bool {
		switch {
		case held(step):
			return true
		case step.Disruption.Class == plan.ClassWorker:
			return workersWait
		case step.ReplacesPods() != nil:
			return objectsWait
		}
		return step.Disruption.Class == plan.ClassLeave || step.Kind == plan.KindRotation // neither is a fix, or can be taken back
	})
}

// afterEdits decides once nothing is left to do but the steps that are deferred.
func (p *Planner) afterEdits(v *desired.View) plan.Decision {
	again := p.decide(v.Observed, plan.Run{Done: v.Run.Done})
	stillNeededWithout := func(fixes func(done, failed plan.Step) bool) bool {
		return slices.ContainsFunc(v.Run.Failed, func(failed plan.Step) bool {
			needed := slices.ContainsFunc(again.Steps, func(step plan.Step) bool { return step.Repeats(failed) })
			// An add-on that is only unready is passed over by those which it must hold back.
			needed = needed || failed.OnAddon() && v.Observed.Addons[failed.Names[0]].Lacks != ""
			return needed && !slices.ContainsFunc(v.Run.Done[failed.DoneBefore:], func(done plan.Step) bool { return fixes(done, failed) })
		})
	}
	restart := func(done, _ plan.Step) bool { return done.Disruptive() }
	// A drain or a gate may also have lacked a new node, or a Node's labels.
	anyEdit := func(done, failed plan.Step) bool {
		return done.Changes() || done.OnAddon() || failed.HoldsRollout() && !done.Waits()
	}
	switch addon, early := earlyAddon(v); {
	case early && !awaitsNewMinor(v, addon) && stillNeededWithout(restart):
		again.Steps, again.Refresh = []plan.Step{v.Addons().Step(addon)}, nil
	case stillNeededWithout(anyEdit):
		again.Steps, again.Refresh = nil, nil
	default:
		again.Retries = len(again.Refusals) == 0
	}
	return again
}

// earlyAddon returns the add-on to apply ahead of its time, if the hosts have all the edits that they can
// get, and if it or a later one may be the fix.
func earlyAddon(v *desired.View) (_ action.Addon, early bool) {
	takesWrites := v.Observed.API.Get() != nil && v.Observed.Etcd.Get() != nil && len(v.Alarms()) == 0
	hostsDone := slices.ContainsFunc(v.Run.Failed, plan.Step.HoldsRollout) || !restartPending(v, plan.Step{})
	if takesWrites && hostsDone && addonMayFix(v) {
		return v.Addons().Next(), true
	}
	return action.Addon{}, false
}

// addonMayFix says that an add-on in turn has an edit, such as to a webhook that rejects a write. A new one counts
// only where no host is at fault, since it could hardly become ready otherwise.
func addonMayFix(v *desired.View) bool {
	addons := v.Addons()
	return slices.ContainsFunc(addons.InTurn(), func(a action.Addon) bool {
		return addons.Corrects(a) || v.Observed.Addons[a.Name].New && slices.ContainsFunc(v.Run.Failed, plan.Step.HoldsRollout)
	})
}

// awaitsNewMinor says that an add-on may get images for a minor that the control plane does not run yet.
// A cloud controller, for one, must not be newer than the API servers.
func awaitsNewMinor(v *desired.View, a action.Addon) bool {
	minor, found := v.Goal.Applied.Kubernetes.Minor, v.Observed.Addons[a.Name]
	settledOnIt := minor <= v.Upgrade.Settled.Kubernetes.Minor
	runsIt := settledOnIt || minor == versions.AimOf(v.Upgrade).Kubernetes.Minor && !v.Awaits(state.NodeStage)
	uncompared := !found.Gone && len(found.Changes)+len(found.Prunes) == 0
	return !runsIt && (uncompared || slices.ContainsFunc(found.Changes, state.ObjectChange.ChangesImages))
}

// Withheld says which of the file's edits a run that ends with deferred steps has not made, and how to get them made.
func (p *Planner) Withheld(s state.Cluster, run plan.Run) []string {
	v := p.NewView(s, run)
	if names := v.WithheldEdits(); len(names) > 0 {
		const remedy = "Correct it, or repair what has failed"
		return []string{fmt.Sprintf("The edit of %s goes no further, since it may be the cause. %s", strings.Join(names, ", "), remedy)}
	}
	if addon, early := earlyAddon(v); early && awaitsNewMinor(v, addon) {
		const remedy = "To change it first, set kubernetes to the version that the control plane runs"
		return []string{fmt.Sprintf("The add-on %s may be meant for %s, and waits for it. %s",
			addon.Name, v.Goal.Applied.Kubernetes, remedy)}
	}
	if d := p.decide(s, run); d.Gated {
		return []string{"An edit that may be the fix was not made: " + plan.Refused(d.Refusals).Error()}
	}
	return v.Addons().Held()
}
