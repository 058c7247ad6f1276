package membership

import (
	"cmp"
	"slices"

	"github.com/slipway-k8s/slipway/internal/component"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile"
	"github.com/slipway-k8s/slipway/internal/model/state"
	"github.com/slipway-k8s/slipway/internal/plan"
	"github.com/slipway-k8s/slipway/internal/plan/action"
	"github.com/slipway-k8s/slipway/internal/plan/desired"
	"github.com/slipway-k8s/slipway/internal/plan/gate"
	"github.com/slipway-k8s/slipway/internal/plan/snapshot"
)

// RemovalScope covers the nodes that leave. Of the rest it covers only what says where the API servers are.
func RemovalScope(nodes []clusterfile.Node) plan.Scope {
	return plan.Scope{
		SkipsEdits:    true,
		SkipsNewHosts: true,
		KeepsVersions: true,
		Leaving:       nodes,
		Components:    func(c *component.Component, _, starts bool) bool { return c.Name == component.Balancer && !starts },
		Objects:       func(ref state.ObjectRef, _ bool) bool { return ref.Name == "cluster-info" },
	}
}

// RemoveNodes takes the nodes that leave out of the cluster, one after the other.
func RemoveNodes(v *desired.View) plan.Verdict {
	inTurn := slices.SortedStableFunc(slices.Values(v.Leaving), func(a, b *snapshot.Host) int {
		return cmp.Compare(turnOf(v, a), turnOf(v, b))
	})
	for _, h := range inTurn {
		if verdict := removeNode(v, h); verdict.Hold || len(verdict.Steps)+len(verdict.Refusals) > 0 {
			return verdict
		}
	}
	return plan.Verdict{}
}

// turn orders the nodes of one removal. Voters that are down come first, since the gate lets no healthy
// one go while they count.
type turn int

const (
	deadMember turn = iota
	deadAPIServer
	alreadyDisrupted
	worker
	healthyVoter
)

func turnOf(v *desired.View, h *snapshot.Host) turn {
	switch votes := v.IsVoter(h); {
	case votes && !v.Steady(h, component.Etcd):
		return deadMember
	case votes && !v.Steady(h, component.APIServer):
		return deadAPIServer
	case h.Removed || v.UnderWay[h.Name].UnderWay():
		return alreadyDisrupted
	case !votes:
		return worker
	}
	return healthyVoter
}

// drainStep also cordons the other nodes that leave, so that no pod is evicted twice.
func drainStep(v *desired.View, h *snapshot.Host) plan.Step {
	drain := v.DrainNode(h)
	drain.UntilDead = true
	undo := []action.Action{action.Uncordon{Node: h.Name}}
	for _, other := range v.Leaving {
		if other != h && !other.Removed && v.Node(other).Ready && !v.UnderWay[other.Name].UnderWay() {
			drain.AlsoCordons, undo = append(drain.AlsoCordons, other.Name), append(undo, action.Uncordon{Node: other.Name})
		}
	}
	reason := "drain"
	if len(drain.AlsoCordons) > 0 {
		reason = "cordon " + plan.BaseNames(drain.AlsoCordons) + " too, and drain"
	}
	step := h.Step(plan.KindNode, reason+plan.PruneClause(drain.Prunes), drain)
	step.Undo = undo
	return step
}

// removeNode takes one node out of the cluster, a stage at a time. Each stage is
// told from what is observed, so it can be interrupted anywhere.
func removeNode(v *desired.View, h *snapshot.Host) plan.Verdict {
	api := v.Observed.API.Get()
	node, registered := api.Nodes[h.Name]
	stage := func(step plan.Step, impact plan.Impact) plan.Verdict {
		if step.Impact = impact; step.Disruption.Class == 0 {
			step.Disruption.Class = plan.ClassLeave
		}
		return plan.OfferFirst(step)
	}
	drainedNow := slices.ContainsFunc(v.Run.Done, func(s plan.Step) bool { return s.Node == h.Name && s.Impact == plan.Drain })
	// A host that was removed while dead may have come back and taken pods.
	recordedNow := slices.ContainsFunc(v.Run.Done, func(s plan.Step) bool { return s.Node == h.Name && s.Disruptive() })
	switch {
	case len(v.Disrupted) > 0:
		return plan.Verdict{Hold: true}
	// The pods of a Node that is not Ready cannot be stopped gracefully. They go with it.
	case (!h.Removed || v.Holds(h) && !recordedNow) && node.Ready && !node.Vacant() && !drainedNow:
		return stage(drainStep(v, h), plan.Drain)
	case !h.Removed:
		// A host whose removal is on record is no longer repaired, so a voter's is recorded only once it may leave.
		if _, refusal := gate.Judge(v, leave(v, h), gate.Terms{}); refusal != nil && len(v.Run.Running) > 0 {
			return plan.Verdict{Hold: true}
		} else if refusal != nil {
			return plan.Verdict{Refusals: []plan.Refusal{*refusal}}
		}
		next := withPresentVoters(v)
		setMembershipNode(v, &next, h, true)
		return storeMembership(v, next, "record the removal of "+h.Name)
	case v.Observed.Etcd.Get().Find(h.Member()) != nil:
		return stage(leave(v, h), plan.Membership)
	case v.Holds(h):
		return stage(h.Step(plan.KindHost, "stop all pods, and remove Kubernetes and Slipway", action.Clean{}), plan.Membership)
	case registered:
		deletion := action.DeleteNode{Node: h.Name}
		if !drainedNow {
			deletion.Prunes = v.Prunes[h.Name]
		}
		return stage(h.Step(plan.KindNode, "delete the Node"+plan.PruneClause(deletion.Prunes), deletion), plan.Membership)
	case slices.Contains(api.Endpoints, h.IP()) && v.HeirOf(h) == nil:
		wait := plan.WaitStep(plan.KindEndpoint, "wait until the kubernetes Service drops it", action.Unlisted{Address: h.IP()})
		wait.Node = h.Name
		return plan.Offer(wait)
	}
	return plan.Verdict{}
}
