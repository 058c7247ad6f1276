package plan

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"

	"github.com/slipway-k8s/slipway/internal/component"
	"github.com/slipway-k8s/slipway/internal/release"
	"github.com/slipway-k8s/slipway/internal/state"
)

// apiPods are the static pods that lean on their host's etcd.
var apiPods = []string{component.APIServer, component.ControllerManager, component.Scheduler}

var allPods = release.StaticPods()

// retiring says that the host is of the control plane, and the file no longer
// wants it there.
func (h *Host) retiring() bool {
	return !h.isControlPlane() && h.facts.Identity != nil && h.facts.Identity.ControlPlane
}

// syncMembers makes etcd's members the control-plane nodes of the file. It never
// removes one because its line or its host is gone: that takes slipway remove.
func syncMembers(v *View) Verdict {
	if !v.bootstrapped || len(v.disrupted) > 0 {
		return Verdict{}
	}
	var steps []Step
	learners := 0
	for _, m := range v.Observed.Etcd.Get().Members {
		h := v.hostOf(m.Member)
		switch {
		case m.Learner:
			learners++
			// Someone else's learner that has started is theirs to promote.
			if h != nil || m.Name == "" {
				steps = append(steps, dropLearner(v, m, h))
			}
		case h == nil || !h.managed || h.retiring():
		case !h.facts.EtcdData && v.canLeanOn(h, component.Kubelet):
			steps = append(steps, dropBlank(v, m, h))
		case m.Address != h.IP() && v.has(h, component.Etcd):
			steps = append(steps, h.stepOn(component.Etcd, "tell etcd the member's new address", MoveMember{h.member()}))
		}
	}
	for _, h := range v.managed {
		switch {
		case h.retiring():
			steps = append(steps, retire(v, h))
		case h.isControlPlane() && v.Observed.Etcd.Get().Find(h.member()) == nil && learners == 0 && v.canLeanOn(h, component.Kubelet):
			steps = append(steps, join(v, h))
		}
	}
	return Verdict{steps: steps}
}

func membershipStep(node string, addr netip.Addr, r Disruption, reason string, actions ...Action) Step {
	return Step{Node: node, Host: addr, Names: []string{component.Etcd}, Reason: reason, Impact: Membership, Actions: actions, Disruption: r}
}

// dropLearner clears what a join that was cut short left behind. The host's own
// side is reset when it joins again.
func dropLearner(v *View, m state.EtcdMember, h *Host) Step {
	name := cmp.Or(m.Name, m.Address.String())
	if h != nil {
		name = h.Name
	}
	return membershipStep(name, m.Address, Disruption{class: ClassDropDead}, "remove the learner that a failed join left", RemoveMember{Member: m.Member, LearnerOnly: true})
}

// dropBlank removes the member of a host that has lost its data, so that the host
// can join anew.
func dropBlank(v *View, m state.EtcdMember, h *Host) Step {
	return membershipStep(h.Name, h.IP(), Disruption{class: ClassDropDead, leaves: true}, "remove its old member, whose data is gone",
		RemovePods{allPods}, RemoveMember{Member: m.Member, SilentTo: otherVoters(v, h)})
}

// otherVoters are the hosts of the voters beside h that can be reached.
func otherVoters(v *View, h *Host) []netip.Addr {
	var addrs []netip.Addr
	for _, m := range v.voters() {
		if other := v.hostOf(m); other != nil && other != h && other.facts != nil {
			addrs = append(addrs, other.IP())
		}
	}
	return addrs
}

// join is one step, from adding the learner to its promotion, so that a failure
// anywhere in it is undone as a whole.
func join(v *View, h *Host) Step {
	identity := *h.facts.Identity
	identity.Joined = append(slices.Clone(v.voters()), h.member())
	slices.SortFunc(identity.Joined, func(a, b state.Member) int { return cmp.Compare(a.Name, b.Name) })

	// etcd as it will be compared once the first actions have cleared the host.
	input := v.hostInput(h)
	input.Join.Members = identity.Joined
	cleared := state.Cluster{Hosts: map[netip.Addr]state.Fact[state.Host]{h.IP(): state.Observed(h.facts, nil)}}.Clone().Hosts[h.IP()].Get()
	RemovePods{allPods}.Predict(nil, cleared)
	r := v.render(input)
	etcd := r.compare(&r.components[slices.IndexFunc(r.components, func(c component.Component) bool { return c.Name == component.Etcd })], cleared)

	step := membershipStep(h.Name, h.IP(), Disruption{class: ClassJoin}, "join as a learner, and become a voter", slices.Concat(
		[]Action{RemovePods{allPods}, ResetEtcd{}, SetIdentity{identity}, AddLearner{h.member()}},
		etcd.actions(v.signer(h), v.contents),
		[]Action{Promote{h.member(), etcd.Goal, otherVoters(v, h)}})...)
	step.Undo = []Action{RemoveMember{Member: h.member(), LearnerOnly: true}, RemovePods{allPods}, ResetEtcd{}}
	return step
}

// leave takes a host out of the control plane. Its API server stops first, so
// that no request finds one whose etcd has left.
func leave(v *View, h *Host) Step {
	var actions []Action
	if v.holds(h) {
		actions = append(actions, RemovePods{apiPods})
		for _, name := range apiPods {
			if holder := v.leaseHeld(h, name); holder != "" {
				actions = append(actions, ReleaseLease{name, holder})
			}
		}
	}
	r := Disruption{class: ClassLeave, leaves: v.isVoter(h)}
	if m := v.Observed.Etcd.Get().Find(h.member()); m != nil {
		actions = append(append(actions, v.handOver(h)...), RemoveMember{Member: m.Member})
	}
	if v.holds(h) {
		actions = append(actions, RemovePods{[]string{component.Etcd}})
	}
	return membershipStep(h.Name, h.IP(), r, "leave the control plane", actions...)
}

func retire(v *View, h *Host) Step {
	identity := *h.facts.Identity
	identity.ControlPlane, identity.Joined = false, nil
	step := leave(v, h)
	step.Reason = fmt.Sprintf("leave the control plane, and become a %s", h.Role)
	step.Actions = append(step.Actions, ResetEtcd{}, Demote{identity})
	return step
}
