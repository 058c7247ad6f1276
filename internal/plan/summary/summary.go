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
