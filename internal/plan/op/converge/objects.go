package converge

import (
	"fmt"
	"slices"

	"github.com/slipway-k8s/slipway/internal/component"
	"github.com/slipway-k8s/slipway/internal/component/apiobject"
	"github.com/slipway-k8s/slipway/internal/lib/lists"
	"github.com/slipway-k8s/slipway/internal/model/state"
	"github.com/slipway-k8s/slipway/internal/plan"
	"github.com/slipway-k8s/slipway/internal/plan/action"
	"github.com/slipway-k8s/slipway/internal/plan/desired"
	"github.com/slipway-k8s/slipway/internal/plan/snapshot"
)

// HoldUnderAlarm holds back the rules that write to the API while etcd takes no writes.
// It refuses nothing, since the rules before it are how a quota is raised. Its
// notes keep the run from passing as done.
func HoldUnderAlarm(v *desired.View) plan.Verdict { return plan.Verdict{Hold: len(v.Alarms()) > 0} }

// ApplyObjects keeps Slipway's objects in the API.
func ApplyObjects(v *desired.View) plan.Verdict {
	// Objects that describe the hosts change only after the hosts have.
	changing := func(h *snapshot.Host) bool { return v.Disrupted[h.IP()] || len(v.RestartSet(h)) > 0 || h.Inherits() }
	rolling := v.AddonsWait() || len(v.WithheldEdits()) > 0 || slices.ContainsFunc(v.Managed, changing)
	var steps []plan.Step
	for _, addon := range v.WantedAddons() {
		var objects, previous []apiobject.Object
		var refs []string
		impact := plan.None
		for _, object := range addon.Objects {
			live, present := v.Observed.API.Get().Objects[object.Ref]
			inScope := v.Scope.Objects == nil || v.Scope.Objects(object.Ref, present)
			if !inScope || present && (rolling || object.IsIn(live)) {
				continue
			}
			if object = object.Over(live); object.Shared != nil && object.IsIn(live) {
				continue
			}
			objects, refs = append(objects, object), append(refs, object.Ref.Kind+" "+object.Ref.Name)
			if present {
				previous = append(previous, apiobject.Object{Ref: object.Ref, JSON: live})
			}
			if present && object.Ref.Workload() {
				impact = plan.Restart
			}
		}
		if len(objects) == 0 {
			continue
		}
		reason := "apply " + plan.BaseNames(refs)
		if len(objects) == len(addon.Objects) {
			reason = fmt.Sprintf("apply %d objects", len(objects))
		}
		apply := action.ApplyObjects{Objects: objects}
		ready := lists.Filter(v.Managed, func(h *snapshot.Host) bool { return v.Node(h).Ready })
		if impact == plan.Restart && len(ready) > 0 {
			apply.Serving = &action.Ready{Nodes: workersFirst(ready), Workloads: []component.Workload{*addon.Workload}, Held: true}
			apply.Previous = lists.Map(previous, func(live apiobject.Object) apiobject.Object { return wayBack(v, live) })
		}
		actions := []action.Action{apply}
		if impact == plan.Restart && addon.Name == component.KubeProxy {
			// Before, for the endpoints that have come back, and after, for those that did meanwhile.
			actions = []action.Action{v.FillProxyChains(), apply, v.FillProxyChains()}
		}
		installs := len(previous) == 0 && len(objects) == len(addon.Objects)
		steps = append(steps, plan.Step{Names: []string{addon.Name}, Reason: reason, Impact: impact, Actions: actions, Installs: installs})
	}
	return plan.Offer(append(steps, deleteUnwanted(v)...)...)
}

// wayBack returns what a live object is reverted to.
func wayBack(v *desired.View, live apiobject.Object) apiobject.Object {
	if before := v.ProxyBeforeUpgrade(); before != nil && before.Ref == live.Ref {
		return *before
	}
	return apiobject.AsFound(live.Ref, live.JSON)
}

// workersFirst is the order in which kube-proxy is replaced. A worker's way to the API
// always leaves the host, so it shows faults that a control-plane host would hide.
func workersFirst(hosts []*snapshot.Host) []string {
	workers := lists.Without(hosts, (*snapshot.Host).IsControlPlane)
	controlPlane := lists.Filter(hosts, (*snapshot.Host).IsControlPlane)
	return snapshot.NamesOf(append(workers, controlPlane...))
}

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
