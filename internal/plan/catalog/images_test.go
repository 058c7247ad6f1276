package catalog_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/slipway-k8s/slipway/internal/component"
	"github.com/slipway-k8s/slipway/internal/model/release"
	"github.com/slipway-k8s/slipway/internal/plan"
	"github.com/slipway-k8s/slipway/internal/plan/action"
	"github.com/slipway-k8s/slipway/internal/plan/planner"
)

func TestImagesThatABundleCarries(t *testing.T) {
	const web, agent = "docker.io/library/web:1", "docker.io/team/agent:1"
	w := newWorld(t)
	w.listed = []string{"cp1", "w1"}
	w.file = merge(w.file, "{services: [{name: agent, image: 'team/agent:1', nodes: [worker]}]}")
	carried := release.Set{release.NamedImage(web, "arm64"), release.NamedImage(web, "amd64"), release.NamedImage(agent, "amd64")}
	for i := range carried {
		carried[i].Digest = carried[i].Item()
	}
	// apply returns which host got which of these, and the refusals.
	apply := func(extraImages component.ExtraImages) (got []string, refusals []plan.Refusal) {
		goal := w.goal()
		goal.ExtraImages = &extraImages
		d := must(planner.New(goal, applyWith(nil)).Assess(w.observe(), w.inquire))
		if len(d.Refusals) > 0 {
			return nil, d.Refusals
		}
		for _, step := range d.Steps {
			step.Predict(&w.state)
			for _, act := range step.Actions {
				switch a := act.(type) {
				case action.PutImage:
					if a.Artifact.Reference != "" {
						got = append(got, step.Node+" "+a.Artifact.Item())
					}
				case action.PullImage:
					got = append(got, step.Node+" pulls "+a.Ref)
				case action.Prune:
					got = append(got, step.Node+" prunes "+strings.Join(a.Images, " "))
				}
			}
		}
		slices.Sort(got)
		return got, nil
	}
	if _, refusals := apply(component.ExtraImages{Addons: []string{"web:1"}, Carried: carried[2:], Whole: true}); len(refusals) != 1 || !strings.Contains(refusals[0].Reason, web) {
		t.Errorf("for an image that a whole bundle lacks: %v", refusals)
	}
	for _, c := range []struct {
		name        string
		extraImages component.ExtraImages
		want        []string
	}{
		{"an install", component.ExtraImages{Addons: []string{"web:1"}, Carried: carried, Whole: true},
			[]string{"cp1 image " + web + " for amd64", "w1 image " + web + " for amd64", "w1 image " + agent + " for amd64"}},
		{"a bundle that no longer has them", component.ExtraImages{Addons: []string{"web:1"}, Whole: true}, nil},
		{"add-ons that cannot be read", component.ExtraImages{Unsure: true}, nil},
		{"an add-on that has gone", component.ExtraImages{}, []string{"cp1 prunes " + web, "w1 prunes " + web}},
	} {
		if got, refusals := apply(c.extraImages); !slices.Equal(got, c.want) || refusals != nil {
			t.Errorf("%s: got %q, want %q (%v)", c.name, got, c.want, refusals)
		}
	}
}
