package plan

import (
	"cmp"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/slipway-k8s/slipway/internal/component"
	"github.com/slipway-k8s/slipway/internal/state"
)

// Disruption is what a step does to the cluster's ability to serve.
type Disruption struct {
	class Class
	// stops has the processes that are down for a while.
	stops map[string]bool
	// leaves says that the host's voter goes for good.
	leaves bool
	// renews says that it only replaces certificates that are due.
	renews bool
}

// verb says what is done to the processes, for a message.
func (d Disruption) verb() string {
	if d.class == ClassPause {
		return "defragment"
	}
	return "restart"
}

// Class orders disruptive steps. The cluster grows before it rolls and shrinks
// after, so that it is at its largest while hosts restart.
type Class int

const (
	// ClassObsolete stops what a restore, a destroy or the end of its CA has made obsolete. It is part of no quorum.
	ClassObsolete Class = iota + 1
	// ClassRepair restarts only what is unhealthy.
	ClassRepair
	// ClassPause keeps a healthy etcd member from serving while it is defragmented. Its process goes on.
	ClassPause
	// ClassDropDead removes an etcd member that cannot serve.
	ClassDropDead
	// ClassJoin adds an etcd member.
	ClassJoin
	// ClassControlPlane restarts something healthy on a control-plane host.
	ClassControlPlane
	// ClassLeave takes a host out of the control plane, or out of the cluster.
	ClassLeave
	// ClassWorker restarts something healthy on a worker.
	ClassWorker
)

// admit is the one place that decides when something may be stopped. Every step
// passes through it.
//
// Disruptive steps go in batches, and the next starts when the last has ended. A
// batch is one host, or several workers. Mending an unhealthy process cannot
// wait. Anything else waits until nothing else is at work, so repairs come first,
// and a host that is left unhealthy stops the rollout. An upload to a worker holds
// back only that worker.
func admit(v *View, proposed []Step) ([]Step, []Refusal) {
	var admitted, waiting []Step
	for _, step := range proposed {
		if step.Disruptive() && step.Disruption.class != ClassObsolete {
			waiting = append(waiting, step)
		} else {
			admitted = append(admitted, step)
		}
	}
	admitted = addonsBehindUserGate(v, admitted)
	if len(v.disrupted) > 0 || len(waiting) == 0 {
		return admitted, nil
	}
	active := slices.Concat(v.run.Running, admitted)
	stocking, others := apartFromUploads(v, active)
	waiting = slices.DeleteFunc(waiting, func(step Step) bool {
		return stocking[step.Host] || slices.ContainsFunc(others, func(other Step) bool { return holdsBack(other, step) })
	})
	slices.SortStableFunc(waiting, func(a, b Step) int {
		return cmp.Or(cmp.Compare(a.Disruption.class, b.Disruption.class), cmp.Compare(leaderRank(v, a), leaderRank(v, b)), cmp.Compare(batchZone(v, a), batchZone(v, b)))
	})
	var refusals []Refusal
	for i, step := range waiting {
		if len(refusals) > 0 && step.Disruption.class == ClassWorker {
			break // workers never go ahead of the control plane
		}
		judged, refusal := judge(v, step)
		if refusal != nil {
			refusals = append(refusals, *refusal)
			continue
		}
		batch := []Step{judged}
		switch {
		case step.Disruption.class == ClassWorker:
			var wait *Step
			batch, wait, refusal = workersWithinLimit(v, waiting[i:])
			switch {
			case len(batch) > 0:
			case len(active) > 0:
				return admitted, nil
			case wait != nil:
				return []Step{*wait}, nil
			default:
				return nil, []Refusal{*refusal}
			}
		case step.Disruption.class == ClassRepair && step.Disruption.stops[component.Etcd] && etcdIsDown(v):
			// There is nothing to lose, and no member can recover alone.
			batch = slices.DeleteFunc(waiting, func(s Step) bool { return s.Disruption.class != ClassRepair || !s.Disruption.stops[component.Etcd] })
		}
		for i := range batch {
			batch[i].Batch = len(v.run.Done) + 1
		}
		return append(admitted, behindUserGate(v, batch)...), nil
	}
	if len(active) > 0 || len(refusals) == 0 {
		return admitted, nil
	}
	return nil, refusals[:1]
}

// etcdIsDown says that every voter can be seen, and none serves.
func etcdIsDown(v *View) bool {
	return !slices.ContainsFunc(v.voters(), func(m state.Member) bool {
		h := v.hostOf(m)
		return h == nil || h.facts == nil || h.serves(component.Etcd)
	})
}

// apartFromUploads returns the workers that steps send artifacts to without starting anything, and the other steps.
func apartFromUploads(v *View, steps []Step) (stocking map[netip.Addr]bool, others []Step) {
	stocking = map[netip.Addr]bool{}
	for _, step := range steps {
		if h := v.hostAt(step); step.Until == nil && len(step.Uploads()) > 0 && h != nil && !h.isControlPlane() && !v.isVoter(h) {
			stocking[step.Host] = true
		} else {
			others = append(others, step)
		}
	}
	return stocking, others
}

// holdsBack says whether a harmless step keeps a disruptive one waiting.
func holdsBack(harmless, disruptive Step) bool {
	switch {
	case slices.ContainsFunc(harmless.Names, component.IsOwn) && !harmless.OnAddon() && disruptive.Disruption.class < ClassControlPlane:
		return false // the user's process may be waiting for the control plane
	case harmless.Host == disruptive.Host && disruptive.Disruption.class != ClassLeave:
		return !harmless.Waits() // what it waits for may need just this cure
	case disruptive.Disruption.class == ClassRepair:
		return false
	case disruptive.Disruption.class == ClassDropDead, disruptive.Disruption.class == ClassJoin:
		return !harmless.Waits() // or else a restart on the waiting host would overtake it
	}
	return true
}

// leaderRank ranks a step by the leaders that it stops. Those go last, so that
// leadership moves once, and etcd's last of all, since moving it can drop a write.
func leaderRank(v *View, step Step) int {
	h, rank := v.hostAt(step), 0
	if h == nil {
		return 0
	}
	if v.node(h).CordonedBySlipway {
		return -1 // what was begun comes first, so that one node is cordoned at a time
	}
	if m := v.Observed.Etcd.Get().Find(h.member()); m != nil && m.Leader {
		if rank++; step.Disruption.stops[component.Etcd] || step.Disruption.leaves {
			rank += 8
		}
	}
	for _, name := range []string{component.ControllerManager, component.Scheduler} {
		if (step.Disruption.stops[name] || step.Disruption.stops[component.APIServer]) && v.leaseHeld(h, name) != "" {
			rank += 2
		}
	}
	return rank
}

func (v *Snapshot) hostAt(step Step) *Host {
	for _, h := range v.named(step.Node) {
		if h.IP() == step.Host {
			return h
		}
	}
	return nil
}

func batchZone(v *View, step Step) string {
	if h := v.hostAt(step); h != nil && step.Disruption.class == ClassWorker {
		return h.Zone
	}
	return ""
}

// workerBatch takes one worker first, and after that as many of one zone as there is room for.
func workerBatch(v *View, steps []Step, room int) []Step {
	size := 1
	tried := false
	for _, step := range v.run.Done {
		tried = step.Disruption.class == ClassWorker || tried && !step.storesCourse().Opens // each hop has a first worker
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

// behindUserGate returns the batch if rollout.gate has passed since the last one,
// and otherwise the step that runs it.
func behindUserGate(v *View, batch []Step) []Step {
	// A host that is drained has passed it, and a gate may well object to the cordon.
	if batch[0].Disruption.class < ClassControlPlane || len(batch) == 1 && drainedForSwap(v, v.hostAt(batch[0])) {
		return batch
	}
	nodes := make([]string, len(batch))
	for i, step := range batch {
		nodes[i] = step.Node
	}
	if ask, due := userGate(v, nodes, nodes); due {
		return []Step{ask}
	}
	return batch
}

func drainedForSwap(v *View, h *Host) bool {
	return h != nil && v.node(h).CordonedBySlipway && v.node(h).Drained
}

// addonsBehindUserGate does the same for the steps that replace kube-proxy's or
// CoreDNS's pods. One whose pods are not all ready may be a repair, and passes.
func addonsBehindUserGate(v *View, steps []Step) []Step {
	var others []Step
	var addons, nodes []string
	for _, step := range steps {
		if serving := step.replacesPods(); serving != nil && !hasUnreadyPod(v, *serving) {
			addons, nodes = append(addons, step.Names...), serving.Nodes
		} else {
			others = append(others, step)
		}
	}
	switch ask, due := userGate(v, addons, nodes); {
	case len(addons) == 0 || !due:
		return steps
	case v.busy[ask.Key()]:
		return others
	default:
		return append(others, ask)
	}
}

// replacesPods returns what must serve after an add-on's restart, or nil for any other step.
func (s Step) replacesPods() *Ready {
	for _, action := range s.Actions {
		if apply, ok := action.(ApplyObjects); ok {
			return apply.Serving
		}
	}
	return nil
}

func hasUnreadyPod(v *View, r Ready) bool {
	return slices.ContainsFunc(v.Observed.API.Get().Pods, func(p state.Pod) bool {
		return p.App == r.Workloads[0].App && !p.Ready && slices.Contains(r.Nodes, p.Node)
	})
}

// unattendedGateTimeout keeps a gate that hangs from holding the cluster's lock, and every repair, for good.
const unattendedGateTimeout = 10 * time.Minute

// userGate returns the step that runs rollout.gate before the named things, and
// whether that has yet to happen.
func userGate(v *View, next, nodes []string) (ask Step, due bool) {
	command := v.goal.Cluster.Rollout.Gate
	if len(command) == 0 || !v.bootstrapped || v.policy.SkipsUserGate {
		return ask, false
	}
	run := RunGate{Command: command, Nodes: nodes, Before: next}
	if v.policy.Unattended {
		run.Timeout = unattendedGateTimeout
	}
	ask = Step{Kind: KindUserGate, Reason: "run rollout.gate before " + strings.Join(next, ", "), Impact: None, Actions: []Action{run}, Paces: true}
	for _, step := range slices.Backward(v.run.Done) {
		if step.Kind == KindUserGate && slices.Equal(step.Actions[0].(RunGate).Before, next) {
			return ask, false
		}
		if step.Disruptive() {
			break
		}
	}
	return ask, true
}
