package plan

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/slipway-k8s/slipway/internal/component"
	"github.com/slipway-k8s/slipway/internal/spec"
	"github.com/slipway-k8s/slipway/internal/state"
)

func (v *Snapshot) maxUnavailable() int {
	workers := 0
	for i := range v.members.Nodes {
		if v.members.Nodes[i].Role == spec.Worker {
			workers++
		}
	}
	return v.goal.Cluster.Rollout.BatchSize(workers)
}

// admit begins the next batch once the last has ended: one control-plane node, or workers of one zone.
func (t *Turn) admit() {
	var failed []string
	for _, e := range t.Next.Entries {
		if e.Kind == state.Reboot && e.Stage == state.GivenUp {
			failed = append(failed, e.Node)
		}
	}
	if len(failed) >= t.goal.Cluster.Reboot.Budget() {
		t.Stopped = "reboot.failureBudget is used up by " + baseNames(failed)
	}
	if t.Next.PausedBy != "" || slices.ContainsFunc(t.Next.Entries, state.QueueEntry.UnderWay) {
		return
	}
	var batch []*Host
	var kind state.QueueKind
	for _, h := range t.candidates() {
		e := t.Next.Find(h.Name)
		if len(batch) > 0 && (t.votes(batch[0]) || t.votes(h) || e.Kind != kind || h.Zone != batch[0].Zone) {
			continue
		}
		if why := t.obstacle(e, h, batch...); why != "" {
			t.putBack(e, why)
		} else if batch, kind = append(batch, h), e.Kind; len(batch) == t.maxUnavailable() || kind == state.Reboot && !t.Next.Proven {
			break
		}
	}
	begin := func(err error) {
		for _, h := range batch {
			if e := t.Next.Find(h.Name); err != nil {
				t.putBack(e, err.Error())
			} else {
				t.moveTo(e, state.Draining)
			}
		}
	}
	if ask, due := userGate(t.View, namesOf(batch), namesOf(batch)); due && kind == state.Reboot {
		t.Steps, t.after = append(t.Steps, ask), append(t.after, begin)
	} else {
		begin(nil)
	}
}

func (v *Snapshot) votes(h *Host) bool { return h.isControlPlane() || v.isVoter(h) }

// candidates are the hosts that may begin now, in order: repairs first, and etcd's leader after the other voters.
// Those whose drains have timed out come last, so that they starve no others.
func (t *Turn) candidates() []*Host {
	var hosts []*Host
	open := !t.policy.Unattended || t.goal.Cluster.InWindow(t.Now)
	for _, e := range inOrderOfWork(t.Next.Entries) {
		if e.Stage != state.Queued || !admits(t.View, t.round, e) || t.Now.Before(e.NotBefore) || e.Kind == state.Reboot && t.Stopped != "" {
			continue
		}
		switch h := t.hostOf(state.Member{Name: e.Node}); {
		case h == nil:
			t.putBack(t.Next.Find(e.Node), "the cluster file does not list it")
		case t.wasLookedAt(h) && (open || e.Kind == state.Repair && !t.node(h).Ready && !missedTheAPI(t.View)):
			hosts = append(hosts, h)
		}
	}
	rank := func(h *Host) int {
		switch {
		case t.Next.Find(h.Name).Kind == state.Repair:
			return 0
		case t.votes(h):
			return 1 + t.leadsEtcd(h)
		}
		return 3
	}
	slices.SortStableFunc(hosts, func(a, b *Host) int {
		return cmp.Or(t.Next.Find(a.Name).DrainTimedOut.Compare(t.Next.Find(b.Name).DrainTimedOut), cmp.Compare(rank(a), rank(b)))
	})
	return hosts
}

// missedTheAPI says that it serves and could not be read, so nothing is known of any Node.
func missedTheAPI(v *View) bool {
	return v.Observed.API.Get() == nil && slices.ContainsFunc(v.reachable, func(h *Host) bool { return h.serves(component.APIServer) })
}

func (v *Snapshot) wasLookedAt(h *Host) bool {
	_, looked := v.Observed.Hosts[h.IP()]
	return looked || h.InMaintenance()
}

// obstacle says why an entry's next step cannot be taken now, or "". starting are the hosts that begin with it.
func (t *Turn) obstacle(e *state.QueueEntry, h *Host, starting ...*Host) string {
	switch {
	case h.InMaintenance():
		return "it is in maintenance"
	case h.facts != nil && !t.isCurrent(h):
		return "its host is not set up: slipway apply does that"
	case e.Automatic && tooManyUnhealthy(t.View) != "":
		return tooManyUnhealthy(t.View)
	case e.Kind == state.Repair:
	case h.facts == nil && len(t.goal.Cluster.Reboot.Command) == 0:
		return "it cannot be reached: " + h.cause.Error()
	case t.Observed.API.Get() == nil:
		return "the API cannot be read: " + t.Observed.API.Cause().Error()
	}
	_, refusal := t.judgeRemedy(e, h)
	if refusal = cmp.Or(refusal, t.exceedsLimit(e, h, starting)); refusal != nil {
		return refusal.Reason + "\n  " + refusal.Remedy
	}
	return ""
}

// judgeRemedy passes an entry's next step through the gate. All but a restart of the kubelet may take the host down.
func (t *Turn) judgeRemedy(e *state.QueueEntry, h *Host) (Impact, *Refusal) {
	if t.repairStep(e).Action == spec.ActionRestartKubelet {
		return Restart, nil
	}
	step := h.step(KindComponents, "")
	step.Names = []string{component.Etcd, component.APIServer}
	step.Impact, step.Disruption = Drain, Disruption{class: ClassControlPlane, stops: map[string]bool{component.Etcd: true, component.APIServer: true}}
	step, refusal := judgeAllowing(t.View, step, e.AllowOutage)
	return step.Impact, refusal
}

// unhealthy are the nodes whose Nodes are not Ready, but for those that the operator has left so.
func unhealthy(v *View) []*Host {
	return slices.DeleteFunc(slices.Clone(v.hosts), func(h *Host) bool {
		node := v.node(h)
		return h.removed || h.InMaintenance() || node.Ready || node.Since.IsZero() || node.AwaitsNetwork() && v.goal.Cluster.Network.CNI == spec.None
	})
}

// tooManyUnhealthy says why the fault is not taken to be the nodes' own, or "".
func tooManyUnhealthy(v *View) string {
	if cause := v.Observed.API.Cause(); cause != nil {
		return "the API cannot be read: " + cause.Error()
	}
	if sick, limit := unhealthy(v), v.goal.Cluster.Repair.Cap(len(v.members.Nodes)); len(sick) > limit {
		return fmt.Sprintf("%d Nodes are not Ready (%s), and repair.maxUnhealthy is %d", len(sick), baseNames(namesOf(sick)), limit)
	}
	return ""
}

func (t *Turn) queueRepairs() {
	after := t.goal.Cluster.Repair.After.Duration
	// While Nodes are coming back from a fault, the last of them may be about to.
	returning := slices.ContainsFunc(t.hosts, func(h *Host) bool { return t.node(h).Ready && t.Now.Sub(t.node(h).Since) < spec.LeastRepairDelay })
	if after == 0 || returning || tooManyUnhealthy(t.View) != "" {
		return
	}
	for _, h := range unhealthy(t.View) {
		if node := t.node(h); t.Next.Find(h.Name) == nil && t.Now.Sub(node.Since) >= after {
			t.Next.Entries = append(t.Next.Entries, state.QueueEntry{
				Node: h.Name, Kind: state.Repair, Round: "automatic", Who: "serve", Message: state.Clip("not Ready: " + node.Problem), Automatic: true,
				AllowOutage: t.policy.Allow.Outage, Stage: state.Queued, Since: t.Now,
			})
		}
	}
}
