package membership

import (
	"fmt"
	"slices"

	"github.com/slipway-k8s/slipway/internal/component"
	"github.com/slipway-k8s/slipway/internal/lib/lists"
	"github.com/slipway-k8s/slipway/internal/plan"
	"github.com/slipway-k8s/slipway/internal/plan/action"
	"github.com/slipway-k8s/slipway/internal/plan/desired"
	"github.com/slipway-k8s/slipway/internal/plan/snapshot"
)

// ClusterAnswers holds back the rules that read etcd or the API until both have
// been observed.
func ClusterAnswers(v *desired.View) plan.Verdict {
	if v.Observed.Etcd.Get() != nil && v.Observed.API.Get() != nil {
		return plan.Verdict{}
	}
	verdict := plan.Verdict{Hold: true}
	// With no API server up, some step on a host is at work on one.
	if slices.ContainsFunc(v.Reachable, func(h *snapshot.Host) bool { return h.Serves(component.APIServer) }) {
		answering := action.Answering{Members: v.Voters()}
		verdict.Steps = []plan.Step{plan.WaitStep(plan.KindAPI, "wait for etcd and the API to answer", answering)}
	}
	return verdict
}

// ClusterAnswersOrGrows is ClusterAnswers, but lets members join while no API server serves. No step repairs the API
// server of a node on its way out, so its successor must join first.
func ClusterAnswersOrGrows(v *desired.View) plan.Verdict {
	verdict := ClusterAnswers(v)
	noServer := verdict.Hold && len(verdict.Steps) == 0
	if noServer && v.Observed.Etcd.Get() != nil && slices.ContainsFunc(v.Managed, (*snapshot.Host).Retiring) {
		verdict.Steps = slices.DeleteFunc(SyncMembers(v).Steps, func(s plan.Step) bool { return s.Disruption.Class == plan.ClassLeave })
	}
	return verdict
}

// BootstrapEnd records that etcd has served with all its initial members. From then on
// no member is started without its data.
func BootstrapEnd(v *desired.View) plan.Verdict {
	if !v.Bootstrapped {
		if !lists.All(v.InitialMemberHosts(), func(h *snapshot.Host) bool { return v.Has(h, component.Etcd) }) {
			return plan.Verdict{}
		}
		if members := v.Observed.Etcd.Get().Members; !slices.Equal(v.Voters(), v.InitialMembers()) {
			return plan.Verdict{Refusals: []plan.Refusal{{
				Code:   plan.CodeBootstrapUnfinished,
				Reason: fmt.Sprintf("etcd has the members %v, and was set up with %v", members, v.InitialMembers()),
				Remedy: "Start afresh: slipway destroy " + v.Identity.Cluster,
			}}}
		}
	}
	var steps []plan.Step
	for _, h := range v.RecordKeepers() {
		if !h.Facts.Identity.Bootstrapped && !h.Removed {
			identity := *h.Facts.Identity
			identity.Bootstrapped = true
			steps = append(steps, h.Step(plan.KindRecords, "record that etcd is bootstrapped", action.SetIdentity{Identity: identity}))
		}
	}
	// No later rule may change an identity while this one does.
	return plan.Verdict{Steps: steps, Hold: v.Bootstrapped && len(steps) > 0}
}
