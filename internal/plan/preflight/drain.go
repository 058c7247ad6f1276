package preflight

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/slipway-k8s/slipway/internal/lib/lists"
	"github.com/slipway-k8s/slipway/internal/model/state"
	"github.com/slipway-k8s/slipway/internal/plan"
	"github.com/slipway-k8s/slipway/internal/plan/action"
	"github.com/slipway-k8s/slipway/internal/plan/desired"
	"github.com/slipway-k8s/slipway/internal/plan/snapshot"
)

// AssessPredictedDrains adds what the run's drains will meet, and keeps the pods that they may destroy.
func AssessPredictedDrains(v *desired.View, d *plan.Decision, inquire func(plan.Inquiry) plan.Answers) {
	var drained []string
	for _, step := range d.Steps {
		if drain, drains := plan.ActionOf[action.DrainNode](step); drains {
			drained = append(drained, drain.Node)
		}
	}
	slices.Sort(drained)
	drained = slices.Compact(drained)
	v.Prunes = map[string][]string{}
	maps.Copy(v.Prunes, AssessDrains(v, d, drained, inquire))
	for _, h := range v.Leaving {
		deletesIt := func(step plan.Step) bool { return step.Node == h.Name && plan.Has[action.DeleteNode](step) }
		if !slices.Contains(drained, h.Name) && slices.ContainsFunc(d.Steps, deletesIt) {
			assessUndrainedRemoval(v, h, d, inquire)
		}
	}
}

// AssessDrains adds to a decision what the drains of some nodes will meet. It returns, by
// node, the pods without a controller that they are allowed to destroy.
func AssessDrains(v *desired.View, d *plan.Decision, nodes []string, inquire func(plan.Inquiry) plan.Answers) map[string][]string {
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
		case v.Policy.Allow.PruneData:
			prunes[node] = pods
		default:
			d.Refusals = append(d.Refusals, plan.Refuse(plan.CodeNeedsPruneData, node,
				fmt.Sprintf("the drain of %s would delete pods that no controller makes again: %s", node, strings.Join(pods, ", ")),
				"Move or delete them first. To accept it: --allow prune-data"))
		}
	}
	return prunes
}

// assessUndrainedRemoval keeps the pods without a controller that go with a Node that is not Ready. They need
// consent only on a host that still answers, where they may be at work. Those of a dead host are lost already.
func assessUndrainedRemoval(v *desired.View, h *snapshot.Host, d *plan.Decision, inquire func(plan.Inquiry) plan.Answers) {
	pods := inquirePods(d, []string{h.Name}, inquire).BarePods[h.Name]
	if len(pods) == 0 {
		return
	}
	if v.Holds(h) && !v.Policy.Allow.PruneData {
		d.Refusals = append(d.Refusals, plan.Refuse(plan.CodeNeedsPruneData, h.Name,
			fmt.Sprintf("%s cannot be drained, and may still run pods that no controller makes again: %s",
				h.Name, strings.Join(pods, ", ")),
			"Save what they hold first. To accept their loss: --allow prune-data"))
	}
	v.Prunes[h.Name] = pods
}

// inquirePods adds a refusal for whatever cannot be found out about the pods of some nodes.
func inquirePods(d *plan.Decision, nodes []string, inquire func(plan.Inquiry) plan.Answers) plan.Answers {
	found := inquire(plan.Inquiry{Drains: nodes})
	slices.Sort(found.Failures)
	for _, failure := range found.Failures {
		d.Refusals = append(d.Refusals, plan.Refusal{
			Code:   plan.CodeAPIUnavailable,
			Reason: failure,
			Remedy: "A drain needs the API. slipway status shows what is unhealthy",
		})
	}
	return found
}

// budgetNotes names the budgets that hold up a drain now. None is a reason to refuse, since
// operators such as Longhorn's and CloudNativePG's open theirs only once they see the cordon.
func budgetNotes(v *desired.View, budgets []state.Budget, drained []string) []plan.Note {
	var notes []plan.Note
	for _, budget := range budgets {
		held := lists.Filter(budget.Nodes, func(name string) bool { return slices.Contains(drained, name) })
		if len(held) == 0 {
			continue
		}
		notes = append(notes, plan.Note{Code: plan.CodeDrainBlocked, Node: held[0], Message: fmt.Sprintf(
			"the disruption budget %s/%s allows no eviction (healthy pods: %d, wanted: %d)\n"+
				"  The drain of %s cordons first, and then waits up to %s for it",
			budget.Namespace, budget.Name, budget.Healthy, budget.Desired, plan.BaseNames(held), v.Goal.Cluster.Rollout.Drain())})
	}
	return notes
}

// emptyDirNotes names the pods whose emptyDir data goes with the drains. It needs no consent, since such data ends with any pod.
func emptyDirNotes(byNode map[string][]string, drained []string) []plan.Note {
	const shown = 10
	var pods []string
	for _, node := range drained {
		pods = append(pods, byNode[node]...)
	}
	if len(pods) == 0 {
		return nil
	}
	slices.Sort(pods)
	return []plan.Note{{Code: plan.CodeDrainDeletesData, Message: "draining deletes the emptyDir data of " + plan.FirstOf(pods, shown)}}
}
