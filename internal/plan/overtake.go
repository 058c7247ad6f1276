package plan

import (
	"fmt"
	"slices"

	"github.com/slipway-k8s/slipway/internal/state"
)

// This file decides which add-ons go ahead of an earlier one that is set aside. Nothing tells whether a later one
// is its fix or depends on it. So each goes ahead unless that could do a harm which a later apply does not undo.

// addonsInTurn are the pending add-ons that may be applied.
func (v *View) addonsInTurn() []Addon {
	later, anyFailed := v.addonsBehindFailure()
	if !anyFailed {
		return v.pendingAddons()
	}
	return slices.DeleteFunc(later, func(a Addon) bool { return v.harmOfOvertaking(a) != "" })
}

// addonsBehindFailure are those with an edit that come after the first which is set aside, and have not failed themselves.
func (v *View) addonsBehindFailure() (later []Addon, anyFailed bool) {
	for _, a := range v.pendingAddons() {
		if v.isDeferred(Step{Kind: KindAddon, Names: []string{a.Name}}) {
			anyFailed = true
		} else if anyFailed && v.Observed.Addons[a.Name].Differs() {
			later = append(later, a)
		}
	}
	return later, anyFailed
}

// harmOfOvertaking says why an add-on's edit keeps its place in the order, or is "".
func (v *View) harmOfOvertaking(a Addon) string {
	found := v.Observed.Addons[a.Name]
	replacesPods := func(c state.ObjectChange) bool { return c.Before != "" && c.MayRunPods() }
	switch {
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

// heldAddons has a line for each add-on that keeps its place behind one that is set aside.
func (v *View) heldAddons() []string {
	var lines []string
	later, _ := v.addonsBehindFailure()
	for _, a := range later {
		if harm := v.harmOfOvertaking(a); harm != "" && !v.Observed.Addons[a.Name].Gone {
			lines = append(lines, fmt.Sprintf("The add-on %s waits, since it %s. If it is the fix, list it before the one that has failed", a.Name, harm))
		}
	}
	return lines
}
