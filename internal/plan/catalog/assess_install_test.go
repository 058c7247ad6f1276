package catalog_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/slipway-k8s/slipway/internal/plan"
)

func TestAnInstallAsksOnlyWhatTheProgramsMustJudge(t *testing.T) {
	for edit, want := range map[string][]string{
		"{}": nil,
		"{components: {kubelet: {config: {maxPods: 9}}, kubeProxy: {config: {oomScoreAdj: 0}}}}": {"kubelet cp1,w1,w2"},
		"{runtime: {patches: ['a = 1']}}":                                                    {"containerd cp1,w1,w2"},
		"{components: {kubeProxy: {config: {featureGates: {A: true}}}}}":                     {"kube-proxy cp1,w1,w2 unpacked"},
		"{components: {apiServer: {env: {A: b}}}}":                                           nil,
		"{components: {etcd: {args: {a: b}}, kubelet: {config: {featureGates: {A: true}}}}}": {"kubelet cp1,w1,w2", "etcd cp1 unpacked"},
	} {
		w := newWorld(t)
		w.do("nodes cp1 w1 w2")
		w.do("set " + edit)
		var got []string
		d := must(w.planner(nil).Assess(w.observe(), func(inquiry plan.Inquiry) plan.Answers {
			for _, trial := range inquiry.Trials {
				got = append(got, trial.Artifact.Name+" "+strings.Join(trial.Nodes, ",")+map[bool]string{true: " unpacked"}[trial.Unpack])
			}
			return plan.Answers{Failures: []string{"cannot ask"}}
		}))
		noted := slices.ContainsFunc(d.Notes, func(n plan.Note) bool { return strings.HasPrefix(n.Message, "cannot ask") })
		if !slices.Equal(got, want) || len(d.Refusals) > 0 || noted != (want != nil) {
			t.Errorf("%s: the trials are %q, want %q; refusals %v, notes %v", edit, got, want, d.Refusals, d.Notes)
		}
	}
}
