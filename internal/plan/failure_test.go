package plan

import (
	"slices"
	"testing"

	"github.com/slipway-k8s/slipway/internal/state"
)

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
		goal := w.goal(nil)
		if goal.Addons = []Addon{}; !c.found.Gone {
			goal.Addons = []Addon{{Name: "policy"}}
		}
		if rounds, end := w.run(New(goal), func(Step) bool { return true }); !slices.Equal(end, []string{c.want}) {
			t.Errorf("%s: the run %q ends with %q, want %q", name, rounds, end, c.want)
		}
	}
}
