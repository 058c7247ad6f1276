// Package summary condenses a plan's steps to what an operator must know to approve them.
//
// It goes by each step's actions, and never reads a step's text. No decision depends on a summary.
package summary

import (
	"fmt"

	"github.com/slipway-k8s/slipway/internal/model/clusterfile"
	"github.com/slipway-k8s/slipway/internal/plan"
	"github.com/slipway-k8s/slipway/internal/plan/action"
)

// Summary is a plan without its bookkeeping, with equal work folded over hosts.
type Summary struct {
	Dangers []Danger
	// Rows are in the order in which their work begins.
	Rows  []Row
	Diffs []plan.Diff
}

// Of condenses a prediction.
func Of(c *clusterfile.Cluster, d plan.Decision, diffs []plan.Diff) Summary {
	steps := d.Steps
	census := takeCensus(c, steps)
	s := Summary{Dangers: dangers(d, census), Rows: fold(visits(steps, deedsOf), census), Diffs: tellingDiffs(diffs, steps)}
	if len(s.Rows) == 0 {
		// The bookkeeping is all that there is to approve.
		s.Rows, s.Diffs = fold(visits(steps, asWritten), census), diffs
	}
	return s
}

// Title says what an apply of the steps amounts to.
func Title(c *clusterfile.Cluster, steps []plan.Step) string {
	var opened []action.StoreUpgrade
	advances, raises := false, false
	for _, step := range steps {
		store, _ := plan.ActionOf[action.StoreUpgrade](step)
		stage, _ := plan.ActionOf[action.StageRestore](step)
		switch {
		case plan.Has[action.MakeKeys](step):
			return fmt.Sprintf("Install %s with Kubernetes %s", c.Name, c.Kubernetes)
		case plan.Has[action.Claim](step):
			return "Take " + c.Name + " over from kubeadm"
		case stage.Own:
			return fmt.Sprintf("Recover %s from the data on %s", c.Name, step.Node)
		case plan.Has[action.PlaceRestored](step):
			return "Restore " + c.Name
		case store.Opens:
			opened = append(opened, store)
		}
		advances, raises = advances || store.Advances, raises || store.Raises
	}
	if resumes := len(opened) == 0 && advances; resumes {
		return fmt.Sprintf("Go on with the change of %s to %s", c.Name, c.Kubernetes)
	}
	if len(opened) == 0 {
		return "Change " + c.Name
	}
	from, last := opened[0].From, opened[len(opened)-1].Upgrade.UpgradeStep
	switch order := last.Kubernetes.Compare(from); {
	case last.Held:
		return fmt.Sprintf("Upgrade the control plane of %s to %s, and hold it there", c.Name, last.Kubernetes)
	case order > 0:
		return fmt.Sprintf("Upgrade %s from %s to %s", c.Name, from, last.Kubernetes)
	case order < 0:
		return fmt.Sprintf("Roll %s back from %s to %s", c.Name, from, last.Kubernetes)
	case raises:
		return fmt.Sprintf("Finish the held upgrade of %s to %s", c.Name, from)
	}
	return fmt.Sprintf("Change the versions in %s, under Kubernetes %s", c.Name, from)
}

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
