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

// Addons orders the work on the user's add-ons.
type Addons struct {
	// Pending are those with something to do or to wait for. Those that have left the file
	// come first, the last of them first, since their successors may need their place.
	Pending []action.Addon
	found   map[string]state.Addon
	run     plan.Run
}

// Addons compares the file's add-ons with those that were found.
func (v *View) Addons() Addons {
	if v.Scope.Objects != nil || v.Goal.Addons == nil {
		return Addons{found: v.Observed.Addons}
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
	return Addons{pending, v.Observed.Addons, v.Run}
}

// NetworkAddon says whether an add-on brings the pod network, and whether that has yet to be applied or to become ready.
func (v *View) NetworkAddon() (brings, pending bool) {
	network := func(a action.Addon) bool { return a.Network && v.Goal.Cluster.Network.CNI == networking.None }
	return slices.ContainsFunc(v.Goal.Addons, network), slices.ContainsFunc(v.Addons().Pending, network)
}

// Corrects says that the file changes or removes an add-on that the cluster has.
func (s Addons) Corrects(a action.Addon) bool {
	return !s.found[a.Name].New && s.found[a.Name].Differs()
}

// Next returns the add-on to work on, of those in turn. It passes over one that is only unready, which may be waiting
// for the change of a later one.
func (s Addons) Next() action.Addon {
	pending := s.InTurn()
	return pending[max(0, slices.IndexFunc(pending, func(a action.Addon) bool { return s.found[a.Name].Lacks == "" }))]
}

// Step installs, changes, removes or awaits an add-on.
func (s Addons) Step(a action.Addon) plan.Step {
	found, known := s.found[a.Name]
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
	if fixes := s.possibleFixes(a); len(fixes) > 0 {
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

// InTurn are the pending add-ons that may be applied now. If one is deferred, nothing tells whether a later one is
// its fix or depends on it. So each later one goes ahead, unless that could do a harm which another apply does not undo.
// An edit that was made after the failure goes ahead in any case, since it is the operator's answer to it.
func (s Addons) InTurn() []action.Addon {
	later, anyFailed := s.BehindFailure()
	if !anyFailed {
		return s.Pending
	}
	return slices.DeleteFunc(later, func(a action.Addon) bool { return s.harmOfOvertaking(a) != "" })
}

// BehindFailure are those with an edit that come after the first which is deferred, and have not failed themselves.
func (s Addons) BehindFailure() (later []action.Addon, anyFailed bool) {
	for _, a := range s.Pending {
		if s.isDeferred(a) {
			anyFailed = true
		} else if anyFailed && s.found[a.Name].Differs() {
			later = append(later, a)
		}
	}
	return later, anyFailed
}

// harmOfOvertaking says why an add-on's edit keeps its place in the order, or is "".
func (s Addons) harmOfOvertaking(a action.Addon) string {
	found := s.found[a.Name]
	replacesPods := func(c state.ObjectChange) bool { return c.Before != "" && c.MayRunPods() }
	switch {
	case s.answersFailures(a):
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
func (s Addons) answersFailures(a action.Addon) bool {
	return !slices.ContainsFunc(s.Pending[:slices.Index(s.Pending, a)], func(earlier action.Addon) bool {
		return s.isDeferred(earlier) && !slices.Contains(s.found[earlier.Name].EditedSinceFailure, a.Name)
	})
}

func (s Addons) isDeferred(a action.Addon) bool {
	return s.run.Defers(plan.Step{Kind: plan.KindAddon, Names: []string{a.Name}})
}

// possibleFixes names the later add-ons whose edits have been made since one failed, and have yet to be applied.
func (s Addons) possibleFixes(failed action.Addon) []string {
	var names []string
	for _, a := range s.Pending[slices.Index(s.Pending, failed)+1:] {
		if s.found[a.Name].Differs() && slices.Contains(s.found[failed.Name].EditedSinceFailure, a.Name) {
			names = append(names, a.Name)
		}
	}
	return names
}

// Held has a line for each add-on that keeps its place behind one that is deferred.
func (s Addons) Held() []string {
	var lines []string
	later, _ := s.BehindFailure()
	for _, a := range later {
		if harm := s.harmOfOvertaking(a); harm != "" && !s.found[a.Name].Gone {
			line := fmt.Sprintf("The add-on %s waits, since it %s. If it is the fix, list it before the one that has failed", a.Name, harm)
			lines = append(lines, line)
		}
	}
	return lines
}
