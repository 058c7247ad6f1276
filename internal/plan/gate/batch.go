package gate

import (
	"github.com/slipway-k8s/slipway/internal/plan"
	"github.com/slipway-k8s/slipway/internal/plan/desired"
)

// Batch gathers the disruptions that begin together, be they a rollout's or the queue's: one of the control plane, or
// workers of one zone up to rollout.maxUnavailable. The zero value is empty.
type Batch struct {
	Steps []plan.Step
	// Nodes has the node of each step.
	Nodes []string
	size  int
}

// Fits says that a step may share the batch, if the cluster can bear it.
func (b *Batch) Fits(v *desired.View, step plan.Step) bool {
	if len(b.Steps) == 0 {
		return true
	}
	return len(b.Steps) < b.size && step.Disruption.Class == plan.ClassWorker && batchZone(v, step) == batchZone(v, b.Steps[0])
}

// Add takes in a step that fits, unless Judge refuses it beside the others. outage says that the operator has accepted one.
// proven says that the same thing has gone well on a worker. Until it has, the first step goes alone.
func (b *Batch) Add(v *desired.View, step plan.Step, outage, proven bool) *plan.Refusal {
	step, refusal := Judge(v, step, Terms{Outage: outage, Beside: b.Nodes})
	if refusal != nil {
		return refusal
	}
	if len(b.Steps) == 0 {
		if b.size = 1; proven && step.Disruption.Class == plan.ClassWorker {
			b.size = v.MaxUnavailable()
		}
	}
	b.Steps, b.Nodes = append(b.Steps, step), append(b.Nodes, step.Node)
	return nil
}
