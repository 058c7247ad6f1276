package membership

import (
	"github.com/slipway-k8s/slipway/internal/component"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile"
	"github.com/slipway-k8s/slipway/internal/plan"
	"github.com/slipway-k8s/slipway/internal/plan/action"
	"github.com/slipway-k8s/slipway/internal/plan/desired"
	"github.com/slipway-k8s/slipway/internal/plan/snapshot"
)

// Succession is a spare that takes the place of a pool's node.
type Succession struct {
	Pool, Old string
	Spare     clusterfile.Node
	// OldStays says that the old node has recovered, so that the succession ends once the spare has joined.
	OldStays bool
}

// Begin records the spare before either host is touched, so that whoever goes on takes the same one.
func (s Succession) Begin(v *desired.View) plan.Verdict {
	next := withPresentVoters(v)
	if i, found := findNode(&next, s.Spare.Name); !found {
		setMembershipNode(v, &next, &snapshot.Host{Node: &s.Spare, Facts: v.Observed.Hosts[s.Spare.IP()].Get()}, false)
		next.Nodes[i].Pool, next.Nodes[i].Replaces = s.Pool, s.Old
		if old, found := findNode(&next, s.Old); found {
			next.Nodes[old].Pool = s.Pool // No apply may have recorded that yet, and it keeps the removal from being forgotten.
		}
	}
	return storeMembership(v, next, "record that "+s.Spare.Name+" replaces "+s.Old)
}

// AwaitSpare waits for the spare's Node, also while some other host has work that is deferred.
func (s Succession) AwaitSpare(v *desired.View) plan.Verdict {
	h := v.HostNamed(s.Spare.Name)
	if !h.Managed || v.Unsettled(h) || v.Node(h).Ready {
		return plan.Verdict{}
	}
	return plan.OfferFirst(plan.WaitStep(plan.KindReadiness, "wait for the Node "+h.Name, action.Ready{Nodes: []string{h.Name}}))
}

// SpareWorks refuses to call the spare's join done while it does not do its job.
func (s Succession) SpareWorks(v *desired.View) []plan.Refusal {
	if doesItsJob(v, v.HostNamed(s.Spare.Name)) {
		return nil
	}
	return []plan.Refusal{plan.Refuse(plan.CodeReplacing, s.Spare.Name, "the spare "+s.Spare.Name+" is not healthy",
		"To give it up: slipway remove "+s.Spare.Name)}
}

func doesItsJob(v *desired.View, h *snapshot.Host) bool {
	if h == nil || !h.Managed || v.Observed.API.Get() == nil || v.Observed.Etcd.Get() == nil {
		return false
	}
	return v.Node(h).Ready && !v.Unsettled(h) && (!h.IsControlPlane() || v.IsVoter(h) && h.Serves(component.APIServer))
}

// Conclude records that a spare has joined or, if the old node is out of the way, that its replacement has ended.
// It works from the record, so the zero value serves a run that has finished what serve began.
func (s Succession) Conclude(v *desired.View) plan.Verdict {
	if v.Membership == nil {
		return plan.Verdict{}
	}
	next := withPresentVoters(v)
	for i, spare := range next.Nodes {
		if spare.Replaces == "" || !doesItsJob(v, v.HostOf(spare.Member)) {
			continue
		}
		at, known := findNode(&next, spare.Replaces)
		if s.OldStays || !known || next.Nodes[at].Removed && !v.HasTraces(next.Nodes[at].Member) {
			next.Nodes[i].Replaces, next.Nodes[i].Joined = "", false
			return storeMembership(v, next, "record that the replacement of "+spare.Replaces+" has ended")
		}
		next.Nodes[i].Joined = true
		return storeMembership(v, next, "record that "+spare.Name+" has joined")
	}
	return plan.Verdict{}
}
