package plan

import (
	"slices"

	"github.com/slipway-k8s/slipway/internal/component"
	"github.com/slipway-k8s/slipway/internal/spec"
	"github.com/slipway-k8s/slipway/internal/state"
)

// removalScope has the node, and of the others only what tells them where the API is.
func removalScope(node spec.Node) Scope {
	return Scope{
		SkipsEdits: true,
		Leaving:    &node,
		Components: func(c *component.Component, _, starts bool) bool { return c.Name == component.Balancer && !starts },
		Objects:    func(ref state.ObjectRef, _ bool) bool { return ref.Name == "cluster-info" },
	}
}

// removeNode takes one node out of the cluster, a stage at a time. Each stage is
// told from what is observed, so it can be interrupted anywhere.
func removeNode(v *View) Verdict {
	h, api := v.Leaving, v.Observed.API.Get()
	node, registered := api.Nodes[h.Name]
	stage := func(step Step, impact Impact) Verdict {
		if step.Impact = impact; step.Disruption.class == 0 {
			step.Disruption.class = ClassLeave
		}
		return Verdict{steps: []Step{step}, hold: true}
	}
	drainedNow := slices.ContainsFunc(v.run.Done, func(s Step) bool { return s.Impact == Drain })
	// A host that was removed while dead may have come back and taken pods.
	recordedNow := slices.ContainsFunc(v.run.Done, Step.Disruptive)
	switch {
	case len(v.disrupted) > 0:
		return Verdict{hold: true}
	// The pods of a Node that is not Ready cannot be stopped in order. They go with it.
	case (!h.removed || v.holds(h) && !recordedNow) && node.Ready && !node.Drained && !drainedNow:
		drain := v.drainNode(h)
		drain.UntilDead = true
		step := h.step(KindNode, "drain"+pruneClause(drain.Prunes), drain)
		step.Undo = []Action{Uncordon{h.Name}}
		return stage(step, Drain)
	case !h.removed:
		next := nextRoster(v)
		setRosterNode(&next, h, true)
		return storeRoster(v, next, "record the removal of "+h.Name)
	case v.Observed.Etcd.Get().Find(h.member()) != nil:
		return stage(leave(v, h), Membership)
	case v.holds(h):
		return stage(h.step(KindHost, "stop all pods, and remove Kubernetes and Slipway", Clean{}), Membership)
	case registered:
		deletion := DeleteNode{Node: h.Name}
		if !drainedNow {
			deletion.Prunes = v.prunes[h.Name]
		}
		return stage(h.step(KindNode, "delete the Node"+pruneClause(deletion.Prunes), deletion), Membership)
	case slices.Contains(api.Endpoints, h.IP()) && v.heirOf(h) == nil:
		return Verdict{steps: []Step{{Node: h.Name, Kind: KindEndpoint, Reason: "wait until the kubernetes Service drops it", Impact: None, Until: Unlisted{h.IP()}}}}
	}
	return Verdict{}
}

// keptKeys is for a removed host that cannot be cleaned. Its role may not be known, since the file need not list it.
// Slipway does not rotate by itself, because a new CA locks out every kubeconfig.
const keptKeys = "Its keys stay valid. Unless its disk is wiped or safe, run slipway rotate ca and slipway rotate service-account-key,\n" +
	"  and for a control-plane host slipway rotate encryption-key"
