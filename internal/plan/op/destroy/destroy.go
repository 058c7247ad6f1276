// Package destroy takes a cluster off its hosts. It is the one operation that keeps no quorum.
package destroy

import (
	"fmt"
	"slices"

	"github.com/slipway-k8s/slipway/internal/model/clusterfile"
	"github.com/slipway-k8s/slipway/internal/model/state"
	"github.com/slipway-k8s/slipway/internal/plan"
	"github.com/slipway-k8s/slipway/internal/plan/action"
	"github.com/slipway-k8s/slipway/internal/plan/check"
	"github.com/slipway-k8s/slipway/internal/plan/desired"
	"github.com/slipway-k8s/slipway/internal/plan/snapshot"
)

// Request is a destroy command, settled against the hosts. It is settled once, since the records
// that say which hosts are the cluster's go with the first of them.
type Request struct {
	markings, cleanings []plan.Step
	refusals            []plan.Refusal
	notes               []plan.Note
}

// Settle finds the hosts to clean.
func Settle(c *clusterfile.Cluster, s state.Cluster) *Request {
	v := desired.ViewOf(plan.Goal{Cluster: c}, state.Cluster{Hosts: s.Hosts})
	r := &Request{refusals: append(check.Strangers(v), check.ListedTwice(v.Reachable)...)}
	for _, h := range v.Hosts {
		switch {
		case v.CanRebuild(h) && !h.Removed:
			// Without the other hosts nothing could rebuild it, and so nothing could clean it.
			r.refusals = append(r.refusals, plan.Refuse(plan.CodeRecordDamaged, h.Name,
				h.Name+" cannot be cleaned: "+snapshot.LostInventory, "Run slipway apply first, which rebuilds it"))
		case h.Facts == nil:
			message := fmt.Sprintf("%s is skipped: %v", h.Name, h.Cause)
			r.notes = append(r.notes, plan.Note{Code: v.Absence(h), Node: h.Name, Message: message, Skipped: !h.Removed})
		case !h.Removed || v.Holds(h):
			r.add(h)
		}
	}
	if v.Identity == nil || len(r.refusals) > 0 {
		return r
	}
	const remedy = "To clean it, add it to the file and run destroy again"
	for _, m := range v.RecordedMembership().Nodes {
		// A host that the file lists under another name is cleaned all the same.
		isItsHost := func(h *snapshot.Host) bool { return v.Holds(h) && h.Facts.Identity.Node == m.Name }
		if v.HostOf(m.Member) == nil && !m.Removed && !slices.ContainsFunc(v.Reachable, isItsHost) {
			r.notes = append(r.notes, plan.Note{
				Code: plan.CodeUnlisted,
				Node: m.Name,
				Message: fmt.Sprintf("%s (%s) is in the cluster and not in the file: it is left running", m.Name, m.Address) +
					"\n  " + remedy,
				Remedy:  remedy,
				Skipped: true,
			})
		}
	}
	return r
}

func (r *Request) add(h *snapshot.Host) {
	cleaning := h.Step(plan.KindHost, "remove Slipway's files; the host is in no cluster", action.Clean{})
	if id := h.Facts.Identity; id != nil {
		cleaning.Reason = "stop all pods, and remove Kubernetes and Slipway"
		cleaning.Impact, cleaning.Disruption = plan.Outage, plan.Disruption{Class: plan.ClassObsolete}
		if id.ControlPlane {
			cleaning.Reason = "stop all pods, and remove Kubernetes, Slipway, etcd's data and the keys"
		}
		marked := *id
		marked.Destroying = true
		r.markings = append(r.markings, h.Step(plan.KindRecords, "record that the destroy has begun", action.SetIdentity{Identity: marked}))
	}
	r.cleanings = append(r.cleanings, cleaning)
}

// Fit refuses hosts that are another cluster's, or that could not be cleaned.
func (r *Request) Fit(*desired.View) []plan.Refusal { return r.refusals }

// Notes name the hosts that are left as they are.
func (r *Request) Notes(*desired.View) []plan.Note { return r.notes }

// Mark comes before any host is cleaned, so that what an interrupted destroy leaves is never taken for a cluster to repair.
func (r *Request) Mark(v *desired.View) plan.Verdict { return remaining(v, r.markings) }

// Clean takes Slipway and Kubernetes off all hosts at once.
func (r *Request) Clean(v *desired.View) plan.Verdict { return remaining(v, r.cleanings) }

// remaining offers the steps that are not done. A host that has been lost since the request was settled ends the run.
func remaining(v *desired.View, steps []plan.Step) (verdict plan.Verdict) {
	done := map[plan.Key]bool{}
	for _, step := range v.Run.Done {
		done[step.Key()] = true
	}
	for _, step := range steps {
		switch cause := v.Observed.Hosts[step.Host].Cause(); {
		case done[step.Key()]:
		case cause == nil:
			verdict.Steps = append(verdict.Steps, step)
		case len(v.Run.Running) == 0:
			reason := step.Node + " cannot be cleaned: " + cause.Error()
			verdict.Refusals = append(verdict.Refusals,
				plan.Refuse(plan.CodeUnreachable, step.Node, reason, "Bring it back, and run this again"))
		}
		verdict.Hold = verdict.Hold || !done[step.Key()]
	}
	return verdict
}
