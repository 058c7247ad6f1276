package membership

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"

	"github.com/slipway-k8s/slipway/internal/component"
	"github.com/slipway-k8s/slipway/internal/model/state"
	"github.com/slipway-k8s/slipway/internal/plan"
	"github.com/slipway-k8s/slipway/internal/plan/action"
	"github.com/slipway-k8s/slipway/internal/plan/desired"
	"github.com/slipway-k8s/slipway/internal/plan/snapshot"
)

// SyncMembers makes etcd's members the control-plane nodes of the file. It never
// removes one because its line or its host is gone: that takes slipway remove.
func SyncMembers(v *desired.View) plan.Verdict {
	if !v.Bootstrapped || len(v.Disrupted) > 0 {
		return plan.Verdict{}
	}
	var steps []plan.Step
	learners := 0
	for _, m := range v.Observed.Etcd.Get().Members {
		h := v.HostOf(m.Member)
		switch {
		case m.Learner:
			learners++
			// Someone else's learner that has started is theirs to promote.
			if h != nil || m.Name == "" {
				steps = append(steps, dropLearner(m, h))
			}
		case h == nil || !h.Managed || h.Retiring():
		case !h.Facts.EtcdData && v.CanLeanOn(h, component.Kubelet):
			steps = append(steps, dropBlank(v, m, h))
		case m.Address != h.IP() && v.Has(h, component.Etcd):
			steps = append(steps, h.StepOn(component.Etcd, "tell etcd the member's new address", action.MoveMember{Member: h.Member()}))
		}
	}
	for _, h := range v.Managed {
		switch {
		case h.Retiring():
			steps = append(steps, retire(v, h))
		case h.IsControlPlane() && v.Observed.Etcd.Get().Find(h.Member()) == nil && learners == 0 && v.CanLeanOn(h, component.Kubelet):
			steps = append(steps, join(v, h))
		}
	}
	return plan.Offer(steps...)
}

func membershipStep(node string, addr netip.Addr, disruption plan.Disruption, reason string, actions ...action.Action) plan.Step {
	return plan.Step{
		Node:       node,
		Host:       addr,
		Names:      []string{component.Etcd},
		Reason:     reason,
		Impact:     plan.Membership,
		Actions:    actions,
		Disruption: disruption,
	}
}

// dropLearner clears what a join that was cut short left behind. The host's own
// side is reset when it joins again.
func dropLearner(m state.EtcdMember, h *snapshot.Host) plan.Step {
	name := cmp.Or(m.Name, m.Address.String())
	if h != nil {
		name = h.Name
	}
	remove := action.RemoveMember{Member: m.Member, LearnerOnly: true}
	return membershipStep(name, m.Address, plan.Disruption{Class: plan.ClassDropDead}, "remove the learner that a failed join left", remove)
}

// dropBlank removes the member of a host that has lost its data, so that the host
// can join anew.
func dropBlank(v *desired.View, m state.EtcdMember, h *snapshot.Host) plan.Step {
	disruption := plan.Disruption{Class: plan.ClassDropDead, Leaves: true}
	return membershipStep(h.Name, h.IP(), disruption, "remove its old member, whose data is gone",
		action.RemovePods{Pods: snapshot.AllPods}, action.RemoveMember{Member: m.Member, SilentTo: otherVoters(v, h)})
}

// otherVoters are the hosts of the voters beside h that can be reached.
func otherVoters(v *desired.View, h *snapshot.Host) []netip.Addr {
	var addrs []netip.Addr
	for _, m := range v.Voters() {
		if other := v.HostOf(m); other != nil && other != h && other.Facts != nil {
			addrs = append(addrs, other.IP())
		}
	}
	return addrs
}

// join is one step, from adding the learner to its promotion, so that a failure
// anywhere in it is undone as a whole.
func join(v *desired.View, h *snapshot.Host) plan.Step {
	identity := *h.Facts.Identity
	identity.Joined = append(slices.Clone(v.Voters()), h.Member())
	slices.SortFunc(identity.Joined, func(a, b state.Member) int { return cmp.Compare(a.Name, b.Name) })

	// etcd is compared with the host as it will be once the first actions have cleared it.
	input := v.HostInput(h)
	input.Join.Members = identity.Joined
	cleared, stopPods := h.Facts.Clone(), action.RemovePods{Pods: snapshot.AllPods}
	stopPods.Predict(nil, cleared)
	rendered := v.Render(input)
	isEtcd := func(c component.Component) bool { return c.Name == component.Etcd }
	etcd := rendered.Compare(&rendered.Components[slices.IndexFunc(rendered.Components, isEtcd)], cleared)

	prepare := []action.Action{stopPods, action.ResetEtcd{}, action.SetIdentity{Identity: identity}, action.AddLearner{Member: h.Member()}}
	promote := action.Promote{Member: h.Member(), Goal: etcd.Goal, Peers: otherVoters(v, h)}
	actions := slices.Concat(prepare, etcd.Actions(v.Signer(h), v.Contents), []action.Action{promote})
	step := membershipStep(h.Name, h.IP(), plan.Disruption{Class: plan.ClassJoin}, "join as a learner, and become a voter", actions...)
	step.Undo = []action.Action{action.RemoveMember{Member: h.Member(), LearnerOnly: true}, stopPods, action.ResetEtcd{}}
	return step
}

// leave takes a host out of the control plane. Its API server stops first, so
// that no request finds one whose etcd has left.
func leave(v *desired.View, h *snapshot.Host) plan.Step {
	var actions []action.Action
	if v.Holds(h) {
		actions = append([]action.Action{action.RemovePods{Pods: snapshot.APIPods}}, v.ReleaseLeases(h)...)
	}
	disruption := plan.Disruption{Class: plan.ClassLeave, Leaves: v.IsVoter(h)}
	if m := v.Observed.Etcd.Get().Find(h.Member()); m != nil {
		actions = append(append(actions, v.HandOver(h)...), action.RemoveMember{Member: m.Member})
	}
	if v.Holds(h) {
		actions = append(actions, action.RemovePods{Pods: []string{component.Etcd}})
	}
	return membershipStep(h.Name, h.IP(), disruption, "leave the control plane", actions...)
}

func retire(v *desired.View, h *snapshot.Host) plan.Step {
	identity := *h.Facts.Identity
	identity.ControlPlane, identity.Joined = false, nil
	step := leave(v, h)
	step.Reason = fmt.Sprintf("leave the control plane, and become a %s", h.Role)
	step.Actions = append(step.Actions, action.ResetEtcd{}, action.Demote{Identity: identity})
	return step
}
