package gate

import (
	"fmt"
	"slices"
	"strings"

	"github.com/slipway-k8s/slipway/internal/component"
	"github.com/slipway-k8s/slipway/internal/lib/lists"
	"github.com/slipway-k8s/slipway/internal/model/state"
	"github.com/slipway-k8s/slipway/internal/plan"
	"github.com/slipway-k8s/slipway/internal/plan/desired"
	"github.com/slipway-k8s/slipway/internal/plan/snapshot"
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

// judgeQuorum lets a step go ahead if the rest of the control plane keeps serving, or if it cannot and an outage is allowed.
func judgeQuorum(v *desired.View, step plan.Step, outage bool) (plan.Step, *plan.Refusal) {
	self := v.HostAt(step)
	if self == nil || !v.IsVoter(self) && step.Disruption.Class != plan.ClassJoin {
		return step, nil
	}
	voters, rest := len(v.Voters()), v.ServingWithout(self)
	reason := func(what, loss string) string {
		return strings.Join(append([]string{"cannot " + what + ": " + loss}, rest.Down...), "\n  ")
	}
	refuse := func(what, loss string) (plan.Step, *plan.Refusal) {
		return step, new(bringBack(v, step.Node, reason(what, loss)))
	}
	serving := func(of int) string { return fmt.Sprintf("it would leave %d of %d members serving", rest.Members, of) }

	// An API server serves only while its own etcd does.
	stopsServer := step.Disruption.Stops[component.APIServer] || step.Disruption.Stops[component.Etcd]
	// A pause is not refused for the sake of other API servers, since those may need the space that it frees.
	pauses := step.Disruption.Class == plan.ClassPause
	serversDown := stopsServer && !pauses && len(rest.Down) > 0
	// Pods outlive their runtime, and cannot be seen without it.
	unseen := self.Facts != nil && !self.Serves(component.Containerd) && voters == 1
	var loss string
	var avoidable bool
	switch {
	case step.Disruption.Class == plan.ClassJoin:
		// etcd itself admits no member while another is down.
		if rest.Members < voters {
			return refuse("add "+step.Node+" to etcd", "not all its members are serving")
		}
		return step, nil
	case step.Disruption.Leaves && voters == 1:
		why := reason("take "+step.Node+" out of the control plane", "it is etcd's only member")
		return step, new(plan.Refuse(plan.CodeQuorumAtRisk, step.Node, why,
			"Add another control-plane node first. To give the cluster up: slipway destroy "+v.Goal.Cluster.Name))
	case step.Disruption.Leaves && rest.Members < plan.Majority(voters-1):
		return refuse("take "+step.Node+" out of etcd", serving(voters-1))
	case step.Disruption.Leaves && rest.Servers == 0 && self.Serves(component.APIServer):
		return refuse("take "+step.Node+" out of the control plane", "it would leave no API server serving")
	// If another member serves with too few of the rest, this one is part of the
	// quorum, whatever its own health check said.
	case step.Disruption.Stops[component.Etcd] && rest.Members < plan.Majority(voters) && (self.Serves(component.Etcd) || rest.Members > 0):
		loss, avoidable = serving(voters), serversDown || rest.Members < voters-1
	case stopsServer && unseen:
		loss = "it is the only member, and may be serving although its runtime is down"
	case stopsServer && rest.Servers == 0 && self.Serves(component.APIServer):
		loss, avoidable = "it would leave no API server serving", serversDown
	default:
		return step, nil
	}
	verb := "restart"
	if pauses {
		verb = "defragment"
	}
	what := fmt.Sprintf("%s %s on %s", verb, strings.Join(step.Components(), " and "), step.Node)
	switch {
	case avoidable:
		return refuse(what, loss)
	case !outage:
		remedy := "With fewer than three control-plane nodes this is an outage of the API. To accept it: --allow outage"
		if voters >= 3 {
			remedy = "Repair the other API servers first, or accept an outage of the API: --allow outage"
		}
		return step, new(plan.Refuse(plan.CodeNeedsOutage, step.Node, reason(what, loss), remedy))
	}
	step.Impact = plan.Outage
	return step, nil
}

// bringBack refuses a step for which too little of the control plane serves.
func bringBack(v *desired.View, node, reason string) plan.Refusal {
	r := plan.Refuse(plan.CodeQuorumAtRisk, node, reason,
		"Bring the rest of the control plane back first. slipway status shows what is wrong")
	mayBeLost := func(m state.Member) bool { h := v.HostOf(m); return h == nil || !snapshot.IsObserved(h) }
	if slices.ContainsFunc(v.Voters(), mayBeLost) {
		r.Remedy = "Bring the rest of the control plane back first, or take out what is lost: slipway remove NODE"
	}
	return v.UnlessRecoverable(r, lists.Without(v.ControlPlane, func(h *snapshot.Host) bool { return h.Name == node })...)
}
