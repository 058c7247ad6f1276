package plan

import "github.com/slipway-k8s/slipway/internal/component"

// readiness ends a run only when the cluster can take workloads.
func readiness(v *view) verdict {
	until := v.ready()
	missing, _ := until.Lacks(v.state.API.Get())
	if missing == "" || !v.allHave(v.reachable, component.PodNetwork) || len(addons(v).steps)+len(nodeMarks(v).steps) > 0 {
		return verdict{}
	}
	return verdict{steps: []Step{{Component: "readiness", Reason: "wait for the nodes, kube-proxy and CoreDNS", Impact: None, Until: until}}}
}

func (v *view) ready() Ready {
	until := Ready{Nodes: names(v.reachable)}
	for _, addon := range v.wantedAddons() {
		if addon.Workload != nil {
			until.Workloads = append(until.Workloads, *addon.Workload)
		}
	}
	return until
}
