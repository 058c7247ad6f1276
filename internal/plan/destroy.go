package plan

import (
	"fmt"

	"github.com/slipway-k8s/slipway/internal/spec"
	"github.com/slipway-k8s/slipway/internal/state"
)

// DestroyRequest is a destroy command, settled against the hosts. It is settled once, since the records
// that say which hosts are the cluster's go with the first of them.
type DestroyRequest struct {
	marks, cleanings []Step
	refusals         []Refusal
	notes            []Note
}

// SettleDestroy finds the hosts to clean.
func SettleDestroy(c *spec.Cluster, s state.Cluster) *DestroyRequest {
	v := viewOf(Goal{Cluster: c}, state.Cluster{Hosts: s.Hosts})
	r := &DestroyRequest{refusals: append(strangers(v), listedTwice(v.reachable)...)}
	for _, h := range v.hosts {
		switch {
		case v.canRebuild(h) && !h.removed:
			// Without the other hosts nothing could rebuild it, and so nothing could clean it.
			r.refusals = append(r.refusals, Refusal{CodeRecordDamaged, h.Name,
				h.Name + " cannot be cleaned: " + lostLedger, "Run slipway apply first, which rebuilds it"})
		case h.facts == nil:
			r.notes = append(r.notes, Note{Code: v.absence(h), Node: h.Name, Message: fmt.Sprintf("%s is skipped: %v", h.Name, h.cause), LeftOut: !h.removed})
		case !h.removed || v.holds(h):
			r.add(h)
		}
	}
	if v.Identity == nil || len(r.refusals) > 0 {
		return r
	}
	for _, m := range v.recordedRoster().Nodes {
		if v.hostOf(m.Member) == nil && !m.Removed {
			r.notes = append(r.notes, Note{
				Code:    CodeUnlisted,
				Node:    m.Name,
				Message: fmt.Sprintf("%s (%s) is in the cluster and not in the file: it is left running", m.Name, m.Address),
			})
		}
	}
	return r
}

func (r *DestroyRequest) add(h *Host) {
	cleaning := h.step(KindHost, "remove Slipway's files; the host is in no cluster", Clean{})
	if id := h.facts.Identity; id != nil {
		cleaning.Reason, cleaning.Impact, cleaning.Disruption = "stop all pods, and remove Kubernetes and Slipway", Outage, Disruption{class: ClassObsolete}
		if id.ControlPlane {
			cleaning.Reason = "stop all pods, and remove Kubernetes, Slipway, etcd's data and the keys"
		}
		marked := *id
		marked.Destroying = true
		r.marks = append(r.marks, h.step(KindRecords, "record that the destroy has begun", SetIdentity{marked}))
	}
	r.cleanings = append(r.cleanings, cleaning)
}

// Fit refuses hosts that are another cluster's, or that could not be cleaned.
func (r *DestroyRequest) Fit(*View) []Refusal { return r.refusals }

// Notes name the hosts that are left as they are.
func (r *DestroyRequest) Notes(*View) []Note { return r.notes }

// Mark comes before any host is cleaned, so that what an interrupted destroy leaves is never taken for a cluster to repair.
func (r *DestroyRequest) Mark(v *View) Verdict { return remaining(v, r.marks) }

// Clean takes Slipway and Kubernetes off all hosts at once.
func (r *DestroyRequest) Clean(v *View) Verdict { return remaining(v, r.cleanings) }

// remaining offers the steps that are not done. A host that has been lost since the request was settled ends the run.
func remaining(v *View, steps []Step) (answer Verdict) {
	done := map[Key]bool{}
	for _, step := range v.run.Done {
		done[step.Key()] = true
	}
	for _, step := range steps {
		switch cause := v.Observed.Hosts[step.Host].Cause(); {
		case done[step.Key()]:
		case cause == nil:
			answer.steps = append(answer.steps, step)
		case len(v.run.Running) == 0:
			answer.refusals = append(answer.refusals,
				Refusal{CodeUnreachable, step.Node, step.Node + " cannot be cleaned: " + cause.Error(), "Bring it back, and run this again"})
		}
		answer.hold = answer.hold || !done[step.Key()]
	}
	return answer
}
