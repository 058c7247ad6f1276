package gate

import (
	"fmt"
	"slices"

	"github.com/slipway-k8s/slipway/internal/model/state"
	"github.com/slipway-k8s/slipway/internal/plan"
	"github.com/slipway-k8s/slipway/internal/plan/action"
	"github.com/slipway-k8s/slipway/internal/plan/desired"
)

// workerBatch takes one worker first, and after that as many of one zone as there is room for.
func workerBatch(v *desired.View, steps []plan.Step, room int) []plan.Step {
	size := 1
	tried := false
	for _, step := range v.Run.Done {
		tried = step.Disruption.Class == plan.ClassWorker || tried && !step.StoresUpgrade().Opens // each upgrade step has a first worker
	}
	if tried {
		size = room
	}
	n := 1
	for n < min(size, len(steps)) && batchZone(v, steps[n]) == batchZone(v, steps[0]) {
		n++
	}
	return steps[:n]
}

// NoRoom refuses to take a worker down beside those that are.
func NoRoom(v *desired.View, node string, down []string) plan.Refusal {
	return v.UnlessRecoverable(plan.Refuse(plan.CodeTooManyDown, node,
		fmt.Sprintf("%s must stay up: rollout.maxUnavailable is %d, and is used up by what is down: %s",
			node, v.MaxUnavailable(), plan.BaseNames(down)),
		fmt.Sprintf("Bring %s back, run slipway repair %[1]s or slipway remove %[1]s, or raise rollout.maxUnavailable", down[0])), v.Named(down[0])...)
}

// workersWithinLimit returns the next batch of workers, or else a wait or a refusal for those that are down.
func workersWithinLimit(v *desired.View, steps []plan.Step) (batch []plan.Step, wait *plan.Step, refusal *plan.Refusal) {
	down := v.DownWorkers()
	if v.RevivesCluster() {
		down = nil
	}
	if room := v.MaxUnavailable() - len(down); room > 0 {
		return workerBatch(v, steps, room), nil, nil
	}
	// To restart a worker that is down costs nothing, and may be its fix.
	if free := slices.DeleteFunc(slices.Clone(steps), func(s plan.Step) bool { return !slices.Contains(down, s.Node) }); len(free) > 0 {
		return workerBatch(v, free, v.MaxUnavailable()), nil, nil
	}
	// A renewal stops no pod, and without it the healthy workers would be lost as well.
	if i := slices.IndexFunc(steps, func(s plan.Step) bool { return s.Disruption.Renews }); i >= 0 {
		return steps[i : i+1], nil, nil
	}
	// Those that this run has brought up to date may be about to be Ready. Nobody waits for the others.
	lost := slices.DeleteFunc(slices.Clone(down), func(name string) bool {
		h := v.HostOf(state.Member{Name: name})
		return h != nil && h.Managed && !v.Policy.Unattended
	})
	if len(lost) >= v.MaxUnavailable() {
		return nil, nil, new(NoRoom(v, steps[0].Node, lost))
	}
	awaited := down[slices.IndexFunc(down, func(name string) bool { return !slices.Contains(lost, name) })]
	reason := fmt.Sprintf("wait for %s, which counts against rollout.maxUnavailable; if it stays down: slipway repair %[1]s", awaited)
	return nil, &plan.Step{Kind: plan.KindReadiness, Reason: reason, Impact: plan.None, Until: action.Ready{Nodes: []string{awaited}}, Paces: true}, nil
}
