package plan

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/slipway-k8s/slipway/internal/component"
	"github.com/slipway-k8s/slipway/internal/layout"
	"github.com/slipway-k8s/slipway/internal/spec"
	"github.com/slipway-k8s/slipway/internal/state"
)

// Compact drops all of etcd's history, and ends when every member has freed its pages.
type Compact struct{}

// Defragment rewrites the database of the member on the step's host.
type Defragment struct{}

// ClearNoSpace takes the alarm back, unless StillFull objects by then.
type ClearNoSpace struct{}

// They change nothing that a rule decides by.
func (Compact) effect(*state.Cluster, *state.Host)      {}
func (Defragment) effect(*state.Cluster, *state.Host)   {}
func (ClearNoSpace) effect(*state.Cluster, *state.Host) {}

// Defrag lists the steps of slipway etcd defrag that are left after those that are
// done, in order. Only the first may run before the cluster is observed again. It
// is no goal of the loop, since no observation says that a member needs it no more.
// The members must have been measured. It needs nothing of the API.
func Defrag(c *spec.Cluster, s state.Cluster, allowOutage bool, done []Step) Decision {
	v := New(Goal{Cluster: c, AllowOutage: allowOutage}).newView(s, Run{})
	d := Decision{Quorum: v.quorum(), Refusals: v.strangers()}
	if cause := s.Etcd.Cause(); cause != nil && len(d.Refusals) == 0 {
		d.Refusals = []Refusal{{
			Code:   CodeEtcdUnavailable,
			Reason: "etcd cannot be read: " + cause.Error() + v.unreachable(v.controlPlane),
			Remedy: "slipway status shows what is wrong",
		}}
	}
	if len(d.Refusals) > 0 {
		return d
	}
	isDone := func(step Step) bool {
		return slices.ContainsFunc(done, func(other Step) bool { return other.Key() == step.Key() })
	}
	members := slices.DeleteFunc(slices.Clone(s.Etcd.Get().Members), func(m state.EtcdMember) bool { return m.Learner })

	// Compacting makes every watcher that is behind list again, and API servers do
	// it by themselves while they can write.
	if len(done) == 0 && (v.outOfSpace() || slices.ContainsFunc(members, func(m state.EtcdMember) bool { return crowds(m.InUse, m.Quota) })) {
		d.Steps = append(d.Steps, Step{Component: "etcd-history", Reason: "compact: drop all old revisions", Impact: None, Actions: []Action{Compact{}}})
	}
	var pauses []Step
	for _, m := range members {
		h := v.hostOf(m.Member)
		if h == nil || !v.steady(h, component.Etcd) || m.Size == 0 {
			d.Notes = append(d.Notes, Note{
				Code:    CodeUnhealthy,
				Node:    m.Name,
				LeftOut: true,
				Message: fmt.Sprintf("etcd on %s is not seen to serve, and is not defragmented", m.Name),
			})
			continue
		}
		step := h.step(component.Etcd, fmt.Sprintf("defragment %d MiB, of which %d are in use", m.Size>>20, m.InUse>>20), Defragment{})
		step.Impact, step.Until = Restart, Healthy{component.Etcd, state.Goal{Fingerprint: h.facts.Processes[component.Etcd].Fingerprint}}
		if isDone(step) {
			continue
		}
		if refusal := v.judgePause(h, &step, m.InUse); refusal != nil {
			return Decision{Refusals: []Refusal{*refusal}}
		}
		pauses = append(pauses, step)
	}
	slices.SortStableFunc(pauses, func(a, b Step) int { return cmp.Compare(v.leadsEtcd(v.hostAt(a)), v.leadsEtcd(v.hostAt(b))) })
	for i := range pauses {
		pauses[i].batch = i + 1
	}
	d.Steps = append(d.Steps, pauses...)

	clearing := Step{Component: "etcd-alarm", Reason: "clear the NOSPACE alarm", Impact: None, Actions: []Action{ClearNoSpace{}}}
	if v.outOfSpace() && !isDone(clearing) {
		d.Steps = append(d.Steps, clearing)
	}
	if len(d.Steps) == 0 {
		d.Notes = slices.Concat(d.Notes, v.alarmNotes(), Crowded(s.Etcd.Get()))
	}
	return d
}

// judgePause counts a member that is being defragmented as down.
func (v *view) judgePause(h *host, step *Step, inUse int64) *Refusal {
	what := "cannot defragment etcd on " + h.Name + ": "
	if lack := h.lacksRoom(layout.EtcdData, inUse); lack != "" {
		return &Refusal{CodeDiskFull, h.Name, what + lack, "Free some space there"}
	}
	voters, rest := len(v.voters()), v.rest(h)
	if rest.members >= majority(voters) {
		return nil
	}
	loss := fmt.Sprintf("%sit would leave %d of %d members serving", what, rest.members, voters)
	switch {
	case rest.members < voters-1:
		return new(v.bringBack(h.Name, loss+rest.down))
	case !v.goal.AllowOutage:
		return &Refusal{CodeNeedsOutage, h.Name, loss, "With fewer than three control-plane nodes this is an outage of the API. To accept it: --allow outage"}
	}
	step.Impact = Outage
	return nil
}

// StillFull is the error for measured members that would raise their alarm again
// at the next write, or nil.
func StillFull(etcd *state.Etcd) error {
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
