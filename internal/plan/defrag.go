package plan

import (
	"fmt"
	"slices"
	"strings"

	"github.com/slipway-k8s/slipway/internal/component"
	"github.com/slipway-k8s/slipway/internal/layout"
	"github.com/slipway-k8s/slipway/internal/state"
)

// Compact drops all of etcd's history, and ends when every member has freed its pages.
type Compact struct{}

func (Compact) Predict(*state.Cluster, *state.Host) {}

// Defragment rewrites the database of the member on the step's host.
type Defragment struct{}

// Predict forgets the member's size, which only a new measurement can tell.
func (Defragment) Predict(c *state.Cluster, h *state.Host) {
	if m := c.Etcd.Get().Find(state.Member{Name: h.Identity.Node}); m != nil {
		m.Space = state.Space{}
	}
}

// ClearNoSpace takes the alarm back.
type ClearNoSpace struct {
	// StillFull, unless nil, is what it fails with, since some member would raise the alarm again at the next write.
	StillFull error
}

func (ClearNoSpace) Predict(c *state.Cluster, _ *state.Host) {
	etcd := c.Etcd.Get()
	etcd.Alarms = slices.DeleteFunc(slices.Clone(etcd.Alarms), func(a state.Alarm) bool { return a.Kind == state.NoSpace })
}

// readableEtcd refuses to work on an etcd that cannot be read.
func readableEtcd(v *View) []Refusal {
	cause := v.Observed.Etcd.Cause()
	if cause == nil {
		return nil
	}
	return []Refusal{{
		Code:   CodeEtcdUnavailable,
		Reason: "etcd cannot be read: " + cause.Error() + v.listUnreachable(v.controlPlane),
		Remedy: "slipway status shows what is wrong",
	}}
}

func measuredVoters(v *View) []state.EtcdMember {
	return slices.DeleteFunc(slices.Clone(v.Observed.Etcd.Get().Members), func(m state.EtcdMember) bool { return m.Learner })
}

// compactHistory comes first, and only if space is short. It makes every watcher that is behind list again,
// and API servers compact by themselves while they can write.
func compactHistory(v *View) Verdict {
	isCrowded := func(m state.EtcdMember) bool { return crowds(m.InUse, m.Quota) }
	if len(v.run.Done) > 0 || !v.outOfSpace() && !slices.ContainsFunc(measuredVoters(v), isCrowded) {
		return Verdict{}
	}
	step := Step{Kind: KindEtcdHistory, Reason: "compact: drop all old revisions", Impact: None, Actions: []Action{Compact{}}}
	return Verdict{steps: []Step{step}, hold: true}
}

// defragmentMembers has a step for each member that this run has not come to. No observation says that a member needs it no more.
func defragmentMembers(v *View) Verdict {
	var answer Verdict
	for _, m := range measuredVoters(v) {
		h := v.hostOf(m.Member)
		if !canDefragment(v, m) || v.run.Has(Key{m.Name, component.Etcd}) {
			continue
		}
		if lack := h.lacksRoom(layout.EtcdData, m.InUse); lack != "" {
			return Verdict{refusals: []Refusal{{CodeDiskFull, h.Name, "cannot defragment etcd on " + h.Name + ": " + lack, "Free some space there"}}}
		}
		step := h.stepOn(component.Etcd, fmt.Sprintf("defragment %d MiB, of which %d are in use", m.Size>>20, m.InUse>>20), Defragment{})
		step.Impact, step.Disruption = Restart, Disruption{class: ClassPause, stops: map[string]bool{component.Etcd: true}}
		step.Until = Healthy{component.Etcd, state.Goal{Fingerprint: h.facts.Processes[component.Etcd].Fingerprint}}
		answer.steps = append(answer.steps, step)
	}
	answer.hold = len(answer.steps)+len(v.run.Running) > 0
	return answer
}

// canDefragment says that a member is seen to serve, and was measured unless this run is done with it.
func canDefragment(v *View, m state.EtcdMember) bool {
	h := v.hostOf(m.Member)
	return h != nil && v.steady(h, component.Etcd) && (m.Size > 0 || v.run.Has(Key{m.Name, component.Etcd}))
}

// clearAlarm lets etcd take writes again.
func clearAlarm(v *View) Verdict {
	step := Step{Kind: KindEtcdAlarm, Reason: "clear the NOSPACE alarm", Impact: None, Actions: []Action{ClearNoSpace{stillFull(v.Observed.Etcd.Get())}}}
	if !v.outOfSpace() || v.run.Has(step.Key()) {
		return Verdict{}
	}
	return Verdict{steps: []Step{step}}
}

// spaceNotes name the members that are skipped, and those that are still short of space.
func spaceNotes(v *View) (notes []Note) {
	for _, m := range measuredVoters(v) {
		if !canDefragment(v, m) {
			notes = append(notes, Note{
				Code:    CodeUnhealthy,
				Node:    m.Name,
				LeftOut: true,
				Message: fmt.Sprintf("etcd on %s is not seen to serve, and is not defragmented", m.Name),
			})
		}
	}
	return slices.Concat(notes, alarmNotes(v), Crowded(v.Observed.Etcd.Get()))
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
	return fmt.Errorf("the data still exceeds etcd's quota, so the alarm stays%s\n  %s. Then run slipway etcd defrag again", full.String(), raiseQuota)
}
