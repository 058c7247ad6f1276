package catalog_test

import (
	"slices"
	"testing"

	"github.com/slipway-k8s/slipway/internal/component"
	"github.com/slipway-k8s/slipway/internal/plan"
)

func TestOnlyWorkersAreStagedBesideTheControlPlanesRestarts(t *testing.T) {
	for slow, want := range map[string][]string{"w1": {"cp1", "cp2", "cp3", "w2"}, "cp3": nil} {
		w := newWorld(t)
		for _, command := range []string{"bundle 1.33.4", "set {kubernetes: v1.33.4}", "running cp1 cp2 cp3 w1 w2", "set {kubernetes: v1.34.3}"} {
			w.do(command)
		}
		planner := w.planner(nil)
		var run plan.Run
		var restarted []string
		for steps := planner.Next(w.observe(), run).Steps; len(steps) > 0; steps = planner.Next(w.observe(), run).Steps {
			for _, step := range steps {
				if step.Node == slow && len(step.Uploads()) > 0 {
					run.Running = append(run.Running, step) // it never ends
					continue
				}
				w.perform(step)
				if run.Done = append(run.Done, step); step.Rolls() && slices.Contains(step.Components(), component.Kubelet) {
					restarted = append(restarted, step.Node)
				}
			}
		}
		if got := slices.Compact(slices.Sorted(slices.Values(restarted))); !slices.Equal(got, want) {
			t.Errorf("while %s is being staged, %v restart; want %v", slow, got, want)
		}
	}
}
