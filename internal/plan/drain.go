package plan

import (
	"fmt"
	"slices"

	"github.com/slipway-k8s/slipway/internal/state"
)

// This file says what a plan's drains will meet.

// drainedBy names the nodes that steps drain.
func drainedBy(steps []Step) []string {
	var nodes []string
	for _, step := range steps {
		for _, action := range step.Actions {
			if drain, ok := action.(DrainNode); ok {
				nodes = append(nodes, drain.Node)
			}
		}
	}
	slices.Sort(nodes)
	return slices.Compact(nodes)
}

// assessDrains adds to a decision what the drains of some nodes will meet.
func (v *view) assessDrains(d *Decision, nodes []string, inquire func(Inquiry) Answers) {
	if len(nodes) == 0 || v.state.API.Get() == nil {
		return
	}
	found := inquire(Inquiry{Drains: nodes})
	slices.Sort(found.Failures)
	for _, failure := range found.Failures {
		d.Refusals = append(d.Refusals, Refusal{Reason: failure, Remedy: "A drain needs the API. slipway status shows what is unhealthy"})
	}
	d.Notes = append(d.Notes, v.budgetNotes(found.Budgets, nodes)...)
}

// budgetNotes names the budgets that hold up a drain now. None is a reason to refuse, since
// operators such as Longhorn's and CloudNativePG's open theirs only once they see the cordon.
func (v *view) budgetNotes(budgets []state.Budget, drained []string) []Note {
	var notes []Note
	for _, budget := range budgets {
		held := slices.DeleteFunc(slices.Clone(budget.Nodes), func(name string) bool { return !slices.Contains(drained, name) })
		if len(held) == 0 {
			continue
		}
		notes = append(notes, Note{Node: held[0], Message: fmt.Sprintf(
			"the disruption budget %s/%s allows no eviction (healthy pods: %d, wanted: %d)\n"+
				"  The drain of %s cordons first, and then waits up to %s for it",
			budget.Namespace, budget.Name, budget.Healthy, budget.Desired, baseNames(held), v.goal.Cluster.Rollout.Drain())})
	}
	return notes
}
