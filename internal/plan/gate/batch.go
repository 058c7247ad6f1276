package gate

import (
	"fmt"
	"slices"

	"github.com/slipway-k8s/slipway/internal/lib/lists"
	"github.com/slipway-k8s/slipway/internal/plan"
	"github.com/slipway-k8s/slipway/internal/plan/action"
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

// hasRoom says that rollout.maxUnavailable lets a worker go down, beside those that are and those that go with it.
func hasRoom(v *desired.View, step plan.Step, beside []string) bool {
	switch down := v.DownWorkers(); {
	case len(down) == 0, v.RevivesCluster():
		return true // the size of a batch keeps to the limit
	case step.Disruption.Spares:
		return true
	case slices.Contains(down, step.Node):
		return true // to restart it costs nothing, and may be its fix
	case step.Disruption.Renews && len(beside) == 0:
		return true // a renewal stops no pod, and without it the healthy workers would be lost as well
	default:
		return len(lists.Distinct(slices.Concat(down, beside))) < v.MaxUnavailable()
	}
}

// workerBatch takes as many workers of one zone as there is room for. With room for none, it returns a wait or a refusal.
func workerBatch(v *desired.View, steps []plan.Step) ([]plan.Step, *plan.Refusal) {
	var batch Batch
	proven := hasRolledWorker(v)
	for _, step := range steps {
		if !batch.Fits(v, step) {
			break
		}
		if outOfTurn(v, step) == nil {
			_ = batch.Add(v, step, false, proven) // one that is refused waits for a later batch
		}
	}
	if len(batch.Steps) > 0 {
		return batch.Steps, nil
	}
	return awaitRoom(v, steps[0])
}

// hasRolledWorker says that a worker has been restarted since the run began, or its latest upgrade step.
func hasRolledWorker(v *desired.View) bool {
	for _, step := range slices.Backward(v.Run.Done) {
		switch store, _ := plan.ActionOf[action.StoreUpgrade](step); {
		case step.Disruption.Class == plan.ClassWorker:
			return true
		case store.Opens:
			return false
		}
	}
	return false
}

// noRoom refuses to take a worker down beside those that are.
func noRoom(v *desired.View, node string, down []string) plan.Refusal {
	reason := fmt.Sprintf("%s must stay up: rollout.maxUnavailable is %d, and is used up by what is down: %s",
		node, v.MaxUnavailable(), plan.BaseNames(down))
	remedy := fmt.Sprintf("Bring %s back, run slipway repair %[1]s or slipway remove %[1]s, or raise rollout.maxUnavailable", down[0])
	return v.UnlessRecoverable(plan.Refuse(plan.CodeTooManyDown, node, reason, remedy), v.Named(down[0])...)
}

// awaitRoom waits for a worker that this run has brought up to date, and which may be about to be Ready.
// Nobody waits for the others.
func awaitRoom(v *desired.View, next plan.Step) ([]plan.Step, *plan.Refusal) {
	var awaited, lost []string
	for _, name := range v.DownWorkers() {
		if h := v.HostNamed(name); h != nil && h.Managed && !v.Policy.Unattended {
			awaited = append(awaited, name)
		} else {
			lost = append(lost, name)
		}
	}
	switch {
	case len(lost) >= v.MaxUnavailable():
		return nil, new(noRoom(v, next.Node, lost))
	case len(awaited) == 0:
		_, refusal := Judge(v, next, Terms{})
		return nil, refusal
	}
	reason := fmt.Sprintf("wait for %s, which counts against rollout.maxUnavailable; if it stays down: slipway repair %[1]s", awaited[0])
	wait := plan.WaitStep(plan.KindReadiness, reason, action.Ready{Nodes: awaited[:1]})
	wait.Paces = true
	return []plan.Step{wait}, nil
}
