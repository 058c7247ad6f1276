package membership

import (
	"slices"

	"github.com/slipway-k8s/slipway/internal/component"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile"
	"github.com/slipway-k8s/slipway/internal/model/state"
	"github.com/slipway-k8s/slipway/internal/plan"
	"github.com/slipway-k8s/slipway/internal/plan/action"
	"github.com/slipway-k8s/slipway/internal/plan/desired"
)

// RemovalScope covers the node that leaves. Of the rest it covers only what says where the API servers are.
func RemovalScope(node clusterfile.Node) plan.Scope {
	return plan.Scope{
		SkipsEdits:    true,
		SkipsNewHosts: true,
		KeepsVersions: true,
		Leaving:       &node,
		Components:    func(c *component.Component, _, starts bool) bool { return c.Name == component.Balancer && !starts },
		Objects:       func(ref state.ObjectRef, _ bool) bool { return ref.Name == "cluster-info" },
	}
}

// RemoveNode takes one node out of the cluster, a stage at a time. Each stage is
// told from what is observed, so it can be interrupted anywhere.
func RemoveNode(v *desired.View) plan.Verdict {
	h, api := v.Leaving, v.Observed.API.Get()
	node, registered := api.Nodes[h.Name]
	stage := func(step plan.Step, impact plan.Impact) plan.Verdict {
		if step.Impact = impact; step.Disruption.Class == 0 {
			step.Disruption.Class = plan.ClassLeave
		}
		return plan.OfferFirst(step)
	}
	drainedNow := slices.ContainsFunc(v.Run.Done, func(s plan.Step) bool { return s.Impact == plan.Drain })
	// A host that was removed while dead may have come back and taken pods.
	recordedNow := slices.ContainsFunc(v.Run.Done, plan.Step.Disruptive)
	switch {
	case len(v.Disrupted) > 0:
		return plan.Verdict{Hold: true}
	// The pods of a Node that is not Ready cannot be stopped gracefully. They go with it.
	case (!h.Removed || v.Holds(h) && !recordedNow) && node.Ready && !node.Drained && !drainedNow:
		drain := v.DrainNode(h)
		drain.UntilDead = true
		step := h.Step(plan.KindNode, "drain"+plan.PruneClause(drain.Prunes), drain)
		step.Undo = []action.Action{action.Uncordon{Node: h.Name}}
		return stage(step, plan.Drain)
	case !h.Removed:
		next := withPresentVoters(v)
		setMembershipNode(&next, h, true)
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
