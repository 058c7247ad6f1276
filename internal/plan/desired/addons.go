package desired

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/slipway-k8s/slipway/internal/model/clusterfile/networking"
	"github.com/slipway-k8s/slipway/internal/model/state"
	"github.com/slipway-k8s/slipway/internal/plan"
	"github.com/slipway-k8s/slipway/internal/plan/action"
)

// PendingAddons are those with something to do or to wait for. Those that have left the file
// come first, the last of them first, since their successors may need their place.
func (v *View) PendingAddons() []action.Addon {
	if v.Scope.Objects != nil || v.Goal.Addons == nil {
		return nil
	}
	var pending []action.Addon
	for _, name := range slices.Sorted(maps.Keys(v.Observed.Addons)) {
		if v.Observed.Addons[name].Gone {
			pending = append(pending, action.Addon{Name: name})
		}
	}
	slices.SortStableFunc(pending, func(a, b action.Addon) int {
		return cmp.Compare(v.Observed.Addons[b.Name].Order, v.Observed.Addons[a.Name].Order)
	})
	for _, a := range v.Goal.Addons {
		if found, known := v.Observed.Addons[a.Name]; !known || found.Differs() || found.Lacks != "" || len(found.Clashes) > 0 {
			pending = append(pending, a)
		}
	}
	return pending
}

// NetworkAddon says whether an add-on brings the pod network, and whether that has yet to be applied or to become ready.
func (v *View) NetworkAddon() (brings, pending bool) {
	network := func(a action.Addon) bool { return a.Network && v.Goal.Cluster.Network.CNI == networking.None }
	return slices.ContainsFunc(v.Goal.Addons, network), slices.ContainsFunc(v.PendingAddons(), network)
}

// CorrectsAddon says that the file changes or removes an add-on that the cluster has.
func (v *View) CorrectsAddon(a action.Addon) bool {
	return !v.Observed.Addons[a.Name].New && v.Observed.Addons[a.Name].Differs()
}

// NextAddon returns the pending add-on to work on. It passes over one that is only unready, which may be waiting for the
// change of a later one.
func (v *View) NextAddon(pending []action.Addon) action.Addon {
	return pending[max(0, slices.IndexFunc(pending, func(a action.Addon) bool { return v.Observed.Addons[a.Name].Lacks == "" }))]
}

// AddonStep installs, changes, removes or awaits an add-on.
func (v *View) AddonStep(a action.Addon) plan.Step {
	found, known := v.Observed.Addons[a.Name]
	step := plan.ClusterStep(plan.KindAddon, "install", action.ApplyAddon{Addon: a, Prunes: found.Prunes, Changes: found.Changed()})
	step.Names, step.Until = []string{a.Name}, action.AddonReady{Name: a.Name}
	switch {
	case !known || found.New && !slices.ContainsFunc(found.Changes, func(c state.ObjectChange) bool { return c.Before != "" }):
		step.Reason, step.Installs = cmp.Or(found.Task, step.Reason), true
	case found.Gone:
		step.Reason, step.Impact, step.Until = "remove", plan.Restart, nil
	case found.Differs():
		step.Reason, step.Impact = addonReason(found), plan.Restart
	default:
		step.Reason, step.Actions = "wait: "+found.Lacks, nil
	}
	if fixes := v.possibleFixes(a); len(fixes) > 0 {
		step.Reason += "; if it fails again, go on with " + strings.Join(fixes, ", ")
	}
	return step
}

func addonReason(found state.Addon) string {
	const shown = 3
	parts := []string{found.Task, "apply " + plan.JoinObjects(found.Changed(), shown), "prune " + plan.JoinObjects(found.Prunes, shown)}
	isEmpty := func(part string) bool { return part == "" || strings.HasSuffix(part, " ") }
	return cmp.Or(strings.Join(slices.DeleteFunc(parts, isEmpty), "; "), "take over")
}

// IsDeferred says that a step would repeat one that has failed in this run.
func (v *View) IsDeferred(step plan.Step) bool {
	return slices.ContainsFunc(v.Run.Failed, step.Repeats)
}

// AddonsInTurn are the pending add-ons that may be applied now. If one is deferred, nothing tells whether a later one is
// its fix or depends on it. So each later one goes ahead, unless that could do a harm which another apply does not undo.
// An edit that was made after the failure goes ahead in any case, since it is the operator's answer to it.
func (v *View) AddonsInTurn() []action.Addon {
	later, anyFailed := v.AddonsBehindFailure()
	if !anyFailed {
		return v.PendingAddons()
	}
	return slices.DeleteFunc(later, func(a action.Addon) bool { return v.harmOfOvertaking(a) != "" })
}

// AddonsBehindFailure are those with an edit that come after the first which is deferred, and have not failed themselves.
func (v *View) AddonsBehindFailure() (later []action.Addon, anyFailed bool) {
	for _, a := range v.PendingAddons() {
		if v.addonIsDeferred(a) {
			anyFailed = true
		} else if anyFailed && v.Observed.Addons[a.Name].Differs() {
			later = append(later, a)
		}
	}
	return later, anyFailed
}

// harmOfOvertaking says why an add-on's edit keeps its place in the order, or is "".
func (v *View) harmOfOvertaking(a action.Addon) string {
	found := v.Observed.Addons[a.Name]
	replacesPods := func(c state.ObjectChange) bool { return c.Before != "" && c.MayRunPods() }
	switch {
	case v.answersFailures(a):
		return ""
	case slices.ContainsFunc(found.Prunes, state.AddonObject.HoldsData):
		return "deletes data"
	case a.Admits || slices.ContainsFunc(found.Prunes, state.AddonObject.Admits):
		return "" // its pods are part of the API that has refused the earlier one
	case a.HasJobs:
		return "may run a Job"
	case len(found.Prunes) > 0:
		return "deletes objects"
	case slices.ContainsFunc(found.Changes, replacesPods), !found.New && len(found.Changes) == 0:
		return "may replace running pods"
	}
	return ""
}

// answersFailures says that an add-on has been edited since each of the deferred ones before it first failed.
func (v *View) answersFailures(a action.Addon) bool {
	pending := v.PendingAddons()
	return !slices.ContainsFunc(pending[:slices.Index(pending, a)], func(earlier action.Addon) bool {
		return v.addonIsDeferred(earlier) && !slices.Contains(v.Observed.Addons[earlier.Name].EditedSinceFailure, a.Name)
	})
}

func (v *View) addonIsDeferred(a action.Addon) bool {
	return v.IsDeferred(plan.Step{Kind: plan.KindAddon, Names: []string{a.Name}})
}

// possibleFixes names the later add-ons whose edits have been made since one failed, and have yet to be applied.
func (v *View) possibleFixes(failed action.Addon) []string {
	var names []string
	pending := v.PendingAddons()
	for _, a := range pending[slices.Index(pending, failed)+1:] {
		if v.Observed.Addons[a.Name].Differs() && slices.Contains(v.Observed.Addons[failed.Name].EditedSinceFailure, a.Name) {
			names = append(names, a.Name)
		}
	}
	return names
}

// HeldAddons has a line for each add-on that keeps its place behind one that is deferred.
func (v *View) HeldAddons() []string {
	var lines []string
	later, _ := v.AddonsBehindFailure()
	for _, a := range later {
		if harm := v.harmOfOvertaking(a); harm != "" && !v.Observed.Addons[a.Name].Gone {
			line := fmt.Sprintf("The add-on %s waits, since it %s. If it is the fix, list it before the one that has failed", a.Name, harm)
			lines = append(lines, line)
		}
	}
	return lines
}
