// Package defrag shrinks etcd's databases, one member at a time and the leader last. It needs nothing of the API.
package defrag

import (
	"fmt"
	"slices"
	"strings"

	"github.com/slipway-k8s/slipway/internal/component"
	"github.com/slipway-k8s/slipway/internal/lib/lists"
	"github.com/slipway-k8s/slipway/internal/model/state"
	"github.com/slipway-k8s/slipway/internal/plan"
	"github.com/slipway-k8s/slipway/internal/plan/action"
	"github.com/slipway-k8s/slipway/internal/plan/check"
	"github.com/slipway-k8s/slipway/internal/plan/desired"
	"github.com/slipway-k8s/slipway/internal/plan/snapshot"
)

// ReadableEtcd refuses to work on an etcd that cannot be read.
func ReadableEtcd(v *desired.View) []plan.Refusal {
	cause := v.Observed.Etcd.Cause()
	if cause == nil {
		return nil
	}
	return []plan.Refusal{{
		Code:   plan.CodeEtcdUnavailable,
		Reason: "etcd cannot be read: " + cause.Error() + v.ListUnreachable(v.ControlPlane),
		Remedy: "slipway status shows what is wrong",
	}}
}

func measuredVoters(v *desired.View) []state.EtcdMember {
	return lists.Without(v.Observed.Etcd.Get().Members, func(m state.EtcdMember) bool { return m.Learner })
}

// CompactHistory comes first, and only if space is short. It makes every watcher that is behind list again,
// and API servers compact by themselves while they can write.
func CompactHistory(v *desired.View) plan.Verdict {
	isCrowded := func(m state.EtcdMember) bool { return check.Crowds(m.InUse, m.Quota) }
	if len(v.Run.Done) > 0 || !v.OutOfSpace() && !slices.ContainsFunc(measuredVoters(v), isCrowded) {
		return plan.Verdict{}
	}
	return plan.OfferFirst(plan.ClusterStep(plan.KindEtcdHistory, "compact: drop all old revisions", action.Compact{}))
}

// DefragmentMembers has a step for each member that this run has not defragmented yet. It goes by the run, because no
// observation shows that a member is done.
func DefragmentMembers(v *desired.View) plan.Verdict {
	var verdict plan.Verdict
	for _, m := range measuredVoters(v) {
		h := v.HostOf(m.Member)
		if staysInMaintenance(v, m) || !canDefragment(v, m) || defragmented(v, m) {
			continue
		}
		if refusals := check.RoomToDefragment(h, m.InUse); refusals != nil {
			return plan.Verdict{Refusals: refusals}
		}
		reason := fmt.Sprintf("defragment %d MiB, of which %d are in use", m.Size>>20, m.InUse>>20)
		step := h.StepOn(component.Etcd, reason, action.Defragment{})
		step.Impact, step.Disruption = plan.Restart, plan.Disruption{Class: plan.ClassPause, Stops: map[string]bool{component.Etcd: true}}
		step.Until = action.Healthy{Process: component.Etcd, Goal: state.Goal{Fingerprint: h.Facts.Processes[component.Etcd].Fingerprint}}
		verdict.Steps = append(verdict.Steps, step)
	}
	verdict.Hold = len(verdict.Steps)+len(v.Run.Running) > 0
	return verdict
}

func defragmented(v *desired.View, m state.EtcdMember) bool {
	return v.Run.Has(plan.Key{Node: m.Name, Component: component.Etcd})
}

// staysInMaintenance says that a member is left out. Under a NOSPACE alarm none is, since one full member keeps all from writing.
func staysInMaintenance(v *desired.View, m state.EtcdMember) bool {
	h := v.HostOf(m.Member)
	return h != nil && h.InMaintenance() && !v.OutOfSpace() && !defragmented(v, m)
}

// canDefragment says that a member is seen to serve, and was measured unless this run is done with it.
func canDefragment(v *desired.View, m state.EtcdMember) bool {
	h := v.HostOf(m.Member)
	return h != nil && v.Steady(h, component.Etcd) && (m.Size > 0 || defragmented(v, m))
}

// ClearAlarm lets etcd take writes again.
func ClearAlarm(v *desired.View) plan.Verdict {
	clearAlarm := action.ClearNoSpace{StillFull: stillFull(v.Observed.Etcd.Get())}
	step := plan.ClusterStep(plan.KindEtcdAlarm, "clear the NOSPACE alarm", clearAlarm)
	if !v.OutOfSpace() || v.Run.Has(step.Key()) {
		return plan.Verdict{}
	}
	return plan.Offer(step)
}

// SpaceNotes name the members that are skipped, and those that are still short of space.
func SpaceNotes(v *desired.View) (notes []plan.Note) {
	for _, m := range measuredVoters(v) {
		if staysInMaintenance(v, m) {
			notes = append(notes, plan.Note{
				Code:     plan.CodeMaintenance,
				Node:     m.Name,
				Deferred: true,
				Message:  m.Name + " is in maintenance, and is not defragmented",
			})
		} else if !canDefragment(v, m) {
			notes = append(notes, plan.Note{
				Code:    plan.CodeUnhealthy,
				Node:    m.Name,
				Skipped: true,
				Message: fmt.Sprintf("etcd on %s is not seen to serve, and is not defragmented", m.Name),
			})
		}
	}
	return slices.Concat(notes, check.AlarmNotes(v), check.Crowded(v.Observed.Etcd.Get()))
}

// stillFull is the error for measured members that would raise their alarm again
// at the next write, or nil.
func stillFull(etcd *state.Etcd) error {
	var full strings.Builder
	for _, m := range etcd.Members {
		if m.Quota > 0 && m.Size >= m.Quota {
			fmt.Fprintf(&full, "\n  %s has %.1f MiB, and a quota of %.1f MiB", m.Name, float64(m.Size)/(1<<20), float64(m.Quota)/(1<<20))
		}
	}
	if full.Len() == 0 {
		return nil
	}
	const remedy = check.RaiseQuota + ". Then run slipway etcd defrag again"
	return fmt.Errorf("the data still exceeds etcd's quota, so the alarm stays%s\n  %s", full.String(), remedy)
}

// Due says that the hosts should defragment now. Unless space is short, they wait for a maintenance window and a cluster at
// rest, and leave alone a control plane in which it would interrupt the API.
func Due(v *desired.View) bool {
	if v.Observed.Etcd.Get() == nil {
		return false
	}
	isUrgent := func(m state.EtcdMember) bool { return nearsQuota(m) && !staysInMaintenance(v, m) }
	if v.OutOfSpace() || slices.ContainsFunc(measuredVoters(v), isUrgent) {
		return true
	}
	atRest := len(v.UnderWay) == 0 && !slices.ContainsFunc(v.ControlPlane, (*snapshot.Host).InMaintenance)
	goesUnnoticed := atRest && v.Goal.Cluster.IsHighlyAvailable() && v.Goal.Cluster.InWindow(v.Clock())
	return goesUnnoticed && slices.ContainsFunc(measuredVoters(v), isMostlyFree)
}

// nearsQuota says that a database is near its quota, and would shrink by a tenth of that.
func nearsQuota(m state.EtcdMember) bool {
	return check.Crowds(m.Size, m.Quota) && m.Size-m.InUse > m.Quota/10
}

// isMostlyFree says that a database has reached an eighth of its quota, and that more than half of it is free.
func isMostlyFree(m state.EtcdMember) bool { return m.Size > m.Quota/8 && m.InUse < m.Size/2 }
