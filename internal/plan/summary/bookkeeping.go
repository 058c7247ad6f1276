package summary

import (
	"github.com/slipway-k8s/slipway/internal/component"
	"github.com/slipway-k8s/slipway/internal/lib/lists"
	"github.com/slipway-k8s/slipway/internal/plan"
	"github.com/slipway-k8s/slipway/internal/plan/action"
)

// isBookkeeping says that a step only follows from the others: it keeps Slipway's own records
// and files consistent with them, or waits for their effect.
func isBookkeeping(step plan.Step) bool {
	switch {
	case step.Impact != plan.None || len(handEdits(step)) > 0:
		return false
	case step.Waits():
		// A wait for one process or add-on shows a fault. The pod network's also follows each change of the nodes.
		showsFault := step.Host.IsValid() && !step.IsOf(component.PodNetwork) || step.OnAddon()
		return !showsFault
	case step.IsOf(component.Admin) || step.IsOf(component.ClusterConfig):
		return true
	case step.IsOf(component.Balancer):
		return !plan.Has[action.Launch](step) // it is only told the API servers and their CA
	}
	return lists.All(step.Actions, keepsBooks)
}

func keepsBooks(act action.Action) bool {
	switch a := act.(type) {
	case action.StoreUpgrade:
		return !a.Raises
	case action.SetIdentity, action.StoreApplied, action.StoreMembership, action.StoreQueue, action.RequestRestart,
		action.Enrol, action.KeepAgent, action.Prune, action.RunGate:
		return true
	}
	return false
}

// tellingDiffs leaves out those of the files and objects that only bookkeeping writes.
func tellingDiffs(diffs []plan.Diff, steps []plan.Step) []plan.Diff {
	type target struct{ node, path string }
	byBookkeeping, byOthers := map[target]bool{}, map[target]bool{}
	for _, step := range steps {
		written := byOthers
		if isBookkeeping(step) {
			written = byBookkeeping
		}
		for _, path := range step.Paths() {
			written[target{step.Node, path}] = true
		}
		apply, _ := plan.ActionOf[action.ApplyObjects](step)
		for _, object := range apply.Objects {
			written[target{path: object.Ref.String()}] = true
		}
	}
	return lists.Without(diffs, func(d plan.Diff) bool {
		return byBookkeeping[target{d.Node, d.Path}] && !byOthers[target{d.Node, d.Path}]
	})
}
