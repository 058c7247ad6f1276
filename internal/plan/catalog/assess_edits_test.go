package catalog_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/slipway-k8s/slipway/internal/plan"
)

func TestAnEditAsksWhatWouldBeIgnored(t *testing.T) {
	const kubelet, patch = "set {components: {kubelet: {config: {maxPods: 9}}}}", "set {runtime: {patches: ['a = 1']}}"
	for name, c := range map[string]struct{ commands, want []string }{
		"the kubelet's configuration": {[]string{kubelet}, []string{"kubelet 1.34.3 cp1,w1 stored"}},
		"a patch":                     {[]string{patch}, []string{"containerd cp1,w1 stored"}},
		"no edit":                     {[]string{kubelet, patch, "apply"}, nil},
		"another component":           {[]string{kubelet, "apply", "set {components: {scheduler: {args: {v: '2'}}}}"}, nil},
		"a new node":                  {[]string{kubelet, "apply", "nodes cp1 w1 w2"}, []string{"kubelet 1.34.3 w2 stored"}},
		// The field may be one that only the new kubelet knows.
		"with an upgrade": {[]string{kubelet, "bundle 1.34.4", "set {kubernetes: v1.34.4}"}, []string{"kubelet 1.34.4 cp1,w1"}},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			for _, command := range append([]string{"running cp1 w1"}, c.commands...) {
				w.do(command)
			}
			var got []string
			d := must(w.planner([]string{"--allow-outage"}).Assess(w.observe(), func(inquiry plan.Inquiry) (found plan.Answers) {
				for _, trial := range inquiry.Trials {
					words := []string{trial.Artifact.Name, strings.Join(trial.Nodes, ",")}
					if trial.Artifact.Name == "kubelet" {
						words = slices.Insert(words, 1, trial.Artifact.Version)
					}
					if trial.Stored != "" {
						words = append(words, "stored")
					}
					got, found.Objections = append(got, strings.Join(words, " ")), append(found.Objections, "it would ignore a")
				}
				return found
			}))
			if !slices.Equal(got, c.want) || len(d.Refusals) != len(c.want) {
				t.Errorf("the trials are %q, want %q; refusals %v", got, c.want, d.Refusals)
			}
		})
	}
}
