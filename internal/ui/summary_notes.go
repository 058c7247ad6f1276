package ui

import (
	"slices"
	"strings"

	"github.com/slipway-k8s/slipway/internal/plan"
)

// noteLines gives a note that is the same for several nodes once. If that takes more than the room, it gives one of each code.
func noteLines(notes []plan.Note, room int) []string {
	lines := foldNotes(notes, func(n plan.Note) string { return strings.ReplaceAll(n.Message, n.Node, "") })
	if len(lines) > room {
		lines = foldNotes(notes, func(n plan.Note) string { return string(n.Code) })
	}
	return lines
}

// foldNotes shows the first note of each kind, and says where the others are.
func foldNotes(notes []plan.Note, kindOf func(plan.Note) string) []string {
	var kinds []string
	alike := map[string][]plan.Note{}
	for _, note := range notes {
		kind := kindOf(note)
		if alike[kind] == nil {
			kinds = append(kinds, kind)
		}
		alike[kind] = append(alike[kind], note)
	}
	var lines []string
	for _, kind := range kinds {
		first := "Note: "
		for line := range strings.Lines(alike[kind][0].Message) {
			lines, first = append(lines, wrap(first, "  ", line)...), "  "
		}
		if len(alike[kind]) > 1 {
			lines = append(lines, wrap("  ", "  ", likewise(alike[kind]))...)
		}
	}
	return lines
}

// likewise stands for all notes but the first.
func likewise(notes []plan.Note) string {
	var nodes []string
	for _, note := range notes {
		nodes = append(nodes, note.Node)
	}
	if onePerNode := len(distinct(nodes)) == len(nodes) && !slices.Contains(nodes, ""); onePerNode {
		return "Likewise for " + listText(nodes[1:])
	}
	return "--verbose has " + count(len(notes)-1, "more note") + " of this kind"
}
