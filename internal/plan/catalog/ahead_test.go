package catalog_test

import (
	"encoding/json"
	"slices"
	"testing"

	"github.com/slipway-k8s/slipway/internal/component"
	"github.com/slipway-k8s/slipway/internal/model/daemon"
	"github.com/slipway-k8s/slipway/internal/model/layout"
	"github.com/slipway-k8s/slipway/internal/plan"
)

// backends names the hosts to which a host's balancer leads.
func (w *world) backends(name string) []string {
	var config daemon.BalancerConfig
	must(config, json.Unmarshal(w.contents[w.host(name).Files[layout.Config+"/balancer.json"].Digest], &config))
	return slices.DeleteFunc(slices.Clone(w.listed), func(other string) bool {
		return !slices.Contains(config.Backends, w.address(other).String()+":6443")
	})
}

func TestAHostDemotedWhileAheadAlwaysReachesANewAPIServerAndNoOldOne(t *testing.T) {
	for name, story := range map[string][]string{
		"alone ahead":    {"apply --kill-at=cp2:DrainNode"},
		"ahead with cp2": {"apply --kill-at=cp3:DrainNode"},
		// Hosts that cannot be drained get the new API server, and keep their kubelets.
		"no other is ahead": {"apply --kill-at=cp2:DrainNode", "not-ready cp2 cp3"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			upgrade := []string{"bundle 1.33.4", "set {kubernetes: v1.33.4}", "running cp1 cp2 cp3 w1", "set {kubernetes: v1.34.3}"}
			for _, command := range slices.Concat(upgrade, story, []string{"set-node cp1 {role: worker}"}) {
				w.do(command)
			}
			if got := w.backends("cp1"); !slices.Equal(got, []string{"cp1"}) {
				t.Fatalf("while cp1 is ahead, its balancer leads to %v", got)
			}
			check := func(when string) {
				var versions []string
				for _, server := range w.backends("cp1") {
					if p := w.host(server).Processes[component.APIServer]; p.Running {
						versions = append(versions, p.Artifact.Version)
					}
				}
				if !slices.Equal(slices.Compact(versions), []string{"1.34.3"}) {
					t.Errorf("%s, cp1's balancer leads to %v, and the API servers that run there are %v", when, w.backends("cp1"), versions)
				}
			}
			planner := w.planner([]string{"--allow-outage"}) // two members are left
			_, end := w.run(planner, func(step plan.Step) bool {
				w.checkStep(planner, step)
				check("before " + step.String())
				return true
			})
			if got := w.backends("cp1"); !slices.Equal(end, []string{"done"}) || !slices.Equal(got, []string{"cp2", "cp3"}) {
				t.Errorf("the run ends with %q, and cp1's balancer leads to %v", end, got)
			}
		})
	}
}
