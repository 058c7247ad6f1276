package plan

import (
	"github.com/slipway-k8s/slipway/internal/lib/lists"
	"github.com/slipway-k8s/slipway/internal/model/state"
	"github.com/slipway-k8s/slipway/internal/plan/action"
)

// PrunesPods says that the step's drain destroys pods without a controller.
func (s Step) PrunesPods() bool {
	drain, _ := ActionOf[action.DrainNode](s)
	return len(drain.Prunes) > 0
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
