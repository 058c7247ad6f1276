package gate

import (
	"slices"
	"strings"
	"time"

	"github.com/slipway-k8s/slipway/internal/lib/lists"
	"github.com/slipway-k8s/slipway/internal/model/state"
	"github.com/slipway-k8s/slipway/internal/plan"
	"github.com/slipway-k8s/slipway/internal/plan/action"
	"github.com/slipway-k8s/slipway/internal/plan/desired"
	"github.com/slipway-k8s/slipway/internal/plan/snapshot"
)

// behindUserGate returns the batch if rollout.gate has passed since the last one,
// and otherwise the step that runs it.
func behindUserGate(v *desired.View, batch []plan.Step) []plan.Step {
	// A host that is drained has passed it, and a gate may well object to the cordon.
	if batch[0].Disruption.Class < plan.ClassControlPlane || len(batch) == 1 && drainedForRestart(v, v.HostAt(batch[0])) {
		return batch
	}
	nodes := lists.Map(batch, func(step plan.Step) string { return step.Node })
	if ask, due := UserGate(v, nodes, nodes); due {
		return []plan.Step{ask}
	}
	return batch
}

func drainedForRestart(v *desired.View, h *snapshot.Host) bool {
	return h != nil && v.Node(h).CordonedBySlipway && v.Node(h).Drained
}

// addonsBehindUserGate does the same for the steps that replace kube-proxy's or
// CoreDNS's pods. One whose pods are not all ready may be a repair, and passes.
func addonsBehindUserGate(v *desired.View, steps []plan.Step) []plan.Step {
	var others []plan.Step
	var addons, nodes []string
	for _, step := range steps {
		if serving := step.ReplacesPods(); serving != nil && !hasUnreadyPod(v, *serving) {
			addons, nodes = append(addons, step.Names...), serving.Nodes
		} else {
			others = append(others, step)
		}
	}
	switch ask, due := UserGate(v, addons, nodes); {
	case len(addons) == 0 || !due:
		return steps
	case v.Busy[ask.Key()]:
		return others
	default:
		return append(others, ask)
	}
}

func hasUnreadyPod(v *desired.View, r action.Ready) bool {
	return slices.ContainsFunc(v.Observed.API.Get().Pods, func(p state.Pod) bool {
		return p.App == r.Workloads[0].App && !p.Ready && slices.Contains(r.Nodes, p.Node)
	})
}

// unattendedGateTimeout keeps a gate that hangs from holding the cluster's lock, and every repair, for good.
const unattendedGateTimeout = 10 * time.Minute

// UserGate returns the step that runs rollout.gate before the named things, and
// whether that has yet to happen.
func UserGate(v *desired.View, next, nodes []string) (ask plan.Step, due bool) {
	command := v.Goal.Cluster.Rollout.Gate
	if len(command) == 0 || !v.Bootstrapped || v.Policy.SkipsUserGate {
		return ask, false
	}
	run := action.RunGate{Command: command, Nodes: nodes, Before: next}
	if v.Policy.Unattended {
		run.Timeout = unattendedGateTimeout
	}
	ask = plan.ClusterStep(plan.KindUserGate, "run rollout.gate before "+strings.Join(next, ", "), run)
	ask.Paces = true
	for _, step := range slices.Backward(v.Run.Done) {
		if step.Kind == plan.KindUserGate && slices.Equal(step.Actions[0].(action.RunGate).Before, next) {
			return ask, false
		}
		if step.Disruptive() {
			break
		}
	}
	return ask, true
}
