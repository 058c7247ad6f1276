package plan

import (
	"net/netip"
	"slices"
	"testing"

	"github.com/slipway-k8s/slipway/internal/component"
	"github.com/slipway-k8s/slipway/internal/layout"
)

func TestABatchRestsOnTheControlPlaneTheLastBatchAndAilingNodes(t *testing.T) {
	w := newWorld(t)
	w.do("set {rollout: {maxUnavailable: 2}}") // w6 takes one of the two places
	w.do("running cp1 w1 w2 w3 w4 w5 w6")
	for _, name := range []string{"w1", "w2", "w3", "w4"} {
		w.do("edit " + name + " " + layout.KubeletConfig)
	}
	planner, run := New(w.goal(nil)), Run{}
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
		if len(d.Steps) != 1 || d.Steps[0].Component != component.Kubelet || !slices.Equal(d.Witnesses, addrs) {
			t.Fatalf("%v rests on %v, want %v", d.Steps, d.Witnesses, addrs)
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
		steps := New(w.goal(nil)).Next(w.observe(), Run{}).Steps
		if slices.ContainsFunc(steps, Step.Disruptive) == down {
			t.Errorf("with w1 down: %v, the steps are %v", down, steps)
		}
	}
}
