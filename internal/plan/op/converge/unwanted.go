package converge

import (
	"github.com/slipway-k8s/slipway/internal/component"
	"github.com/slipway-k8s/slipway/internal/lib/lists"
	"github.com/slipway-k8s/slipway/internal/model/state"
	"github.com/slipway-k8s/slipway/internal/plan"
	"github.com/slipway-k8s/slipway/internal/plan/action"
	"github.com/slipway-k8s/slipway/internal/plan/desired"
)

// deleteUnwanted takes away the groups of objects that the cluster file has turned off.
func deleteUnwanted(v *desired.View) (steps []plan.Step) {
	for _, group := range component.UnwantedInAPI(v.Members) {
		refs := lists.Filter(group.Objects, func(ref state.ObjectRef) bool {
			_, present := v.Observed.API.Get().Objects[ref]
			return present && (v.Scope.Objects == nil || v.Scope.Objects(ref, true))
		})
		if len(refs) > 0 {
			names := lists.Map(refs, func(ref state.ObjectRef) string { return ref.Kind + " " + ref.Name })
			step := plan.ClusterStep(plan.KindComponents, "delete "+plan.BaseNames(names), action.DeleteObjects{App: group.Name, Refs: refs})
			step.Names = []string{group.Name}
			steps = append(steps, step)
		}
	}
	return steps
}
