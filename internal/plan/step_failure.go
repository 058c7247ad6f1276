package plan

import (
	"slices"

	"github.com/slipway-k8s/slipway/internal/component"
	"github.com/slipway-k8s/slipway/internal/lib/lists"
	"github.com/slipway-k8s/slipway/internal/model/state"
	"github.com/slipway-k8s/slipway/internal/plan/action"
)

// HoldsRollout says that a failed step was a drain or a gate, which only clears the way for a restart. Its failure
// shows no fault in a host, but the restarts that need it cannot go on.
func (s Step) HoldsRollout() bool {
	_, inDrain := s.FailedIn.(action.DrainNode)
	return s.Paces || inDrain
}

// Repeats says that a step is another attempt at one that failed. A drain, a join or a repair also counts as such on
// any other host, where it would probably fail in the same way and disrupt that host too.
func (s Step) Repeats(failed Step) bool {
	sameComponent := slices.ContainsFunc(s.Components(), func(name string) bool { return slices.Contains(failed.Components(), name) })
	switch {
	case Has[action.DrainNode](failed) && failed.HoldsRollout():
		return Has[action.DrainNode](s)
	case s.Disruptive():
		return sameComponent && s.Disruption.Class == failed.Disruption.Class
	}
	return sameComponent && s.Node == failed.Node && !failed.GrowsEtcd()
}

// FindsFault says that a failed step shows something to be wrong with the cluster as it is. A join that failed is undone.
func (s Step) FindsFault() bool { return !s.HoldsRollout() && !s.GrowsEtcd() }

// Faults says what a failed step has shown to be wrong.
func (s Step) Faults() []state.Fault {
	if _, awaitsLeader := s.Until.(action.Leading); awaitsLeader {
		return []state.Fault{{Component: component.ControllerManager}}
	}
	return lists.Map(s.Components(), func(name string) state.Fault { return state.Fault{Node: s.Node, Component: name} })
}
