package plan

import (
	"fmt"
	"slices"
	"strings"

	"github.com/slipway-k8s/slipway/internal/state"
)

// This file says what a plan's drains will meet, and what goes with a Node that cannot be drained.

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

func (s Step) deletesNode() bool {
	return slices.ContainsFunc(s.Actions, func(action Action) bool { _, deletes := action.(DeleteNode); return deletes })
}

// drainNode may destroy only those pods without a controller that the plan has named.
func (v *View) drainNode(h *Host) DrainNode {
	return DrainNode{Node: h.Name, Timeout: v.goal.Cluster.Rollout.Drain(), Prunes: v.prunes[h.Name]}
}

// pruneClause is what a step's reason says of the pods that its drain destroys.
func pruneClause(pods []string) string {
	if len(pods) == 0 {
		return ""
	}
	return "; deletes " + strings.Join(pods, ", ") + ", which no controller makes again"
}

// assessPredictedDrains adds what the run's drains will meet, and keeps the pods that they may destroy.
func assessPredictedDrains(v *View, d *Decision, inquire func(Inquiry) Answers) {
	if drained := drainedBy(d.Steps); len(drained) == 0 && slices.ContainsFunc(d.Steps, Step.deletesNode) {
		v.prunes = assessUndrainedRemoval(v, d, inquire)
	} else {
		v.prunes = assessDrains(v, d, drained, inquire)
	}
}

// assessDrains adds to a decision what the drains of some nodes will meet. It returns, by
// node, the pods without a controller that they are allowed to destroy.
func assessDrains(v *View, d *Decision, nodes []string, inquire func(Inquiry) Answers) map[string][]string {
	if len(nodes) == 0 || v.Observed.API.Get() == nil {
		return nil
	}
	found := inquirePods(d, nodes, inquire)
	d.Notes = append(d.Notes, budgetNotes(v, found.Budgets, nodes)...)
	d.Notes = append(d.Notes, emptyDirNotes(found.EmptyDirPods, nodes)...)
	prunes := map[string][]string{}
	for _, node := range nodes {
		switch pods := found.BarePods[node]; {
		case len(pods) == 0:
		case v.policy.Allow.PruneData:
			prunes[node] = pods
		default:
			d.Refusals = append(d.Refusals, Refusal{CodeNeedsPruneData, node,
				fmt.Sprintf("the drain of %s would delete pods that no controller makes again: %s", node, strings.Join(pods, ", ")),
				"Move or delete them first. To accept it: --allow prune-data"})
		}
	}
	return prunes
}

// assessUndrainedRemoval returns the pods without a controller that go with a Node that is not Ready. They need
// consent only on a host that still answers, where they may be at work. Those of a dead host are lost already.
func assessUndrainedRemoval(v *View, d *Decision, inquire func(Inquiry) Answers) map[string][]string {
	h := v.Leaving
	pods := inquirePods(d, []string{h.Name}, inquire).BarePods[h.Name]
	if len(pods) == 0 {
		return nil
	}
	if v.holds(h) && !v.policy.Allow.PruneData {
		d.Refusals = append(d.Refusals, Refusal{CodeNeedsPruneData, h.Name,
			fmt.Sprintf("%s cannot be drained, and may still run pods that no controller makes again: %s", h.Name, strings.Join(pods, ", ")),
			"Save what they hold first. To accept their loss: --allow prune-data"})
	}
	return map[string][]string{h.Name: pods}
}

// inquirePods adds a refusal for whatever cannot be found out about the pods of some nodes.
func inquirePods(d *Decision, nodes []string, inquire func(Inquiry) Answers) Answers {
	found := inquire(Inquiry{Drains: nodes})
	slices.Sort(found.Failures)
	for _, failure := range found.Failures {
		d.Refusals = append(d.Refusals, Refusal{
			Code:   CodeAPIUnavailable,
			Reason: failure,
			Remedy: "A drain needs the API. slipway status shows what is unhealthy",
		})
	}
	return found
}

// budgetNotes names the budgets that hold up a drain now. None is a reason to refuse, since
// operators such as Longhorn's and CloudNativePG's open theirs only once they see the cordon.
func budgetNotes(v *View, budgets []state.Budget, drained []string) []Note {
	var notes []Note
	for _, budget := range budgets {
		held := slices.DeleteFunc(slices.Clone(budget.Nodes), func(name string) bool { return !slices.Contains(drained, name) })
		if len(held) == 0 {
			continue
		}
		notes = append(notes, Note{Code: CodeDrainBlocked, Node: held[0], Message: fmt.Sprintf(
			"the disruption budget %s/%s allows no eviction (healthy pods: %d, wanted: %d)\n"+
				"  The drain of %s cordons first, and then waits up to %s for it",
			budget.Namespace, budget.Name, budget.Healthy, budget.Desired, baseNames(held), v.goal.Cluster.Rollout.Drain())})
	}
	return notes
}

// emptyDirNotes names the pods whose emptyDir data goes with the drains. It needs no consent, since such data ends with any pod.
func emptyDirNotes(byNode map[string][]string, drained []string) []Note {
	const shown = 10
	var pods []string
	for _, node := range drained {
		pods = append(pods, byNode[node]...)
	}
	if len(pods) == 0 {
		return nil
	}
	slices.Sort(pods)
	return []Note{{Code: CodeDrainDeletesData, Message: "draining deletes the emptyDir data of " + firstOf(pods, shown)}}
}

// PrunedPods lists the pods without a controller that go with the step's drain, or with its Node.
func (s Step) PrunedPods() []string {
	for _, action := range s.Actions {
		switch a := action.(type) {
		case DrainNode:
			return a.Prunes
		case DeleteNode:
			return a.Prunes
		}
	}
	return nil
}

// PrunesPods says that the step's drain destroys pods without a controller.
func (s Step) PrunesPods() bool {
	return slices.ContainsFunc(s.Actions, func(action Action) bool {
		drain, _ := action.(DrainNode)
		return len(drain.Prunes) > 0
	})
}
