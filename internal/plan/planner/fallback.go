package planner

import (
	"slices"

	"github.com/slipway-k8s/slipway/internal/model/state"
	"github.com/slipway-k8s/slipway/internal/plan"
	"github.com/slipway-k8s/slipway/internal/plan/desired"
	"github.com/slipway-k8s/slipway/internal/plan/gate"
)

// This file names the outages that a failed join would bring. A plan has the control plane grow before it
// restarts. If a join is deferred, the restarts are made with fewer members, and one of them may be its fix.

// nameFallbacks marks each predicted restart that is an outage in the cluster as it is before some join.
// Whoever allows outages thus sees these in the plan, and approves them with it.
func (p *Planner) nameFallbacks(s state.Cluster, steps []plan.Step) {
	joins := func(step plan.Step) bool { return step.Disruption.Class == plan.ClassJoin }
	if !p.operation.Policy.Allow.Outage || !slices.ContainsFunc(steps, joins) {
		return
	}
	s = s.Clone()
	for i, step := range steps {
		if joins(step) {
			markOutages(p.NewView(s, plan.Run{}), steps[i+1:])
		}
		step.Predict(&s)
	}
}

// markOutages marks the restarts that would be outages now, and are not planned as such.
func markOutages(v *desired.View, steps []plan.Step) {
	for i, step := range steps {
		if step.Disruption.Class != plan.ClassControlPlane || step.Impact == plan.Outage || step.MayBeOutage {
			continue
		}
		if judged, _ := gate.Judge(v, step, gate.Terms{Outage: true}); judged.Impact == plan.Outage {
			steps[i].MayBeOutage, steps[i].Reason = true, step.Reason+" (an OUTAGE if a join fails)"
		}
	}
}
