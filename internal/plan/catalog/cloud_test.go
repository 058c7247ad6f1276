package catalog_test

import (
	"slices"
	"testing"

	"github.com/slipway-k8s/slipway/internal/model/state"
	"github.com/slipway-k8s/slipway/internal/plan/action"
	"github.com/slipway-k8s/slipway/internal/plan/planner"
)

func TestAddonsDoNotWaitForCoreDNSWhileNodesAwaitTheirCloud(t *testing.T) {
	for taint, want := range map[string][]string{
		"node.cloudprovider.kubernetes.io/uninitialized": {"add-on cloud", "readiness"},
		"example.com/other": {"readiness", "add-on cloud"},
	} {
		w := newWorld(t)
		w.do("running cp1 w1")
		w.state.API.Get().Pods = nil
		for _, name := range w.listed {
			w.editNode(name, func(n *state.Node) { n.Taints = append(n.Taints, state.Taint{Key: taint, Effect: "NoSchedule"}) })
		}
		goal := w.goal()
		goal.Addons = []action.Addon{{Name: "cloud"}}
		var got []string
		for _, step := range must(planner.New(goal, applyWith(nil)).Predict(w.observe())).Steps {
			got = append(got, step.Component())
		}
		if !slices.Equal(got, want) {
			t.Errorf("with the taint %s the steps are %q, want %q", taint, got, want)
		}
	}
}
