package plan

import (
	"fmt"
	"slices"

	"github.com/slipway-k8s/slipway/internal/component"
)

// clusterAnswers holds back the rules that read etcd or the API until both have
// been observed.
func clusterAnswers(v *view) verdict {
	if v.state.Etcd.Get() != nil && v.state.API.Get() != nil {
		return verdict{}
	}
	answer := verdict{hold: true}
	// With no API server up, some step on a host is at work on one.
	if slices.ContainsFunc(v.controlPlane, func(h *host) bool { return h.serves(component.APIServer) }) {
		answer.steps = []Step{{Component: "api", Reason: "wait for etcd and the API to answer", Impact: None, Until: Answering{v.founders()}}}
	}
	return answer
}

// bootstrapEnd records that etcd has served with all its founders. From then on
// no member is started without its data.
func bootstrapEnd(v *view) verdict {
	if !v.bootstrapped {
		if !v.allHave(v.controlPlane, component.Etcd) {
			return verdict{}
		}
		if members := v.state.Etcd.Get().Members; len(members) != len(v.founders()) || len(v.voters()) != len(members) {
			return verdict{refusals: []Refusal{{
				Reason: fmt.Sprintf("etcd has the members %v, and was set up with %v", members, v.founders()),
				Remedy: "Start afresh: slipway destroy " + v.cluster.Cluster,
			}}}
		}
	}
	var steps []Step
	for _, h := range v.controlPlane {
		if h.facts != nil && !h.facts.Identity.Bootstrapped {
			identity := *h.facts.Identity
			identity.Bootstrapped = true
			steps = append(steps, h.step("records", "record that etcd is bootstrapped", SetIdentity{identity}))
		}
	}
	return verdict{steps: steps}
}
