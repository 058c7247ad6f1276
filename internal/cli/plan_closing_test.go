package cli

import (
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/slipway-k8s/slipway/internal/model/state"
	"github.com/slipway-k8s/slipway/internal/plan"
	"github.com/slipway-k8s/slipway/internal/plan/action"
)

func TestWhatFollowsAPlanFitsTheScreenAndNamesEachConsent(t *testing.T) {
	namespace := state.AddonObject{ObjectRef: state.ObjectRef{Kind: "Namespace", Name: "shop"}}
	text := new(planOptions).closingText(plan.Decision{
		Downgrades: slices.Repeat([]string{"kube-apiserver 1.34.5 → 1.34.3"}, 4),
		Steps: []plan.Step{
			{Impact: plan.Outage, Actions: []action.Action{action.DrainNode{Prunes: []string{"default/debug"}}}},
			{Actions: []action.Action{action.ApplyAddon{Prunes: []state.AddonObject{namespace}}}},
		},
	})
	for _, want := range []string{"--allow outage", "--allow downgrade", "volumes, so apply needs --allow prune-data", "controller, so apply needs"} {
		if !strings.Contains(text, want) {
			t.Errorf("%q is not in:\n%s", want, text)
		}
	}
	for line := range strings.SplitSeq(text, "\n") {
		if utf8.RuneCountInString(line) > 80 {
			t.Errorf("%q is too wide", line)
		}
	}
}
