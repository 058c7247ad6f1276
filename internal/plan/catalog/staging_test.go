package catalog_test

import (
	"maps"
	"path"
	"slices"
	"testing"

	"github.com/slipway-k8s/slipway/internal/component"
	"github.com/slipway-k8s/slipway/internal/model/layout"
	"github.com/slipway-k8s/slipway/internal/plan"
	"github.com/slipway-k8s/slipway/internal/plan/catalog"
	"github.com/slipway-k8s/slipway/internal/plan/planner"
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

func TestServeOnlyRevivesOnAHostThatLacksTheUpkeepsProgram(t *testing.T) {
	w := newWorld(t)
	w.do("running cp1 cp2 cp3")
	maps.DeleteFunc(w.host("cp1").Binaries, func(program string, _ int64) bool { return path.Base(program) == component.Upkeep })
	w.do("stop cp1 " + component.Balancer)
	for _, name := range []string{"cp1", "cp2"} {
		w.do("edit " + name + " " + layout.Units + "/" + component.Upkeep + ".service")
	}
	var taken []string
	_, end := w.run(planner.New(w.recordedGoal(), catalog.ForServe(plan.Allow{})), func(step plan.Step) bool {
		taken = append(taken, step.Node+" "+step.Component())
		return true
	})
	// A restart of cp1's upkeep would stop the one that runs, for a program that is not there.
	if want := []string{"cp1 " + component.Balancer, "cp2 " + component.Upkeep}; !slices.Equal(taken, want) {
		t.Errorf("serve acts on %q, want %q", taken, want)
	}
	if want := `note: "cp1 binaries: upload slipway-upkeep" waits: only slipway apply uploads`; !slices.Contains(end, want) {
		t.Errorf("serve ends with %q, want %q", end, want)
	}
}
