package ui

import (
	"slices"
	"strings"

	"github.com/charmbracelet/x/ansi"

	"github.com/slipway-k8s/slipway/internal/lib/lists"
	"github.com/slipway-k8s/slipway/internal/plan"
)

// noteLines prints a note once if it is the same for several nodes. If the lines exceed the room, it prints one note for
// each code. If they still do, it prints only the beginning of each.
func noteLines(notes []plan.Note, room int) []string {
	if lines := foldNotes(lists.GroupBy(notes, withoutNode)); len(lines) <= room {
		return lines
	}
	byCode := lists.GroupBy(notes, func(n plan.Note) plan.Code { return n.Code })
	if lines := foldNotes(byCode); len(lines) <= room || len(notes) == 0 {
		return lines
	}
	slices.SortStableFunc(byCode, func(a, b []plan.Note) int { return urgency(b[0]) - urgency(a[0]) })
	var lines []string
	for _, alike := range byCode[:min(len(byCode), max(room-1, 0))] {
		lines = append(lines, ansi.Truncate("Note: "+oneLine(alike[0].Message), screenWidth, "..."))
	}
	return append(lines, "Use --verbose for "+count(len(notes), "note")+" in full.")
}

// urgency is highest for a note about harm that the run may do, and lowest for work that the operator has deferred.
func urgency(n plan.Note) int {
	switch {
	case slices.Contains([]plan.Code{plan.CodePolicies, plan.CodeKeysRevived, plan.CodeNotCarriedOver}, n.Code):
		return 2
	case n.Deferred:
		return 0
	}
	return 1
}

func withoutNode(n plan.Note) string { return strings.ReplaceAll(n.Message, n.Node, "") }

// foldNotes shows the first note of each group, and says where the others are.
func foldNotes(groups [][]plan.Note) []string {
	var lines []string
	for _, alike := range groups {
		first := "Note: "
		for line := range strings.Lines(alike[0].Message) {
			lines, first = append(lines, wrap(first, "  ", line)...), "  "
		}
		if len(alike) > 1 {
			lines = append(lines, wrap("  ", "  ", others(alike))...)
		}
	}
	return lines
}

// others stands for all notes but the first. It extends the first one's advice only to nodes that have the same,
// since the advice may be to remove the node.
func others(notes []plan.Note) string {
	nodes := lists.Map(notes[1:], func(n plan.Note) string { return n.Node })
	more := "--verbose has " + count(len(nodes), "more note") + " of this kind"
	switch {
	case slices.Contains(nodes, ""):
		return more
	case len(lists.GroupBy(notes, withoutNode)) > 1:
		return more + ", on " + listText(lists.Distinct(nodes))
	}
	return "Likewise for " + listText(lists.Distinct(nodes))
}
