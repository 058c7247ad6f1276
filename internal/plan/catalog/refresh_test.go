package catalog_test

import (
	"fmt"
	"net/netip"
	"slices"
	"testing"

	"github.com/slipway-k8s/slipway/internal/component"
	"github.com/slipway-k8s/slipway/internal/model/layout"
	"github.com/slipway-k8s/slipway/internal/plan"
	"github.com/slipway-k8s/slipway/internal/plan/snapshot"
)

func TestEachBatchOfWorkersInASmallClusterRestsOnEveryHost(t *testing.T) {
	w := newWorld(t)
	w.do("running cp1 w1 w2 w3 w4")
	w.do("edit w1 " + layout.KubeletConfig)
	w.do("edit w2 " + layout.KubeletConfig)
	planner := w.planner(nil)
	first := planner.Next(w.observe(), plan.Run{}).Steps
	w.perform(first[0])
	run := plan.Run{Done: first}
	if d := planner.Next(w.observe(), run); len(d.Steps) != 1 || !d.Steps[0].Rolls() || d.Refresh != nil {
		t.Errorf("%v rests on %v, want every host", d.Steps, d.Refresh)
	}
	w.down[address("w4")] = true // its Node is still Ready
	if d := planner.Next(w.observe(), run); slices.ContainsFunc(d.Steps, plan.Step.Rolls) || len(d.Refusals) != 1 {
		t.Errorf("beside a dead worker, the steps are %v and the refusals %v", d.Steps, d.Refusals)
	}
}

func TestABatchOfALargeClusterRestsOnTheControlPlaneTheLastBatchAndAilingNodes(t *testing.T) {
	w := newWorld(t)
	w.do("set {rollout: {maxUnavailable: 2}}") // w6 takes one of the two places
	hosts := "cp1"
	for i := range snapshot.SmallCluster {
		hosts += fmt.Sprint(" w", i+1)
	}
	w.do("running " + hosts)
	for _, name := range []string{"w1", "w2", "w3", "w4"} {
		w.do("edit " + name + " " + layout.KubeletConfig)
	}
	planner, run := w.planner(nil), plan.Run{}
	for _, want := range [][]string{nil, {"cp1", "w1", "w2", "w6"}, {"cp1", "w2", "w3", "w6"}} {
		s := w.observe()
		node := s.API.Get().Nodes["w6"]
		node.Ready, node.Address = false, address("w6")
		s.API.Get().Nodes["w6"] = node
		d := planner.Next(s, run)
		var addrs []netip.Addr
		for _, name := range want {
			addrs = append(addrs, address(name))
		}
		if len(d.Steps) != 1 || !d.Steps[0].IsOf(component.Kubelet) || !slices.Equal(d.Refresh, addrs) {
			t.Fatalf("%v rests on %v, want %v", d.Steps, d.Refresh, addrs)
		}
		w.perform(d.Steps[0])
		run.Done = append(run.Done, d.Steps[0])
	}
}

func TestAnUploadToAWorkerThatIsDownHoldsBackTheRollout(t *testing.T) {
	for _, down := range []bool{false, true} {
		w := newWorld(t)
		w.do("running cp1 w1 w2")
		w.do("edit w2 " + layout.KubeletConfig)
		if clear(w.host("w1").Binaries); down {
			w.do("stop w1 kubelet")
		}
		steps := w.planner(nil).Next(w.observe(), plan.Run{}).Steps
		if slices.ContainsFunc(steps, plan.Step.Disruptive) == down {
			t.Errorf("with w1 down: %v, the steps are %v", down, steps)
		}
	}
}
