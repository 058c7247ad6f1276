package plan

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/slipway-k8s/slipway/internal/model/state"
	"github.com/slipway-k8s/slipway/internal/plan/action"
)

func TestApprovalCoversTheHostsAndImpactsShown(t *testing.T) {
	step := func(node, name string, impact Impact) Step {
		return Step{Node: node, Names: strings.Split(name, ","), Impact: impact, Actions: []action.Action{action.Launch{Process: name}}}
	}
	repair := func(node, name string) Step {
		s := step(node, name, Restart)
		s.Disruption.Class = ClassRepair
		return s
	}
	along := func(s Step, companion string) Step {
		s.Companions = []string{companion}
		return s
	}
	approval := Approve([]Step{
		{Node: "cp3", Names: []string{"kube-apiserver"}, Impact: None, Until: action.Healthy{Process: "kube-apiserver"}},
		{Node: "cp4", Names: []string{"kube-scheduler"}, Impact: None, Actions: []action.Action{action.Launch{Process: "kube-scheduler"}}, Until: action.Healthy{Process: "kube-scheduler"}},
		step("cp1", "etcd", Restart), step("cp1", "etcd", None), step("w1", "kubelet", None), step("cp2", "etcd", Restart), step("cp2", "kubelet", Drain),
	})
	for _, c := range []struct {
		step Step
		want bool
	}{
		{step("cp1", "etcd", Restart), true},
		{step("cp1", "kubelet", None), true},
		{step("cp1", "etcd,kube-apiserver", Restart), false},
		{along(step("cp1", "etcd,kube-apiserver", Restart), "kube-apiserver"), true},
		{along(step("cp1", "etcd,kube-apiserver", Outage), "kube-apiserver"), false},
		{along(step("cp4", "etcd,kube-apiserver", Restart), "kube-apiserver"), false},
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

func TestProgressStopsAStepThatKeepsComingBack(t *testing.T) {
	var p Progress
	step := Step{Node: "w1", Names: []string{"kubelet"}, Actions: []action.Action{action.Launch{Process: "kubelet"}}}
	for run, want := range []bool{true, true, false} {
		if err := p.Admit(step); (err == nil) != want {
			t.Errorf("run %d: %v", run+1, err)
		}
	}
}

func TestProgressGoesByWhatAStepDoes(t *testing.T) {
	for name, c := range map[string]struct {
		attempt func(n int) Step
		stops   bool
	}{
		"other words": {func(n int) Step { return ClusterStep(KindCordon, fmt.Sprint(n), action.Uncordon{Node: "w1"}) }, true},
		"other hand edits of one file": {func(n int) Step {
			return ClusterStep(KindFiles, "", action.PutFiles{Files: []action.FileRef{{Path: "/a", Replaces: fmt.Sprint(n)}}})
		}, true},
		"other files": {func(n int) Step {
			return ClusterStep(KindFiles, "", action.PutFiles{Files: []action.FileRef{{Path: fmt.Sprint("/", n)}}})
		}, false},
		"other revisions": {func(n int) Step {
			return ClusterStep(KindMembership, "", action.StoreMembership{Membership: state.Membership{Serial: n}})
		}, false},
		"waits for other nodes": {func(n int) Step {
			return WaitStep(KindReadiness, "", action.Ready{Nodes: []string{fmt.Sprint("w", n)}})
		}, false},
	} {
		var p Progress
		var err error
		for n := range 20 {
			err = p.Admit(c.attempt(n))
		}
		if errors.Is(err, ErrNoProgress) != c.stops {
			t.Errorf("%s: %v", name, err)
		}
	}
}
