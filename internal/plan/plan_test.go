package plan

import (
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/slipway-k8s/slipway/internal/component"
	"github.com/slipway-k8s/slipway/internal/layout"
	"github.com/slipway-k8s/slipway/internal/state"
)

func TestRemarkTakesAwayOnlyItsOwnMarks(t *testing.T) {
	theirs := state.Taint{Key: "node.kubernetes.io/unreachable", Effect: "NoExecute", TimeAdded: "2030-01-01T00:00:00Z"}
	live := state.Marks{Labels: map[string]string{"theirs": "1"}, Annotations: map[string]string{"theirs": "1"}, Taints: []state.Taint{theirs}}
	first := state.Marks{
		Labels: map[string]string{"kept": "1", "dropped": "1"}, Annotations: map[string]string{"dropped": "1"},
		Taints: []state.Taint{{Key: "gpu", Value: "1", Effect: "NoSchedule"}, {Key: "gpu", Effect: "NoExecute"}},
	}
	marked := Remark(live, first)
	if !Remark(marked, first).Equal(marked) {
		t.Error("marking twice differs from marking once")
	}
	second := state.Marks{Labels: map[string]string{"kept": "2"}, Taints: []state.Taint{{Key: "gpu", Value: "2", Effect: "NoSchedule"}}}
	got := Remark(marked, second)
	delete(got.Annotations, ownedAnnotation)
	want := state.Marks{Labels: map[string]string{"theirs": "1", "kept": "2"}, Annotations: live.Annotations, Taints: []state.Taint{theirs, second.Taints[0]}}
	if !got.Equal(want) {
		t.Errorf("got %+v, want %+v", got, want)
	}
	if marked.Taints[1].Value != "1" || marked.Labels["kept"] != "1" {
		t.Errorf("Remark changed its argument: %+v", marked)
	}
	marked.Annotations[ownedAnnotation] = "damaged"
	if got := Remark(marked, second); got.Labels["dropped"] == "" || len(got.Taints) != 3 {
		t.Errorf("marks were taken away without a list of Slipway's own: %+v", got)
	}
}

func TestApprovalCoversTheHostsAndImpactsShown(t *testing.T) {
	step := func(node, name string, impact Impact) Step {
		return Step{Node: node, Names: strings.Split(name, ","), Impact: impact, Actions: []Action{Launch{name}}}
	}
	repair := func(node, name string) Step {
		s := step(node, name, Restart)
		s.Disruption.class = ClassRepair
		return s
	}
	approval := Approve([]Step{
		{Node: "cp3", Names: []string{"kube-apiserver"}, Impact: None, Until: Healthy{Process: "kube-apiserver"}},
		{Node: "cp4", Names: []string{"kube-scheduler"}, Impact: None, Actions: []Action{Launch{"kube-scheduler"}}, Until: Healthy{Process: "kube-scheduler"}},
		step("cp1", "etcd", Restart), step("cp1", "etcd", None), step("w1", "kubelet", None), step("cp2", "etcd", Restart), step("cp2", "kubelet", Drain),
	})
	for _, c := range []struct {
		step Step
		want bool
	}{
		{step("cp1", "etcd", Restart), true},
		{step("cp1", "kubelet", None), true},
		{Step{Node: "w2", Names: []string{"kubelet"}, Impact: None}, true},
		{step("cp1", "etcd", Outage), false},
		{step("cp2", "kubelet,etcd", Drain), true},
		{step("cp2", "etcd", Drain), false},
		{step("cp2", "kubelet,kube-scheduler", Restart), false},
		{step("cp1", "kubelet", Restart), false},
		{step("w1", "kubelet", Restart), false},
		{step("w2", "kubelet", None), false},
		{step("", "coredns", None), false},
		{repair("cp3", "kube-apiserver"), true},
		{step("cp3", "kube-apiserver", Restart), false},
		{repair("cp3", "kube-apiserver,kube-scheduler"), false},
		{repair("w1", "kubelet"), false},
		{repair("cp4", "kube-scheduler"), true}, // the kubelet was quicker, with the old files
		{step("cp4", "kube-scheduler", Restart), false},
	} {
		if got := approval.Covers(c.step); got != c.want {
			t.Errorf("Covers(%v, %s) = %v", c.step, c.step.Impact, got)
		}
	}
}

func TestAnAPIServerThatTurnsUnreadyInMidRunIsWaitedFor(t *testing.T) {
	w := newWorld(t)
	w.do("running cp1 cp2 cp3")
	w.do("unhealthy kube-apiserver cp2")
	restart, none := w.planner(nil).Next(w.observe(), Run{}).Steps[0], Approve(nil)
	wait := restart.OnlyPatience()
	if until, _ := wait.Until.(Healthy); none.Covers(restart) || !none.Covers(wait) || wait.Host != address("cp2") || until.Process != component.APIServer {
		t.Errorf("%v becomes %v", restart, wait)
	}
	w.do("apply")
	w.do("edit cp1 " + layout.Manifest(component.Scheduler))
	if other := w.planner(nil).Next(w.observe(), Run{}).Steps[0]; none.Covers(other.OnlyPatience()) {
		t.Errorf("%v needs no approval", other)
	}
}

func TestProgressStopsAStepThatKeepsComingBack(t *testing.T) {
	var p Progress
	step := Step{Node: "w1", Names: []string{"kubelet"}, Actions: []Action{Launch{"kubelet"}}}
	for run, want := range []bool{true, true, false} {
		if err := p.Admit(step); (err == nil) != want {
			t.Errorf("run %d: %v", run+1, err)
		}
	}
}

func TestNothingElseStopsWhileARestartRuns(t *testing.T) {
	w := newWorld(t)
	w.do("running cp1 cp2 cp3 w1")
	w.do("edit cp1 " + layout.Manifest(component.Etcd))
	w.do("edit w1 /var/lib/kubelet/config.yaml")
	planner := w.planner(nil)
	running := planner.Next(w.observe(), Run{}).Steps
	if len(running) != 1 || !running[0].Disruptive() {
		t.Fatalf("got %v, want one restart", running)
	}
	if d := planner.Next(w.observe(), Run{Running: running}); len(d.Steps)+len(d.Refusals) > 0 {
		t.Errorf("beside %v: %v %v", running, d.Steps, d.Refusals)
	}
}

func TestWhatComesDueDuringARunWaitsForTheNext(t *testing.T) {
	w := newWorld(t)
	w.do("running cp1")
	w.do("days 240")
	planner := w.planner(nil)
	before := planner.Next(w.observe(), Run{}).Steps
	w.do("days 10")
	if during := planner.Next(w.observe(), Run{}).Steps; len(before)+len(during) > 0 {
		t.Errorf("got %v, and then %v", before, during)
	}
	if len(w.planner(nil).Next(w.observe(), Run{}).Steps) == 0 {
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
	until := Ready{Nodes: []string{"w1"}, Workloads: []component.Workload{{App: "dns", Fingerprint: "new", Replicas: 2}}}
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

func TestTheDiffOfAnObjectHidesWhatLooksSecret(t *testing.T) {
	diff := diffObjects([]byte(`{"env": [{"name": "A"}, {"name": "PROXY", "value": "http://me:hunter2@proxy"}, {"name": "API_TOKEN", "value": "hunter2"}]}`), []byte(`{"env": [{"name": "A"}]}`))
	if strings.Contains(diff, "hunter2") || !strings.Contains(diff, "(secret)@proxy") || !strings.Contains(diff, "API_TOKEN") {
		t.Errorf("got\n%s", diff)
	}
}
