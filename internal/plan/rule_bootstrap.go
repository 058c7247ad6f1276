package plan

import (
	"fmt"
	"slices"

	"github.com/slipway-k8s/slipway/internal/component"
)

// clusterAnswers holds back the rules that read etcd or the API until both have
// been observed.
func clusterAnswers(v *View) Verdict {
	if v.Observed.Etcd.Get() != nil && v.Observed.API.Get() != nil {
		return Verdict{}
	}
	answer := Verdict{hold: true}
	// With no API server up, some step on a host is at work on one.
	if slices.ContainsFunc(v.reachable, func(h *Host) bool { return h.serves(component.APIServer) }) {
		answer.steps = []Step{{Kind: KindAPI, Reason: "wait for etcd and the API to answer", Impact: None, Until: Answering{v.voters()}}}
	} else if v.Observed.Etcd.Get() != nil && !v.scope.SkipsEdits && slices.ContainsFunc(v.managed, (*Host).retiring) {
		// No step mends that of a node on its way out, so its successor must join first.
		answer.steps = slices.DeleteFunc(syncMembers(v).steps, func(s Step) bool { return s.Disruption.class == ClassLeave })
	}
	return answer
}

// bootstrapEnd records that etcd has served with all its founders. From then on
// no member is started without its data.
func bootstrapEnd(v *View) Verdict {
	if !v.bootstrapped {
		if !v.allHave(v.founderHosts(), component.Etcd) {
			return Verdict{}
		}
		if members := v.Observed.Etcd.Get().Members; !slices.Equal(v.voters(), v.founders()) {
			return Verdict{refusals: []Refusal{{
				Code:   CodeBootstrapUnfinished,
				Reason: fmt.Sprintf("etcd has the members %v, and was set up with %v", members, v.founders()),
				Remedy: "Start afresh: slipway destroy " + v.Identity.Cluster,
			}}}
		}
	}
	var steps []Step
	for _, h := range v.recordKeepers() {
		if !h.facts.Identity.Bootstrapped && !h.removed {
			identity := *h.facts.Identity
			identity.Bootstrapped = true
			steps = append(steps, h.step(KindRecords, "record that etcd is bootstrapped", SetIdentity{identity}))
		}
	}
	// No later rule may change an identity while this one does.
	return Verdict{steps: steps, hold: v.bootstrapped && len(steps) > 0}
}
