package reboot

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/slipway-k8s/slipway/internal/component"
	"github.com/slipway-k8s/slipway/internal/lib/lists"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile/networking"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile/operations"
	"github.com/slipway-k8s/slipway/internal/model/state"
	"github.com/slipway-k8s/slipway/internal/plan"
	"github.com/slipway-k8s/slipway/internal/plan/desired"
	"github.com/slipway-k8s/slipway/internal/plan/gate"
	"github.com/slipway-k8s/slipway/internal/plan/snapshot"
)

// admit offers the gate the candidates for the next batch, once the last has ended. A batch is all reboots or all repairs.
func (t *Turn) admit() {
	var failed []string
	for _, e := range t.Next.Entries {
		if e.Kind == state.Reboot && e.Stage == state.GivenUp {
			failed = append(failed, e.Node)
		}
	}
	if len(failed) >= t.Goal.Cluster.Reboot.Budget() {
		t.Stopped = "reboot.failureBudget is used up by " + plan.BaseNames(failed)
	}
	if t.Next.PausedBy != "" || slices.ContainsFunc(t.Next.Entries, state.QueueEntry.UnderWay) {
		return
	}
	var batch gate.Batch
	var kind state.QueueKind
	for _, h := range t.candidates() {
		e := t.Next.Find(h.Name)
		step, proven := t.remedyAsDisruption(e, h), e.Kind == state.Repair || t.Next.Proven
		if kind != "" && e.Kind != kind || !batch.Fits(t.View, step) {
			continue
		}
		if why := t.unfit(e, h); why != "" {
			t.putBack(e, why)
		} else if refusal := batch.Add(t.View, step, e.AllowOutage, proven); refusal != nil {
			t.putBack(e, refusal.Err().Error())
		} else {
			kind = e.Kind
		}
	}
	begin := func(err error) {
		for _, node := range batch.Nodes {
			if e := t.Next.Find(node); err != nil {
				t.putBack(e, err.Error())
			} else {
				t.moveTo(e, state.Draining)
			}
		}
	}
	if ask, due := gate.UserGate(t.View, batch.Nodes, batch.Nodes); due && kind == state.Reboot {
		t.Steps, t.after = append(t.Steps, ask), append(t.after, begin)
	} else {
		begin(nil)
	}
}

// candidates are the hosts that may begin now, in order: repairs first, and etcd's leader after the other voters.
// Those whose drains have timed out come last, so that they starve no others.
func (t *Turn) candidates() []*snapshot.Host {
	var hosts []*snapshot.Host
	open := !t.Policy.Unattended || t.Goal.Cluster.InWindow(t.Now)
	for _, e := range inOrderOfWork(t.Next.Entries) {
		tooEarly := t.Now.Before(e.NotBefore)
		stopped := e.Kind == state.Reboot && t.Stopped != ""
		if e.Stage != state.Queued || !admits(t.View, t.round, e) || tooEarly || stopped {
			continue
		}
		switch h := t.HostNamed(e.Node); {
		case h == nil:
			t.putBack(t.Next.Find(e.Node), notInFile)
		case t.WasLookedAt(h) && (open || e.Kind == state.Repair && !t.Node(h).Ready && !missedTheAPI(t.View)):
			hosts = append(hosts, h)
		}
	}
	rank := func(h *snapshot.Host) int {
		switch {
		case t.Next.Find(h.Name).Kind == state.Repair:
			return 0
		case t.votes(h):
			return 1 + t.LeadsEtcd(h)
		}
		return 3
	}
	slices.SortStableFunc(hosts, func(a, b *snapshot.Host) int {
		return cmp.Or(t.Next.Find(a.Name).DrainTimedOut.Compare(t.Next.Find(b.Name).DrainTimedOut), cmp.Compare(rank(a), rank(b)))
	})
	return hosts
}

// missedTheAPI says that an API server is healthy and the API could not be read, so nothing is known of any Node.
func missedTheAPI(v *desired.View) bool {
	servesAPI := func(h *snapshot.Host) bool { return h.Serves(component.APIServer) }
	return v.Observed.API.Get() == nil && slices.ContainsFunc(v.Reachable, servesAPI)
}

// obstacle says why the next step of an entry that has begun cannot be taken now, or "".
func (t *Turn) obstacle(e *state.QueueEntry, h *snapshot.Host) string {
	if why := t.unfit(e, h); why != "" {
		return why
	}
	if _, refusal := t.judgeRemedy(e, h); refusal != nil {
		return refusal.Err().Error()
	}
	return ""
}

// unfit says why an entry cannot go on whatever the gate says, or "".
func (t *Turn) unfit(e *state.QueueEntry, h *snapshot.Host) string {
	switch {
	case h.InMaintenance():
		return "it is in maintenance"
	case h.Facts != nil && !t.IsCurrent(h):
		return "its host is not set up: slipway apply does that"
	case t.mistaken(h) != "":
		return t.mistaken(h)
	case e.Automatic && tooManyUnhealthy(t.View) != "":
		return tooManyUnhealthy(t.View)
	case e.Kind == state.Repair:
	case h.Facts == nil && len(t.Goal.Cluster.Reboot.Command) == 0:
		return "it cannot be reached: " + h.Cause.Error()
	case t.Observed.API.Get() == nil:
		return "the API cannot be read: " + t.Observed.API.Cause().Error()
	}
	return ""
}

// mistaken says that a node's entry in the file leads to another node's host, or is "". That host would go down
// undrained, and the gate would have judged the wrong node.
func (t *Turn) mistaken(h *snapshot.Host) string {
	if !t.Holds(h) || h.Facts.Identity.Node == h.Name {
		return ""
	}
	return fmt.Sprintf("the file's entry for %s leads to the host of node %s", h.Name, h.Facts.Identity.Node)
}

// remedyAsDisruption describes an entry's next step to the gate. All but a restart of the kubelet may take the host down.
func (t *Turn) remedyAsDisruption(e *state.QueueEntry, h *snapshot.Host) plan.Step {
	step := h.Step(plan.KindComponents, "")
	step.Impact, step.Disruption.Class = plan.Drain, plan.ClassWorker
	if t.votes(h) {
		step.Disruption.Class = plan.ClassControlPlane
	}
	if t.remedy(e).Action == operations.ActionRestartKubelet {
		step.Impact, step.Disruption.Spares = plan.Restart, true
	} else if t.votes(h) {
		step.Names = []string{component.Etcd, component.APIServer}
		step.Disruption.Stops = map[string]bool{component.Etcd: true, component.APIServer: true}
	}
	return step
}

// judgeRemedy passes an entry's next step through the gate, beside the others that have begun.
func (t *Turn) judgeRemedy(e *state.QueueEntry, h *snapshot.Host) (plan.Impact, *plan.Refusal) {
	terms := gate.Terms{Outage: e.AllowOutage}
	for _, other := range t.Next.Entries {
		if other.UnderWay() && other.Node != h.Name {
			terms.Beside = append(terms.Beside, other.Node)
		}
	}
	step, refusal := gate.Judge(t.View, t.remedyAsDisruption(e, h), terms)
	return step.Impact, refusal
}

// unhealthy are the nodes whose Nodes are not Ready, but for those that the operator has left so.
func unhealthy(v *desired.View) []*snapshot.Host {
	return lists.Without(v.Hosts, func(h *snapshot.Host) bool {
		node := v.Node(h)
		awaitsOwnNetwork := node.AwaitsNetwork() && v.Goal.Cluster.Network.CNI == networking.None
		return h.Removed || h.InMaintenance() || node.Ready || node.Since.IsZero() || awaitsOwnNetwork
	})
}

// tooManyUnhealthy says why the fault is not taken to be the nodes' own, or "".
func tooManyUnhealthy(v *desired.View) string {
	if cause := v.Observed.API.Cause(); cause != nil {
		return "the API cannot be read: " + cause.Error()
	}
	if sick, limit := unhealthy(v), v.Goal.Cluster.Repair.Cap(len(v.Members.Nodes)); len(sick) > limit {
		return fmt.Sprintf("%d Nodes are not Ready (%s), and repair.maxUnhealthy is %d",
			len(sick), plan.BaseNames(snapshot.NamesOf(sick)), limit)
	}
	return ""
}

func (t *Turn) queueRepairs() {
	after := t.Goal.Cluster.Repair.After.Duration
	// While Nodes are coming back from a fault, the last of them may be about to.
	returning := slices.ContainsFunc(t.Hosts, func(h *snapshot.Host) bool {
		return t.Node(h).Ready && t.Now.Sub(t.Node(h).Since) < operations.LeastRepairDelay
	})
	if after == 0 || returning || tooManyUnhealthy(t.View) != "" {
		return
	}
	for _, h := range unhealthy(t.View) {
		if node := t.Node(h); t.Next.Find(h.Name) == nil && t.Now.Sub(node.Since) >= after {
			t.Next.Entries = append(t.Next.Entries, state.QueueEntry{
				Node:        h.Name,
				Kind:        state.Repair,
				Round:       "automatic",
				Who:         "serve",
				Message:     state.Clip("not Ready: " + node.Problem),
				Automatic:   true,
				AllowOutage: t.Policy.Allow.Outage,
				Stage:       state.Queued,
				Since:       t.Now,
			})
		}
	}
}
