package catalog_test

import (
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/slipway-k8s/slipway/internal/cli/ui"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile"
	"github.com/slipway-k8s/slipway/internal/plan"
	"github.com/slipway-k8s/slipway/internal/plan/action"
	"github.com/slipway-k8s/slipway/internal/plan/planner"
)

func printSummary(c *clusterfile.Cluster, d plan.Decision, diffs []plan.Diff) string {
	var text strings.Builder
	_ = ui.Plan{Cluster: c, Decision: d, Diffs: diffs}.PrintSummary(&text) // a builder takes all
	return text.String()
}

// summarise holds the summary of every plan in every story to its promises, and keeps it.
func (w *world) summarise(planner *planner.Planner, d plan.Decision) {
	if len(d.Steps) == 0 || len(d.Refusals) > 0 {
		w.shown = nil
		return
	}
	text := printSummary(w.goal().Cluster, d, planner.Diffs(w.observe(), d.Steps, w.files()))
	w.shown = strings.Split(strings.TrimSuffix(text, "\n"), "\n")
	tooWide := func(line string) bool { return utf8.RuneCountInString(line) > 80 }
	if len(w.shown) > 23 || slices.ContainsFunc(w.shown, tooWide) {
		w.t.Errorf("the summary does not fit a screen:\n%s", text)
	}
	if strings.Contains(text, secretMark) {
		w.t.Errorf("the summary shows a secret:\n%s", text)
	}
	stopsAPI := func(s plan.Step) bool { return s.Impact == plan.Outage || s.MayBeOutage }
	cutsTraffic := func(n plan.Note) bool { return n.Code == plan.CodePolicies }
	if outage := slices.ContainsFunc(d.Steps, stopsAPI) || slices.ContainsFunc(d.Notes, cutsTraffic); outage != strings.Contains(text, "!  OUTAGE") {
		w.t.Errorf("the summary is wrong about outages:\n%s", text)
	}
	loses := func(s plan.Step) bool { return s.PrunesData() || s.PrunesPods() }
	if slices.ContainsFunc(d.Steps, loses) && !strings.HasPrefix(w.shown[2], "  !  LOSS") {
		w.t.Errorf("the summary does not begin with the loss:\n%s", text)
	}
	if slices.ContainsFunc(d.Steps, plan.Step.PrunesPods) {
		w.checkVerboseNamesPods(d)
	}
}

// checkVerboseNamesPods makes sure that --verbose names each pod that a drain destroys, which a summary may only count.
func (w *world) checkVerboseNamesPods(d plan.Decision) {
	var text strings.Builder
	_ = ui.Plan{Cluster: w.goal().Cluster, Decision: d}.PrintAll(&text) // a builder takes all
	for _, step := range d.Steps {
		drain, _ := plan.ActionOf[action.DrainNode](step)
		for _, pod := range drain.Prunes {
			if !strings.Contains(text.String(), pod) {
				w.t.Errorf("--verbose does not name %s:\n%s", pod, &text)
			}
		}
	}
}
