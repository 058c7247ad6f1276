package catalog_test

import (
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/slipway-k8s/slipway/internal/component"
	"github.com/slipway-k8s/slipway/internal/model/layout"
	"github.com/slipway-k8s/slipway/internal/model/state"
	"github.com/slipway-k8s/slipway/internal/plan"
	"github.com/slipway-k8s/slipway/internal/plan/action"
)

func TestAnAPIServerThatTurnsUnreadyInMidRunIsWaitedFor(t *testing.T) {
	w := newWorld(t)
	w.do("running cp1 cp2 cp3")
	w.do("unhealthy kube-apiserver cp2")
	restart, none := w.planner(nil).Next(w.observe(), plan.Run{}).Steps[0], plan.Approve(nil)
	wait := restart.OnlyPatience()
	if until, _ := wait.Until.(action.Healthy); none.Covers(restart) || !none.Covers(wait) || wait.Host != address("cp2") || until.Process != component.APIServer {
		t.Errorf("%v becomes %v", restart, wait)
	}
	w.do("apply")
	w.do("edit cp1 " + layout.Manifest(component.Scheduler))
	if other := w.planner(nil).Next(w.observe(), plan.Run{}).Steps[0]; none.Covers(other.OnlyPatience()) {
		t.Errorf("%v needs no approval", other)
	}
}

func TestNothingElseStopsWhileARestartRuns(t *testing.T) {
	w := newWorld(t)
	w.do("running cp1 cp2 cp3 w1")
	w.do("edit cp1 " + layout.Manifest(component.Etcd))
	w.do("edit w1 /var/lib/kubelet/config.yaml")
	planner := w.planner(nil)
	running := planner.Next(w.observe(), plan.Run{}).Steps
	if len(running) != 1 || !running[0].Disruptive() {
		t.Fatalf("got %v, want one restart", running)
	}
	if d := planner.Next(w.observe(), plan.Run{Running: running}); len(d.Steps)+len(d.Refusals) > 0 {
		t.Errorf("beside %v: %v %v", running, d.Steps, d.Refusals)
	}
}

func TestWhatComesDueDuringARunWaitsForTheNext(t *testing.T) {
	w := newWorld(t)
	w.do("running cp1")
	w.do("days 240")
	planner := w.planner(nil)
	before := planner.Next(w.observe(), plan.Run{}).Steps
	w.do("days 10")
	if during := planner.Next(w.observe(), plan.Run{}).Steps; len(before)+len(during) > 0 {
		t.Errorf("got %v, and then %v", before, during)
	}
	if len(w.planner(nil).Next(w.observe(), plan.Run{}).Steps) == 0 {
		t.Error("the next run renews nothing")
	}
}

func TestPredictIgnoresNodeOrderAndLeavesItsInputAlone(t *testing.T) {
	w := newWorld(t)
	w.do("nodes cp1 cp2 cp3 w1 w2")
	observed := w.observe()
	predict := func() []string { return showSteps("", must(w.planner(nil).Predict(observed)).Steps) }
	first := predict()
	slices.Reverse(w.listed)
	if diff := cmp.Diff(first, predict()); diff != "" || len(first) == 0 {
		t.Errorf("the second prediction of %d steps differs:\n%s", len(first), diff)
	}
}

func TestReadySaysWhatIsMissing(t *testing.T) {
	until := action.Ready{Nodes: []string{"w1"}, Workloads: []component.Workload{{App: "dns", Fingerprint: "new", Replicas: 2}}}
	ready := map[string]state.Node{"w1": {Ready: true}}
	for want, api := range map[string]state.API{
		"node w1 has not registered":                        {},
		"node w1 is not Ready: no network":                  {Nodes: map[string]state.Node{"w1": {Problem: "no network"}}},
		"0 of 1 dns pods are up to date and ready":          {Nodes: ready, Pods: []state.Pod{{App: "dns", Node: "w1", Fingerprint: "old", Ready: true}}},
		"0 of 1 dns pods are up to date and ready: no room": {Nodes: ready, Pods: []state.Pod{{App: "dns", Problem: "no room"}}},
		"pod a on w1 is not ready: exited":                  {Nodes: ready, Pods: []state.Pod{{Name: "a", App: "dns", Node: "w1", Fingerprint: "new", Problem: "exited"}}},
		"":                                                  {Nodes: ready, Pods: []state.Pod{{App: "dns", Node: "w1", Fingerprint: "new", Ready: true}, {App: "dns", Node: "unreachable", Fingerprint: "new"}}},
	} {
		if got, _ := until.Lacks(&api); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
