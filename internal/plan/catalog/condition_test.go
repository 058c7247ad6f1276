package catalog_test

import (
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/slipway-k8s/slipway/internal/component"
	"github.com/slipway-k8s/slipway/internal/model/state"
	"github.com/slipway-k8s/slipway/internal/plan"
	"github.com/slipway-k8s/slipway/internal/plan/action"
	"github.com/slipway-k8s/slipway/internal/plan/desired"
	"github.com/slipway-k8s/slipway/internal/plan/op/converge"
)

func TestADaemonSetRollsInGrowingBatches(t *testing.T) {
	expectReplaced(t, false, map[string]int{"oooooo": 0, "sooooo": 0, "nooooo": 4, "nsoooo": 3, "nnoo": 2, "nnnn": 0, "ooood": 1, "soood": 0, "bbo": 0})
}

func TestAHeldDaemonSetBeginsWithOnePodOrWithTheBrokenOnes(t *testing.T) {
	expectReplaced(t, true, map[string]int{"oooooo": 1, "sooooo": 0, "nooooo": 4, "nnnn": 0, "bbo": 2})
}

func TestAHeldDaemonSetBeginsOnAWorker(t *testing.T) {
	w := newWorld(t)
	w.do("running cp1 w1 w2")
	w.do("set {components: {kubeProxy: {args: {v: '2'}}}}")
	steps := w.assess(w.planner(nil)).Steps
	serving := steps[slices.IndexFunc(steps, func(s plan.Step) bool { return s.ReplacesPods() != nil })].ReplacesPods()
	api := &state.API{}
	for _, node := range []string{"cp1", "w2", "w1"} { // the API lists pods by their random names
		api.Pods = append(api.Pods, state.Pod{Node: node, App: component.KubeProxy, Ready: true})
	}
	if first := serving.Replaceable(api); len(first) != 1 || first[0].Node != "w1" {
		t.Errorf("it begins with %+v", first)
	}
}

func TestReplicasAreReplacedOnlyWhenAllAreOnLostNodes(t *testing.T) {
	until := action.Ready{Nodes: []string{"up", "starting"}, Workloads: []component.Workload{{App: "dns", Replicas: 2}, {App: "proxy"}}}
	nodes := map[string]state.Node{"up": {Ready: true}, "starting": {}, "skipped": {Ready: true}, "lost": {}, "gone": {}}
	for places, want := range map[string]int{"lost,gone": 2, "lost,up": 0, "lost,starting": 0, "lost,skipped": 0, "lost,": 0} {
		api := &state.API{Nodes: nodes, Pods: []state.Pod{{App: "proxy", Node: "lost"}}}
		for node := range strings.SplitSeq(places, ",") {
			api.Pods = append(api.Pods, state.Pod{App: "dns", Node: node})
		}
		if got := until.Stranded(api); len(got) != want {
			t.Errorf("with pods on %s, %+v are replaced; want %d", places, got, want)
		}
	}
}

// expectReplaced takes a letter for each node's pod: old, old and broken, new and ready, starting, or on a dead node.
func expectReplaced(t *testing.T, held bool, cases map[string]int) {
	for pods, want := range cases {
		until := action.Ready{Held: held, Workloads: []component.Workload{{App: "proxy", Fingerprint: "new"}}}
		api := &state.API{Nodes: map[string]state.Node{}}
		for i, letter := range pods {
			name := strconv.Itoa(i)
			pod := state.Pod{Name: name, Node: name, App: "proxy", Ready: letter == 'o' || letter == 'n'}
			if letter == 'n' || letter == 's' {
				pod.Fingerprint = "new"
			}
			if api.Pods, api.Nodes[name] = append(api.Pods, pod), (state.Node{Ready: letter != 'd'}); letter != 'd' {
				until.Nodes = append(until.Nodes, name)
			}
		}
		if got := until.Replaceable(api); len(got) != want {
			t.Errorf("%s: %d pods may go, want %d", pods, len(got), want)
		}
	}
}

func TestAKubeProxyThatFailsInTheLastStageGoesBackToTheOldVersion(t *testing.T) {
	w := newWorld(t)
	for _, line := range []string{"bundle 1.33.4", "set {kubernetes: v1.33.4}", "running cp1 cp2 cp3 w1 w2", "set {kubernetes: v1.34.3}"} {
		w.do(line)
	}
	steps := w.assess(w.planner(nil)).Steps
	apply, _ := plan.ActionOf[action.ApplyObjects](steps[slices.IndexFunc(steps, func(s plan.Step) bool { return s.ReplacesPods() != nil })])
	if old := string(apply.Previous[0].JSON); !strings.Contains(old, "kube-proxy:v1.33.4") || !strings.Contains(old, "RollingUpdate") {
		t.Errorf("it goes back to %s", old)
	}

	failed := apply.Serving.Workloads[0]
	nodes := map[string]state.Node{"cp1": {Ready: true}, "cp2": {Ready: true}, "w1": {Ready: true}, "w2": {}}
	api := &state.API{Nodes: nodes, Pods: []state.Pod{
		{Node: "cp1", App: failed.App, Fingerprint: apply.Previous[0].PodFingerprint(), Ready: true},
		{Node: "w1", App: failed.App, Fingerprint: failed.Fingerprint, Ready: true},
		{Node: "w2", App: failed.App, Fingerprint: failed.Fingerprint},
	}}
	if back := action.BackFrom(failed, apply.Previous, api); !slices.Equal(back.Nodes, []string{"cp2", "w1"}) {
		t.Errorf("the revert waits for %v, while cp2 has no pod, and only w1 is alive with the new one", back.Nodes)
	}
}

func TestAWorkerThatWasLeftCordonedProvesItsKubeProxyFirst(t *testing.T) {
	w := newWorld(t)
	for _, line := range []string{
		"bundle 1.33.4", "set {kubernetes: v1.33.4}", "running cp1 cp2 cp3 w1 w2", "set {kubernetes: v1.34.3}", "apply --quiet --kill-at=w1:Restart",
	} {
		w.do(line)
	}
	w.editNode("w1", func(n *state.Node) { n.CordonedBySlipway = true })
	first := w.assess(w.planner(nil)).Steps[0]
	if proof, _ := first.Actions[0].(action.UpgradeProxy); first.Node != "w1" || !proof.Resumed || !plan.Has[action.Uncordon](first) {
		t.Errorf("the plan begins with %s", first)
	}
	unattended := desired.NewViewer(w.goal(), plan.AsApplied(), plan.Policy{Unattended: true}).NewView(w.state, plan.Run{})
	if steps := converge.Uncordon(unattended).Steps; len(steps) > 0 {
		t.Errorf("with nobody at hand: %v", steps)
	}
}
