package plan

import (
	"slices"

	"github.com/slipway-k8s/slipway/internal/lib/lists"
	"github.com/slipway-k8s/slipway/internal/model/state"
	"github.com/slipway-k8s/slipway/internal/plan/action"
)

// This file says what a plan's drains will meet, and what goes with a Node that cannot be drained.

// DrainedBy names the nodes that steps drain.
func DrainedBy(steps []Step) []string {
	var nodes []string
	for _, step := range steps {
		for _, act := range step.Actions {
			if drain, ok := act.(action.DrainNode); ok {
				nodes = append(nodes, drain.Node)
			}
		}
	}
	slices.Sort(nodes)
	return slices.Compact(nodes)
}

func (s Step) drains() bool { return Has[action.DrainNode](s) }

// DeletesNode says that the step deletes a Node object.
func (s Step) DeletesNode() bool { return Has[action.DeleteNode](s) }

// PrunedPods lists the pods without a controller that go with the step's drain, or with its Node.
func (s Step) PrunedPods() []string {
	for _, act := range s.Actions {
		switch a := act.(type) {
		case action.DrainNode:
			return a.Prunes
		case action.DeleteNode:
			return a.Prunes
		}
	}
	return nil
}

// PrunesPods says that the step's drain destroys pods without a controller.
func (s Step) PrunesPods() bool {
	return slices.ContainsFunc(s.Actions, func(act action.Action) bool {
		drain, _ := act.(action.DrainNode)
		return len(drain.Prunes) > 0
	})
}

// PrunesData says that the step deletes an object that needs a consent of its own.
func (s Step) PrunesData() bool { return len(s.PrunedData()) > 0 }

// PrunedData lists those objects.
func (s Step) PrunedData() []state.AddonObject {
	return lists.Filter(s.prunes(), state.AddonObject.HoldsData)
}

func (s Step) prunes() []state.AddonObject {
	apply, _ := ActionOf[action.ApplyAddon](s)
	return apply.Prunes
}
