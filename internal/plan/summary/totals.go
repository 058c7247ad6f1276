package summary

import (
	"github.com/slipway-k8s/slipway/internal/plan"
	"github.com/slipway-k8s/slipway/internal/plan/action"
)

// Totals count what happens to hosts. A step that drains a node and restarts its kubelet counts as both.
type Totals struct {
	Steps int
	Bytes int64
	// Restarts counts a host once for all the processes that restart together.
	Restarts, Drains, Reboots  int
	MembershipChanges, Outages int
	// PossibleOutages are those that only a failure would bring.
	PossibleOutages int
}

// Count includes the bookkeeping.
func Count(steps []plan.Step) Totals {
	count := func(counts func(plan.Step) bool) (n int) {
		for _, step := range steps {
			if counts(step) {
				n++
			}
		}
		return n
	}
	t := Totals{
		Steps: len(steps), Restarts: count(plan.Has[action.Restart]), Drains: count(drains), Reboots: count(plan.Has[action.Reboot]),
		MembershipChanges: count(func(s plan.Step) bool { return plan.Has[action.AddLearner](s) || plan.Has[action.RemoveMember](s) }),
		Outages:           count(stopsAPI),
		PossibleOutages:   count(func(s plan.Step) bool { return s.MayBeOutage }),
	}
	if count(destroys) > 0 {
		t.Outages = 1 // all hosts stop at once
	}
	for _, step := range steps {
		t.Bytes += uploadSize(step)
	}
	return t
}

// stopsAPI says that a step is an outage. A step that only drains is none, although it has the impact of the restart
// that follows it.
func stopsAPI(step plan.Step) bool {
	onlyDrains := len(step.Actions) == 1 && drains(step)
	return step.Impact == plan.Outage && !onlyDrains
}
