package ui

import (
	"cmp"
	"io"
	"slices"
	"strings"

	"github.com/charmbracelet/x/ansi"

	"github.com/slipway-k8s/slipway/internal/lib/lists"
	"github.com/slipway-k8s/slipway/internal/plan"
	"github.com/slipway-k8s/slipway/internal/plan/summary"
)

const (
	screenWidth = 80
	// screenHeight leaves a terminal of 24 lines one for the question.
	screenHeight = 23
	// fewestRowLines is what the rows keep, however many notes there are.
	fewestRowLines = 5
)

// PrintSummary fits the plan on one screen. Dangers and totals are always there. The notes get the room that
// those and a few rows leave, and the rows get the rest. The changed lines of files and objects follow only if
// all of them fit, since a part could pass for the whole.
func (p Plan) PrintSummary(w io.Writer) error {
	s := summary.Of(p.Cluster, p.Decision, p.Diffs)
	head := append(wrap("", "", cmp.Or(p.Title, summary.Title(p.Cluster, p.Steps))), "")
	if len(s.Dangers) > 0 {
		head = append(append(head, dangerLines(s.Dangers)...), "")
	}
	closing := func(unseenDiffs int) []string {
		return slices.Concat([]string{""}, wrap("", "", p.totals()), wrap("", "", quorum(p.Quorum)+verboseHint(unseenDiffs)))
	}
	unseen := len(shareDiffs(p.Diffs))
	room := screenHeight - screenLines(p.Below) - len(head) - len(closing(unseen))

	rows := rowLines(s.Rows)
	isDanger := func(n plan.Note) bool { return n.Code == plan.CodeDrainDeletesData }
	notes := noteLines(lists.Without(p.shownNotes(), isDanger), room-min(len(slices.Concat(rows...)), fewestRowLines))
	room -= len(notes)
	body := fitRows(s.Rows, rows, room)
	if changes := changedLines(s.Diffs); len(body)+len(changes) <= room {
		body, unseen = append(body, changes...), 0
	}
	_, err := io.WriteString(w, strings.Join(slices.Concat(head, body, closing(unseen), notes), "\n")+"\n")
	return err
}

// screenLines counts the lines that a terminal needs for a text.
func screenLines(text string) int {
	return strings.Count(ansi.Hardwrap(text, screenWidth, true), "\n")
}

func verboseHint(unseenDiffs int) string {
	if unseenDiffs > 0 {
		return "Use --verbose for every step and " + count(unseenDiffs, "diff") + "."
	}
	return "Use --verbose for every step."
}

// fitRows leaves out rows from the middle, if it must. lines has those of each row.
func fitRows(rows []summary.Row, lines [][]string, room int) []string {
	shown := slices.Concat(lines...)
	for hidden := 1; len(shown) > room && hidden <= len(rows); hidden++ {
		first := (len(rows) - hidden + 1) / 2
		before, after := slices.Concat(lines[:first]...), slices.Concat(lines[first+hidden:]...)
		shown = slices.Concat(before, []string{gapLine(rows[first : first+hidden])}, after)
	}
	return shown
}

// gapLine stands for the rows that are left out, and says how many of them remove something or cannot be undone.
func gapLine(rows []summary.Row) string {
	marks := map[summary.Mark]int{}
	for _, row := range rows {
		marks[row.Mark]++
	}
	var grave []string
	if n := marks[summary.Removes]; n > 0 {
		grave = append(grave, count(n, "removal"))
	}
	if n := marks[summary.Binds]; n > 0 {
		grave = append(grave, count(n, "point")+" of no return")
	}
	text := count(len(rows), "more row")
	if len(grave) > 0 {
		text += ", with " + listText(grave)
	}
	return "     ... " + text + " ..."
}

// changedLines returns diffs without their context lines, which often differ between hosts even when the edit is the same.
func changedLines(diffs []plan.Diff) []string {
	bare := slices.Clone(diffs)
	for i := range bare {
		isContext := func(line string) bool { return strings.HasPrefix(line, " ") || strings.HasPrefix(line, "@@") }
		bare[i].Unified = strings.Join(slices.DeleteFunc(slices.Collect(strings.Lines(bare[i].Unified)), isContext), "")
	}
	var lines []string
	for _, alike := range shareDiffs(bare) {
		place := " on " + hostsText(summary.Hosts{Names: lists.Distinct(nodesOf(alike))})
		lines = append(lines, wrap("  ", "  ", alike[0].Path+strings.TrimSuffix(place, " on cluster"))...)
		for line := range strings.Lines(alike[0].Unified) {
			text := strings.ReplaceAll(Clean(strings.TrimSuffix(line, "\n")), "\t", " ")
			lines = append(lines, strings.Split(ansi.Hardwrap("    "+text, screenWidth, true), "\n")...)
		}
	}
	if len(lines) > 0 {
		lines = slices.Insert(lines, 0, "")
	}
	return lines
}

// Paragraph breaks a text into lines that fit the screen.
func Paragraph(text string) string { return strings.Join(wrap("", "  ", text), "\n") + "\n" }

// wrap breaks text between words only, so that a flag stays whole. It has one prefix for the first line, and one for the rest.
func wrap(first, rest, text string) []string {
	width := screenWidth - max(ansi.StringWidth(first), ansi.StringWidth(rest))
	var lines []string
	for _, word := range strings.Fields(Clean(text)) {
		if last := len(lines) - 1; last >= 0 && ansi.StringWidth(lines[last]+" "+word) <= width {
			lines[last] += " " + word
		} else {
			lines = append(lines, strings.Split(ansi.Hardwrap(word, width, false), "\n")...)
		}
	}
	for i := range lines {
		lines[i], first = first+lines[i], rest
	}
	return lines
}
