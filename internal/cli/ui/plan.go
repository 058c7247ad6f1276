package ui

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/slipway-k8s/slipway/internal/lib/lists"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile"
	"github.com/slipway-k8s/slipway/internal/plan"
	"github.com/slipway-k8s/slipway/internal/plan/summary"
)

// Plan is what an operator is asked to approve.
type Plan struct {
	Cluster *clusterfile.Cluster
	// Title says what the command does. Without one, the steps tell.
	Title string
	plan.Decision
	Diffs []plan.Diff
	// HideNotes is for a command that prints them later.
	HideNotes bool
	// Below is what the command prints after the plan. A summary leaves room for it.
	Below string
}

func (p Plan) shownNotes() []plan.Note {
	if p.HideNotes {
		return nil
	}
	return p.Notes
}

// PrintAll shows every diff, every step in the order in which they run, and every note.
func (p Plan) PrintAll(w io.Writer) error {
	var text strings.Builder
	for _, step := range p.Steps {
		reason := oneLine(step.Reason)
		if step.Impact == plan.Outage {
			reason += "  [OUTAGE]"
		}
		fmt.Fprintf(&text, "  %s\t%s\t%s\n", cmp.Or(Clean(step.Node), "cluster"), step.Component(), reason)
	}
	fmt.Fprintf(&text, "\n%s\n%s", p.totals(), quorum(p.Quorum))
	_, err := io.WriteString(w, Clean(diffText(p.Diffs))+table(text.String()))
	Notes(w, p.shownNotes())
	return err
}

// Notes prints each note whole.
func Notes(w io.Writer, notes []plan.Note) {
	for _, note := range notes {
		fmt.Fprintln(w, "Note:", Clean(note.Message))
	}
}

func (p Plan) totals() string {
	t := summary.Count(p.Steps)
	parts := []string{count(t.Steps, "step")}
	if t.Bytes > 0 {
		parts = append(parts, Bytes(t.Bytes)+" to upload")
	}
	for _, kind := range []struct {
		n    int
		noun string
	}{
		{t.Restarts, "restart"}, {t.Drains, "drain"}, {t.Reboots, "reboot"}, {t.MembershipChanges, "membership change"},
		{t.Outages, "outage"}, {t.PossibleOutages, "possible outage"},
	} {
		if kind.n > 0 {
			parts = append(parts, count(kind.n, kind.noun))
		}
	}
	serving := p.Quorum != nil && p.Quorum.Margin >= 0
	mayCutTraffic := slices.ContainsFunc(p.Notes, func(n plan.Note) bool { return n.Code == plan.CodePolicies })
	if serving && !mayCutTraffic && t.Outages+t.PossibleOutages == 0 {
		parts = append(parts, "no outage")
	}
	return "Plan: " + strings.Join(parts, ", ") + "."
}

// quorum is empty while the cluster has no etcd yet.
func quorum(q *plan.Quorum) string {
	switch {
	case q == nil:
		return ""
	case q.Margin < 0:
		return fmt.Sprintf("etcd has no quorum: %d of %d voters are seen to serve.\n", q.Serving, q.Voters)
	case q.Serving < q.Voters:
		return fmt.Sprintf("Only %d of etcd's %d members serve, and it can lose %d more.\n", q.Serving, q.Voters, q.Margin)
	case q.Margin == 0:
		return "etcd cannot lose a member.\n"
	}
	return fmt.Sprintf("etcd can lose %d of %d members.\n", q.Margin, q.Voters)
}

// shareDiffs groups each change with those that are the same on other nodes.
func shareDiffs(diffs []plan.Diff) [][]plan.Diff {
	return lists.GroupBy(diffs, func(d plan.Diff) plan.Diff { return plan.Diff{Path: d.Path, Unified: d.Unified} })
}

func nodesOf(diffs []plan.Diff) []string {
	return lists.Map(diffs, func(d plan.Diff) string { return cmp.Or(d.Node, "cluster") })
}

func diffText(diffs []plan.Diff) string {
	var text strings.Builder
	for _, alike := range shareDiffs(diffs) {
		fmt.Fprintf(&text, "--- %s:%s\n+++ %[1]s:%[2]s\n%s\n", strings.Join(nodesOf(alike), ","), alike[0].Path, alike[0].Unified)
	}
	return text.String()
}
