package catalog_test

import (
	"slices"

	"github.com/slipway-k8s/slipway/internal/plan"
)

// checkAdvice holds what a story has brought about to the same rule.
func checkAdvice(notes []plan.Note, refusals []plan.Refusal) {
	for _, r := range refusals {
		if r.Remedy == "" {
			panic("no remedy: " + r.Reason)
		}
		notes = append(slices.Clip(notes), r.Note(" "))
	}
	for _, n := range notes {
		if n.WithRemedy().Remedy == "" || !slices.ContainsFunc(plan.Codes, func(info plan.CodeInfo) bool { return info.Code == n.Code }) {
			panic("no code or no remedy: " + n.Message)
		}
	}
}
