package plan

import (
	"fmt"

	"github.com/slipway-k8s/slipway/internal/spec"
	"github.com/slipway-k8s/slipway/internal/state"
)

// Destroy lists the hosts to clean. It is not a goal of the loop, since it is
// the one operation that keeps no quorum.
func Destroy(c *spec.Cluster, s state.Cluster) Decision {
	v := New(Goal{Cluster: c}).newView(state.Cluster{Hosts: s.Hosts}, Run{})
	d := Decision{Refusals: append(v.strangers(), listedTwice(v.reachable)...)}
	for _, h := range v.hosts {
		switch {
		case v.canRebuild(h) && !h.removed:
			// Without the other hosts nothing could rebuild it, and so nothing could clean it.
			d.Refusals = append(d.Refusals, Refusal{CodeRecordDamaged, h.Name,
				h.Name + " cannot be cleaned: " + lostLedger, "Run slipway apply first, which rebuilds it"})
			continue
		case h.facts == nil:
			d.Notes = append(d.Notes, Note{Code: v.absence(h), Node: h.Name, Message: fmt.Sprintf("%s is skipped: %v", h.Name, h.cause), LeftOut: !h.removed})
			continue
		case h.removed && !v.holds(h):
			continue
		}
		step := h.step("host", "remove Slipway's files; the host is in no cluster", Clean{})
		if id := h.facts.Identity; id != nil {
			step.Reason, step.Impact = "stop all pods, and remove Kubernetes and Slipway", Outage
			if id.ControlPlane {
				step.Reason = "stop all pods, and remove Kubernetes, Slipway, etcd's data and the keys"
			}
		}
		d.Steps = append(d.Steps, step)
	}
	if v.cluster != nil && len(d.Refusals) == 0 {
		for _, m := range v.recorded().Nodes {
			if v.hostOf(m.Member) == nil && !m.Removed {
				d.Notes = append(d.Notes, Note{
					Code:    CodeUnlisted,
					Node:    m.Name,
					Message: fmt.Sprintf("%s (%s) is in the cluster and not in the file: it is left running", m.Name, m.Address),
				})
			}
		}
	}
	return d
}
