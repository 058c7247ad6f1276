package plan

import (
	"fmt"
	"slices"
	"strings"

	"github.com/slipway-k8s/slipway/internal/component"
	"github.com/slipway-k8s/slipway/internal/state"
)

// gate is the one place that decides when a running process may be stopped.
// Every step passes through it.
//
// Restarts go one at a time in the whole cluster, so a bad setting breaks one
// host at most. Those that mend an unhealthy process go first. The others wait
// until nothing else is at work, so uploads and repairs come before them.
func gate(v *view, proposed []Step) ([]Step, []Refusal) {
	var admitted, mending, rolling []Step
	for _, step := range proposed {
		switch {
		case !step.Stops():
			admitted = append(admitted, step)
		case v.undisturbed(step):
			rolling = append(rolling, step)
		default:
			mending = append(mending, step)
		}
	}
	if slices.ContainsFunc(v.running, Step.Stops) {
		return admitted, nil
	}
	active := slices.Concat(v.running, admitted)
	// A wait on the same host does not count: this restart may be its cure.
	rolling = slices.DeleteFunc(rolling, func(step Step) bool {
		return slices.ContainsFunc(active, func(other Step) bool { return !other.Waits() || other.Host != step.Host })
	})
	slices.SortStableFunc(rolling, func(a, b Step) int { return v.leads(a) - v.leads(b) })
	for _, step := range slices.Concat(mending, rolling) {
		judged, refusal := v.judge(step)
		if refusal == nil {
			return append(admitted, judged), nil
		}
		if len(active) == 0 {
			return nil, []Refusal{*refusal}
		}
	}
	return admitted, nil
}

// undisturbed says that a step's process is healthy, and that no run was killed
// while restarting it. One that was counts as down, and would hold back the rest.
func (v *view) undisturbed(step Step) bool {
	p := v.state.Hosts[step.Host].Get().Processes[step.Component]
	return p.Healthy && !p.Outdated
}

// Stops says that the step ends a process on a host.
func (s Step) Stops() bool { return s.Impact != None && s.Host.IsValid() }

// leads is 1 for a step on the etcd leader's host, which goes last so that the
// leader changes once.
func (v *view) leads(step Step) int {
	if etcd := v.state.Etcd.Get(); etcd != nil &&
		slices.ContainsFunc(etcd.Members, func(m state.EtcdMember) bool { return m.Leader && m.Address == step.Host }) {
		return 1
	}
	return 0
}

// judge lets a restart go ahead if the rest of the control plane keeps serving,
// or if that is impossible and the operator has allowed the outage.
func (v *view) judge(step Step) (Step, *Refusal) {
	if step.Component != component.Etcd && step.Component != component.APIServer {
		return step, nil
	}
	voters, self := v.voters(), v.controlPlaneAt(step.Host)
	members, servers := 0, 0
	var down strings.Builder
	for _, m := range voters {
		switch h := v.controlPlaneAt(m.Address); {
		case h == self:
		case h == nil:
			fmt.Fprintf(&down, "\n  %s is an etcd member that the file does not list", m.Name)
		case h.facts == nil:
			fmt.Fprintf(&down, "\n  %s cannot be reached: %v", h.Name, h.cause)
		case !v.steady(h, component.Etcd):
			fmt.Fprintf(&down, "\n  etcd on %s is not serving", h.Name)
		case !v.steady(h, component.APIServer):
			fmt.Fprintf(&down, "\n  the API server on %s is not serving", h.Name)
			members++
		default:
			members++
			servers++
		}
	}
	var loss string
	switch {
	// If another member serves with too few of the rest, this one is part of
	// the quorum, whatever its own health check said.
	case step.Component == component.Etcd && members < majority(len(voters)) && (self.serves(component.Etcd) || members > 0):
		loss = fmt.Sprintf("it would leave %d of %d members serving", members, len(voters))
	case servers == 0 && self.serves(component.APIServer):
		loss = "it would leave no API server serving"
	default:
		return step, nil
	}
	refusal := &Refusal{Node: step.Node, Reason: fmt.Sprintf("cannot restart %s on %s: %s%s", step.Component, step.Node, loss, down.String())}
	switch {
	case down.Len() > 0:
		refusal.Remedy = "Bring the rest of the control plane back first"
	case !v.goal.AllowOutage:
		refusal.Remedy = "With fewer than three control-plane nodes this is an outage of the API. To accept it: --allow outage"
	default:
		step.Impact = Outage
		return step, nil
	}
	return step, refusal
}

// steady says that a process serves and is not about to stop. One whose files
// were replaced, by this run or by one that was killed, may go at any moment.
func (v *view) steady(h *host, process string) bool {
	return h.serves(process) && !h.facts.Processes[process].Outdated && !v.busy[Key{h.Name, process}]
}
