package planner

import (
	"cmp"
	"slices"

	"github.com/slipway-k8s/slipway/internal/lib/lists"
	"github.com/slipway-k8s/slipway/internal/model/state"
	"github.com/slipway-k8s/slipway/internal/plan"
	"github.com/slipway-k8s/slipway/internal/plan/action"
	"github.com/slipway-k8s/slipway/internal/plan/desired"
	"github.com/slipway-k8s/slipway/internal/plan/snapshot"
)

// Halt returns the steps that record with the applied spec where its rollout has stopped, if it has.
func (p *Planner) Halt(s state.Cluster, stop plan.Stop) []plan.Step {
	v := p.NewView(s, plan.Run{})
	if v.Applied == nil || v.Applied.Digest != v.Goal.Applied.Digest {
		return nil
	}
	found := newSuspects(v, stop)
	if stop.Halted == "" && len(found) == 0 {
		return nil
	}
	halted := v.Goal.Applied
	halted.Serial, halted.Partial, halted.FormerEndpoint = v.Applied.Serial+1, v.Applied.Partial, v.Applied.FormerEndpoint
	halted.Halted, halted.Suspects = cmp.Or(stop.Halted, v.Applied.Halted), found
	for _, old := range v.Suspects() {
		if !slices.ContainsFunc(found, func(s state.Suspect) bool { return s.Component == old.Component }) {
			halted.Suspects = append(halted.Suspects, old)
		}
	}
	return lists.Map(v.RecordKeepers(), func(h *snapshot.Host) plan.Step {
		return h.Step(plan.KindRecords, "mark the cluster file as halted", action.StoreApplied{Applied: halted})
	})
}

// newSuspects are the edits that a run had begun to roll out when a fault appeared, and that some host has yet to take.
func newSuspects(v *desired.View, stop plan.Stop) []state.Suspect {
	var faults []state.Fault
	for _, step := range stop.Failed {
		_, awaitsProcess := step.Until.(action.Healthy)
		ofHealth := awaitsProcess || step.Repairs() || awaitsControlPlane(step)
		if step.Rolls() && step.FindsFault() || step.InRollout && ofHealth {
			faults = append(faults, step.Faults()...)
		}
	}
	if len(faults) == 0 || v.Scope.SkipsEdits || v.Policy.HandsOver || v.RevivesCluster() {
		return nil
	}
	rolled := slices.DeleteFunc(slices.Concat(stop.Done, stop.Failed), func(s plan.Step) bool { return !s.Rolls() || s.Disruption.Renews })
	var found []state.Suspect
	for _, name := range lists.Distinct(slices.Concat(lists.Map(rolled, plan.Step.Components)...)) {
		for _, h := range slices.Backward(v.Managed) {
			atFault := slices.ContainsFunc(faults, func(f state.Fault) bool { return f.Node == h.Name && f.Component == name })
			if digest := v.AwaitedEdit(h, name); digest != "" && !atFault {
				found = append(found, state.Suspect{Component: name, Node: h.Name, Digest: digest, Faults: faults})
				break
			}
		}
	}
	return found
}
