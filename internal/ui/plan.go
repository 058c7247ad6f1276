package ui

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/slipway-k8s/slipway/internal/plan"
)

// Plan shows what changes, and then the steps: those that stop nothing by host,
// and the others in the order in which they will run.
func Plan(w io.Writer, d plan.Decision, diffs []plan.Diff) error {
	if _, err := io.WriteString(w, Clean(diffText(diffs))); err != nil {
		return err
	}
	steps := d.Steps
	var quiet, loud []plan.Step
	var bytes int64
	for _, step := range steps {
		if step.Impact == plan.None && !step.OnAddon() {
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
	for _, kind := range []struct {
		impact plan.Impact
		noun   string
	}{{plan.Restart, "restart"}, {plan.Drain, "drain"}, {plan.Membership, "membership change"}, {plan.Outage, "outage"}} {
		if n := len(slices.DeleteFunc(slices.Clone(loud), func(s plan.Step) bool { return s.Impact != kind.impact })); n > 0 {
			summary = append(summary, count(n, kind.noun))
		}
	}
	fmt.Fprintf(&text, "\nPlan: %s.\n", strings.Join(summary, ", "))
	if d.Quorum != nil {
		text.WriteString(quorum(*d.Quorum))
	}
	return table(w, text.String())
}

func quorum(q plan.Quorum) string {
	if q.Margin < 0 {
		return fmt.Sprintf("etcd has no quorum: %d of %d voters are seen to serve.\n", q.Serving, q.Voters)
	}
	return fmt.Sprintf("etcd's quorum margin is %d: %d of %d voters serve.\n", q.Margin, q.Serving, q.Voters)
}

// diffText shows a change that is the same on several nodes once.
func diffText(diffs []plan.Diff) string {
	nodes := map[plan.Diff][]string{}
	var order []plan.Diff
	for _, d := range diffs {
		key := plan.Diff{Path: d.Path, Unified: d.Unified}
		if nodes[key] == nil {
			order = append(order, key)
		}
		nodes[key] = append(nodes[key], cmp.Or(d.Node, "cluster"))
	}
	var text strings.Builder
	for _, d := range order {
		fmt.Fprintf(&text, "--- %s:%s\n+++ %[1]s:%[2]s\n%s\n", strings.Join(nodes[d], ","), d.Path, d.Unified)
	}
	return text.String()
}

func count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", n, noun)
}
