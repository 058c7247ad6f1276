package plan

import (
	"fmt"
	"slices"

	"github.com/slipway-k8s/slipway/internal/component"
	"github.com/slipway-k8s/slipway/internal/release"
	"github.com/slipway-k8s/slipway/internal/state"
)

func holdUnlessReadable(v *View) Verdict {
	return Verdict{hold: v.Observed.Etcd.Get() == nil || v.Observed.API.Get() == nil}
}

// fitUnattended leaves a bootstrap and a restore to the person who began it.
func fitUnattended(v *View) []Refusal {
	return unsettledCluster(v)
}

// Doubts refuses unless the hosts are the cluster that their records describe, with its data.
func Doubts(goal Goal, s state.Cluster) []Refusal {
	return doubts(newViewer(goal, Scope{}, Policy{Unattended: true}).newView(s, Run{}))
}

func doubts(v *View) []Refusal {
	if refusals := unsettledCluster(v); len(refusals) > 0 {
		return refusals
	}
	return oneCluster(v)
}

func unsettledCluster(v *View) []Refusal {
	if h := v.origin(); h != nil {
		return []Refusal{{CodeRestoreUnfinished, h.Name, "a restore has not been seen to its end", "Run the same restore or recover command again"}}
	}
	return notSetUp(v)
}

// withheld says why nobody but a person may roll the applied spec out, or "".
func (v *View) withheld() string {
	hop := v.course.Hop
	switch {
	case v.applied.Halted != "":
		return "the last rollout was halted"
	case v.applied.Partial:
		return "the cluster file was applied only in part"
	case v.applied.Revision != release.Revision:
		return "the cluster file was applied by Slipway " + v.applied.Slipway
	case v.hasOtherSecrets():
		return "the secrets here are not those that were applied"
	case v.Identity.Rotation != nil:
		return "a rotation is not finished"
	case aimOf(v.course).Kubernetes != v.applied.Kubernetes || hop != nil && (!hop.Held || v.awaits(state.NodeStage)):
		return "a change of versions is not finished"
	}
	return ""
}

func (v *View) hasOtherSecrets() bool {
	if v.secrets == nil {
		v.secrets = new(v.goal.Cluster.SecretsDigest())
	}
	return *v.secrets != v.applied.Secrets
}

// deferToPerson returns the steps that may be taken with nobody at hand, and a note for each that may not.
// It takes none that only waits, which would hold the lock against the person who could help.
func deferToPerson(v *View, proposed []Step) (steps []Step, notes []Note) {
	ailing := slices.IndexFunc(proposed, func(s Step) bool { return s.Waits() && s.Kind != KindEarlierRestart })
	withheld, open := v.withheld(), v.goal.Cluster.InWindow(v.Clock())
	for _, step := range proposed {
		why, disrupts := "", step.Impact != None && !step.Repairs() && step.Disruption.class != ClassObsolete
		switch {
		case step.Kind.IsUpkeep():
		case step.Waits():
			continue
		case len(step.Uploads()) > 0, needsUpload(v, v.hostAt(step)) && !onlyRevives(v, step):
			why = "only slipway apply uploads"
		case withheld != "" && !onlyRevives(v, step):
			why = withheld
		case !disrupts:
		case !open:
			why = "no maintenance window is open"
		case len(v.underWay) > 0:
			why = "the queue is at work"
		case ailing >= 0:
			why = proposed[ailing].Component() + " on " + proposed[ailing].Node + " is not in order"
		}
		if why == "" {
			steps = append(steps, step)
		} else {
			notes = append(notes, Note{Code: CodeDeferred, Node: step.Node, PutOff: true, Message: fmt.Sprintf("%q waits: %s", step, why)})
		}
	}
	return steps, notes
}

// needsUpload takes a nil host, which lacks none.
func needsUpload(v *View, h *Host) bool {
	return h != nil && slices.ContainsFunc(v.changes(h), func(c *Change) bool { return len(Step{Actions: c.uploads}.Uploads()) > 0 })
}

// onlyRevives says that a step starts processes which are down, and replaces none of their files.
func onlyRevives(v *View, step Step) bool {
	h := v.hostAt(step)
	return h != nil && !slices.ContainsFunc(step.Components(), func(name string) bool {
		c := v.changeOf(h, name)
		_, installed := h.facts.Processes[name]
		return !installed || c == noChange || c.healthy() || slices.ContainsFunc(c.staleFiles, func(f component.File) bool { return h.hasFile(f) || f.Secret && v.hasOtherSecrets() })
	})
}

// Repairs says that the step restarts only what is unhealthy.
func (s Step) Repairs() bool { return s.Disruption.class == ClassRepair }

// Halts says that the rollout must not go on if a host rejects the step. A repair that fails
// with nobody at hand says nothing about the cluster file, and is tried again.
func (p *Planner) Halts(step Step) bool { return !p.operation.Policy.Unattended || !step.Repairs() }

// UnattendedNotes say what slipway serve leaves alone, besides steps.
func (p *Worker) UnattendedNotes(s state.Cluster) []Note {
	v := p.newView(s, Run{})
	if why := tooManyUnhealthy(v); why != "" && s.API.Get() != nil && v.goal.Cluster.Repair.After.Duration > 0 {
		return []Note{{Code: CodeTooManyDown, Message: "no node is repaired automatically: " + why}}
	}
	return nil
}

// NeedsDefrag says that a member is out of space, or that more than half of a large database is free.
func NeedsDefrag(etcd *state.Etcd) (needed, urgent bool) {
	const largeShare = 8
	if etcd == nil {
		return false, false
	}
	urgent = slices.ContainsFunc(etcd.Alarms, func(a state.Alarm) bool { return a.Kind == state.NoSpace })
	return urgent || slices.ContainsFunc(etcd.Members, func(m state.EtcdMember) bool { return m.Size > m.Quota/largeShare && m.InUse < m.Size/2 }), urgent
}
