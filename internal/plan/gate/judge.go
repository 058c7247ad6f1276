package gate

import (
	"github.com/slipway-k8s/slipway/internal/plan"
	"github.com/slipway-k8s/slipway/internal/plan/desired"
)

// Terms are what a disruption is judged under, besides the state of the cluster.
type Terms struct {
	// Outage says that the operator has accepted one.
	Outage bool
	// Beside names the nodes that are disrupted together with it.
	Beside []string
}

// Judge is the one function that says whether the cluster can bear a disruption, be it a rollout's, a defragmentation's
// or the queue's. It returns the step with the impact that it would have.
func Judge(v *desired.View, step plan.Step, terms Terms) (plan.Step, *plan.Refusal) {
	if step.Disruption.Class == plan.ClassWorker && !hasRoom(v, step, terms.Beside) {
		return step, new(noRoom(v, step.Node, v.DownWorkers()))
	}
	return judgeQuorum(v, step, terms.Outage)
}
