package ui

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/slipway-k8s/slipway/internal/plan"
)

// Plan shows the steps of a plan: those that stop nothing by host, then the
// others in the order in which they will run.
func Plan(w io.Writer, steps []plan.Step) error {
	var quiet, loud []plan.Step
	var bytes int64
	for _, step := range steps {
		if step.Impact == plan.None {
			quiet = append(quiet, step)
		} else {
			loud = append(loud, step)
		}
		for _, artifact := range step.Uploads() {
			bytes += artifact.Blob.Size
		}
	}
	first := map[string]int{"": len(steps)}
	for i, step := range slices.Backward(quiet) {
		if step.Node != "" {
			first[step.Node] = i
		}
	}
	slices.SortStableFunc(quiet, func(a, b plan.Step) int { return first[a.Node] - first[b.Node] })

	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	var text strings.Builder
	for _, step := range append(quiet, loud...) {
		reason := strings.ReplaceAll(Clean(step.Reason), "\n", " ")
		if step.Impact == plan.Outage {
			reason += "  [OUTAGE]"
		}
		fmt.Fprintf(&text, "  %s\t%s\t%s\n", cmp.Or(Clean(step.Node), "cluster"), step.Component, reason)
	}
	summary := []string{count(len(steps), "step")}
	if bytes > 0 {
		summary = append(summary, Bytes(bytes)+" to upload")
	}
	if len(loud) > 0 {
		summary = append(summary, fmt.Sprintf("%d stopping something that runs", len(loud)))
	}
	fmt.Fprintf(&text, "\nPlan: %s.\n", strings.Join(summary, ", "))
	if _, err := io.WriteString(table, text.String()); err != nil {
		return err
	}
	return table.Flush()
}

func count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", n, noun)
}
