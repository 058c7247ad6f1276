package converge

import (
	"github.com/slipway-k8s/slipway/internal/plan"
	"github.com/slipway-k8s/slipway/internal/plan/action"
	"github.com/slipway-k8s/slipway/internal/plan/desired"
)

// RepairRecords clears what cannot be read. The rules of the other records then find a host that
// lacks one. The queue has no such rule, so its copies are made here.
func RepairRecords(v *desired.View) plan.Verdict {
	var steps []plan.Step
	for _, h := range v.Reachable {
		switch {
		case v.Disrupted[h.IP()] || !h.Managed && !v.Holds(h):
		case len(h.Facts.Damaged) > 0:
			steps = append(steps, h.Step(plan.KindRecords, "repair "+plan.BaseNames(h.Facts.Damaged), action.RepairRecords{}))
		case v.LacksQueue(h):
			steps = append(steps, h.Step(plan.KindRecords, "store the queue of reboots and repairs", action.StoreQueue{Queue: v.Queued}))
		}
	}
	return plan.OfferFirst(steps...)
}
