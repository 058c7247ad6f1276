package catalog_test

import (
	"slices"
	"testing"

	"github.com/slipway-k8s/slipway/internal/model/state"
	"github.com/slipway-k8s/slipway/internal/plan"
	"github.com/slipway-k8s/slipway/internal/plan/action"
	"github.com/slipway-k8s/slipway/internal/plan/planner"
)

func TestOnlyARestartThatAFailedJoinWouldMakeAnOutageIsApprovedAsOne(t *testing.T) {
	for _, c := range []struct {
		members, edit string
		flags         []string
		want          bool
	}{
		{"cp1", "etcd: {args: {log-level: warn}}", []string{"--allow-outage"}, true},
		{"cp1", "etcd: {args: {log-level: warn}}", nil, false},
		{"cp1", "scheduler: {args: {v: '1'}}", []string{"--allow-outage"}, false},
		{"cp1 cp2 cp3", "etcd: {args: {log-level: warn}}", []string{"--allow-outage"}, false},
	} {
		w := newWorld(t)
		w.do("running " + c.members)
		w.do("nodes cp1 cp2 cp3 cp4")
		w.do("set {components: {" + c.edit + "}}")
		steps := w.assess(w.planner(c.flags)).Steps
		outage := steps[slices.IndexFunc(steps, plan.Step.Rolls)]
		if outage.Impact = plan.Outage; plan.Approve(steps).Covers(outage) != c.want {
			t.Errorf("%+v: %v is approved as an outage: %v", c, outage, !c.want)
		}
	}
}

func TestAFailingWriteLetsTheCorrectionOfAnAddonPass(t *testing.T) {
	for name, c := range map[string]struct {
		found state.Addon
		want  string
	}{
		"a removal":  {state.Addon{Gone: true}, "done"},
		"a change":   {state.Addon{Task: "upgrade"}, "done"},
		"no new one": {state.Addon{New: true, Task: "install"}, "failed in cluster coredns: apply Service kube-dns"},
	} {
		w := newWorld(t)
		w.do("running cp1")
		w.do("object Service/kube-dns")
		w.state.Addons, w.faults = map[string]state.Addon{"policy": c.found}, []*breakage{{component: "coredns", until: "/add-on policy"}}
		goal := w.goal()
		if goal.Addons = []action.Addon{}; !c.found.Gone {
			goal.Addons = []action.Addon{{Name: "policy"}}
		}
		if rounds, end := w.run(planner.New(goal, applyWith(nil)), func(plan.Step) bool { return true }); !slices.Equal(end, []string{c.want}) {
			t.Errorf("%s: the run %q ends with %q, want %q", name, rounds, end, c.want)
		}
	}
}
