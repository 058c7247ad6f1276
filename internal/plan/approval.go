package plan

import (
	"slices"

	"github.com/slipway-k8s/slipway/internal/lib/lists"
	"github.com/slipway-k8s/slipway/internal/model/state"
	"github.com/slipway-k8s/slipway/internal/plan/action"
)

// Approval is what the operator agreed to: the hosts and impacts of a plan.
type Approval struct {
	nodes   map[string]bool
	impacts map[Key]Impact
	// unhealthy are the processes that the plan showed as not healthy, and waited for or started.
	unhealthy map[Key]bool
	// prunes are the objects of add-ons that the plan showed as deleted.
	prunes []state.AddonObject
	// open covers anything.
	open bool
}

// ApproveAll covers every step. It is for an operation whose own rules limit what it does.
func ApproveAll() Approval { return Approval{open: true} }

// Approve covers the given steps.
func Approve(steps []Step) Approval {
	a := Approval{nodes: map[string]bool{}, impacts: map[Key]Impact{}, unhealthy: map[Key]bool{}}
	for _, step := range steps {
		// What a restore needs depends on its data, which no plan can look into.
		a.open = a.open || Has[action.PlaceRestored](step)
		a.nodes[step.Node], a.prunes = true, append(a.prunes, step.prunes()...)
		if until, ok := step.Until.(action.Healthy); ok && !step.Disruptive() {
			a.unhealthy[Key{step.Node, until.Process}] = true
		}
		for _, name := range step.Components() {
			if key := (Key{step.Node, name}); step.approvedImpact().exceeds(a.impacts[key]) {
				a.impacts[key] = step.approvedImpact()
			}
		}
	}
	return a
}

// approvedImpact is the most that a planned step may come to cost after a failure.
func (s Step) approvedImpact() Impact {
	switch {
	case s.MayBeOutage:
		return Outage
	case s.OnAddon() && !s.Waits():
		return Restart // an install that was cut short is finished as a change
	}
	return s.Impact
}

// Covers says whether a step stays within what was approved.
// Restarts that were approved apart may come as one step, whose impact is that of
// the gravest.
func (a Approval) Covers(step Step) bool {
	if !lists.All(step.prunes(), func(o state.AddonObject) bool { return slices.Contains(a.prunes, o) }) {
		return false
	}
	if step.Waits() || a.open {
		return true
	}
	covered := false
	for _, name := range step.Components() {
		if slices.Contains(step.Companions, name) {
			continue
		}
		key := Key{step.Node, name}
		approved := a.impacts[key]
		// The plan could not tell whether the process would come up by itself, and repairing it stops nothing that serves.
		if a.unhealthy[key] && step.Disruption.Class == ClassRepair && Restart.exceeds(approved) {
			approved = Restart
		}
		if step.Impact != None && Restart.exceeds(approved) {
			return false
		}
		covered = covered || !step.Impact.exceeds(approved)
	}
	return covered && a.nodes[step.Node]
}

// OnlyPatience returns the wait that a restart begins with, or else the step. The wait needs no
// approval, and is enough for a process that has missed one health check.
func (s Step) OnlyPatience() Step {
	for _, act := range s.Actions {
		if restart, ok := act.(action.Restart); ok && restart.Patience > 0 {
			first := restart.Targets[0]
			return Step{
				Node: s.Node, Host: s.Host, Names: s.Names, Reason: "wait: it has become unready", Impact: None,
				Until: action.Healthy{Process: first.Runner.Name, Goal: first.Goal},
			}
		}
	}
	return s
}
