package gate

import (
	"cmp"
	"fmt"
	"maps"
	"net/netip"
	"slices"

	"github.com/slipway-k8s/slipway/internal/component"
	"github.com/slipway-k8s/slipway/internal/lib/lists"
	"github.com/slipway-k8s/slipway/internal/model/state"
	"github.com/slipway-k8s/slipway/internal/plan"
	"github.com/slipway-k8s/slipway/internal/plan/desired"
)

// Admit decides which of the proposed steps start now. Every step of an operation passes through it.
//
// Disruptive steps go in batches, and the next starts when the last has ended. A
// batch is one host, or several workers. Repairing an unhealthy process cannot
// wait. Anything else waits until nothing else is at work, so repairs come first,
// and a host that is left unhealthy stops the rollout. An upload to a worker holds
// back only that worker.
func Admit(v *desired.View, proposed []plan.Step) ([]plan.Step, []plan.Refusal) {
	var admitted, waiting []plan.Step
	for _, step := range proposed {
		if step.Disruptive() && step.Disruption.Class != plan.ClassObsolete {
			waiting = append(waiting, step)
		} else {
			admitted = append(admitted, step)
		}
	}
	admitted = addonsBehindUserGate(v, admitted)
	if len(v.Disrupted) > 0 || len(waiting) == 0 {
		return admitted, nil
	}
	active := slices.Concat(v.Run.Running, admitted)
	uploading, others := apartFromUploads(v, active)
	waiting = slices.DeleteFunc(waiting, func(step plan.Step) bool {
		return uploading[step.Host] || slices.ContainsFunc(others, func(other plan.Step) bool { return holdsBack(other, step) })
	})
	slices.SortStableFunc(waiting, func(a, b plan.Step) int {
		return cmp.Or(
			cmp.Compare(a.Disruption.Class, b.Disruption.Class),
			cmp.Compare(leaderRank(v, a), leaderRank(v, b)),
			cmp.Compare(batchZone(v, a), batchZone(v, b)),
		)
	})
	batch, refusal := nextBatch(v, waiting)
	switch {
	case len(batch) > 0 && batch[0].Disruptive():
		for i := range batch {
			batch[i].Batch = len(v.Run.Done) + 1
		}
		return append(admitted, behindUserGate(v, batch)...), nil
	case len(active) > 0: // what is at work may yet make room
		return admitted, nil
	case refusal != nil:
		return nil, []plan.Refusal{*refusal}
	default:
		return batch, nil
	}
}

// nextBatch returns the first of the steps that may begin, with those that go with it. Failing that, it returns
// a wait for workers that are down, or else why the first step cannot begin.
func nextBatch(v *desired.View, waiting []plan.Step) (_ []plan.Step, first *plan.Refusal) {
	for i, step := range waiting {
		refusal := outOfTurn(v, step)
		if step.Disruption.Class == plan.ClassWorker {
			if first = cmp.Or(first, refusal); first != nil {
				return nil, first // workers never go ahead of the control plane
			}
			return workerBatch(v, waiting[i:])
		}
		if refusal == nil {
			step, refusal = Judge(v, step, Terms{Outage: v.Policy.Allow.Outage || v.Policy.Revives})
		}
		switch {
		case refusal != nil:
			first = cmp.Or(first, refusal)
		case repairsEtcd(step) && etcdIsDown(v):
			// There is nothing to lose, and no member can recover alone.
			return lists.Filter(waiting, repairsEtcd), nil
		default:
			return []plan.Step{step}, nil
		}
	}
	return nil, first
}

func repairsEtcd(step plan.Step) bool { return step.Repairs() && step.Disruption.Stops[component.Etcd] }

// etcdIsDown says that every voter's host can be reached, and none serves.
func etcdIsDown(v *desired.View) bool {
	return lists.All(v.Voters(), func(m state.Member) bool {
		h := v.HostOf(m)
		return h != nil && h.Facts != nil && !h.Serves(component.Etcd)
	})
}

// apartFromUploads returns the workers that steps send artifacts to without starting anything, and the other steps.
func apartFromUploads(v *desired.View, steps []plan.Step) (uploading map[netip.Addr]bool, others []plan.Step) {
	uploading = map[netip.Addr]bool{}
	for _, step := range steps {
		if h := v.HostAt(step); step.Until == nil && len(step.Uploads()) > 0 && h != nil && !h.IsControlPlane() && !v.IsVoter(h) {
			uploading[step.Host] = true
		} else {
			others = append(others, step)
		}
	}
	return uploading, others
}

// holdsBack says whether a harmless step keeps a disruptive one waiting.
func holdsBack(harmless, disruptive plan.Step) bool {
	ofUsersProcess := slices.ContainsFunc(harmless.Names, component.IsOwn) && !harmless.OnAddon()
	switch {
	case ofUsersProcess && disruptive.Disruption.Class < plan.ClassControlPlane:
		return false // the user's process may be waiting for the control plane
	case harmless.Host == disruptive.Host && disruptive.Disruption.Class != plan.ClassLeave:
		return !harmless.Waits() // what it waits for may need just this fix
	case disruptive.Disruption.Class == plan.ClassRepair:
		return false
	case disruptive.Disruption.Class == plan.ClassDropDead, disruptive.Disruption.Class == plan.ClassJoin:
		return !harmless.Waits() // or else a restart on the waiting host would overtake it
	}
	return true
}

// leaderRank ranks a step by the leaders that it stops. Those go last, so that
// leadership moves once, and etcd's last of all, since moving it can drop a write.
func leaderRank(v *desired.View, step plan.Step) int {
	h, rank := v.HostAt(step), 0
	if h == nil {
		return 0
	}
	if v.Node(h).CordonedBySlipway {
		return -1 // what was begun comes first, so that one node is cordoned at a time
	}
	if v.LeadsEtcd(h) == 1 {
		if rank++; step.Disruption.Stops[component.Etcd] || step.Disruption.Leaves {
			rank += 8
		}
	}
	for _, name := range component.LeaseHolders() {
		if (step.Disruption.Stops[name] || step.Disruption.Stops[component.APIServer]) && v.LeaseHeld(h, name) != "" {
			rank += 2
		}
	}
	return rank
}

func batchZone(v *desired.View, step plan.Step) string {
	if h := v.HostAt(step); h != nil && step.Disruption.Class == plan.ClassWorker {
		return h.Zone
	}
	return ""
}

// outOfTurn refuses a step for what has begun elsewhere, however much room the cluster has.
func outOfTurn(v *desired.View, step plan.Step) *plan.Refusal {
	return cmp.Or(behindQueue(v, step), behindLostHost(v, step))
}

// behindQueue keeps the loop from disrupting a healthy host beside the queue. A renewal stops no pod, and cannot wait
// for a reboot that nobody finishes.
func behindQueue(v *desired.View, step plan.Step) *plan.Refusal {
	if step.Disruption.Class < plan.ClassJoin || v.Policy.Revives || step.Disruption.Renews {
		return nil
	}
	for _, node := range slices.Sorted(maps.Keys(v.UnderWay)) {
		if h := v.HostNamed(node); h == nil || !h.Leaves {
			remedy := "Wait for it, or see it through: slipway queue resume. To give it up: slipway queue cancel " + node
			return new(plan.Refuse(plan.CodeRebooting, node, fmt.Sprintf("the %s of %s is under way", v.UnderWay[node].Kind, node), remedy))
		}
	}
	return nil
}

// behindLostHost refuses to give another host the edit whose rollout stopped at one that cannot be reached now.
func behindLostHost(v *desired.View, step plan.Step) *plan.Refusal {
	if !step.Rolls() || v.Scope.SkipsEdits {
		return nil
	}
	for _, edited := range step.Components() {
		for _, fault := range v.FaultsAfter(edited) {
			if h := v.HostNamed(fault.Node); h != nil && h.Wanted && h.Facts == nil {
				remedy := "Correct the edit if it is the cause. " +
					fmt.Sprintf("Otherwise bring %s back, put it in maintenance, or run slipway remove %[1]s", h.Name)
				reason := fmt.Sprintf("the edit of %s goes no further: its rollout stopped at %s, which cannot be reached now",
					edited, h.Name)
				return new(v.UnlessRecoverable(plan.Refuse(plan.CodeHalted, step.Node, reason, remedy), h))
			}
		}
	}
	return nil
}
