package ui

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/charmbracelet/x/ansi"

	"github.com/slipway-k8s/slipway/internal/plan"
	"github.com/slipway-k8s/slipway/internal/plan/summary"
)

const (
	screenWidth = 80
	// screenHeight leaves a terminal of 24 lines one for the question.
	screenHeight = 23
	// fewestRowLines is what the rows keep, however many dangers and notes there are.
	fewestRowLines = 5
)

// PrintSummary fits the plan on one screen. Dangers, totals and each kind of note are always there. The rows
// get the room that those leave. The changed lines of files and objects follow only if all of them fit,
// since a part could pass for the whole.
func (p Plan) PrintSummary(w io.Writer) error {
	s := summary.Of(p.Cluster, p.Steps, p.Diffs)
	head := append(wrap("", "", cmp.Or(p.Title, summary.Title(p.Cluster, p.Steps))), "")
	if len(s.Dangers) > 0 {
		head = append(append(head, dangerLines(s.Dangers)...), "")
	}
	const closingLines = 3
	notes := noteLines(p.Notes, screenHeight-len(head)-fewestRowLines-closingLines)
	foot := func(unseenDiffs int) []string {
		return slices.Concat([]string{""}, wrap("", "", p.totals()), wrap("", "", p.margin()+verboseHint(unseenDiffs)), notes)
	}

	unseen := len(shareDiffs(p.Diffs))
	room := screenHeight - len(head) - len(foot(unseen))
	body := fitRows(rowLines(s.Rows), max(room, fewestRowLines))
	if changes := changedLines(s.Diffs); len(body)+len(changes) <= room {
		body, unseen = append(body, changes...), 0
	}
	_, err := io.WriteString(w, strings.Join(slices.Concat(head, body, foot(unseen)), "\n")+"\n")
	return err
}

func verboseHint(unseenDiffs int) string {
	if unseenDiffs > 0 {
		return "Use --verbose for every step and " + count(unseenDiffs, "diff") + "."
	}
	return "Use --verbose for every step."
}

// fitRows leaves out rows from the middle, if it must.
func fitRows(rows [][]string, room int) []string {
	lines := slices.Concat(rows...)
	for hidden := 1; len(lines) > room && hidden <= len(rows); hidden++ {
		first := (len(rows) - hidden + 1) / 2
		gap := fmt.Sprintf("     ... %s ...", count(hidden, "more row"))
		lines = slices.Concat(slices.Concat(rows[:first]...), []string{gap}, slices.Concat(rows[first+hidden:]...))
	}
	return lines
}

// changedLines leaves out the context, in which alone the same edit often differs from host to host.
func changedLines(diffs []plan.Diff) []string {
	bare := slices.Clone(diffs)
	for i := range bare {
		isContext := func(line string) bool { return strings.HasPrefix(line, " ") || strings.HasPrefix(line, "@@") }
		bare[i].Unified = strings.Join(slices.DeleteFunc(slices.Collect(strings.Lines(bare[i].Unified)), isContext), "")
	}
	var lines []string
	for _, d := range shareDiffs(bare) {
		place := " on " + hostsText(summary.Hosts{Names: distinct(d.nodes)})
		lines = append(lines, wrap("  ", "  ", d.path+strings.TrimSuffix(place, " on cluster"))...)
		for line := range strings.Lines(d.unified) {
			text := strings.ReplaceAll(Clean(strings.TrimSuffix(line, "\n")), "\t", " ")
			lines = append(lines, strings.Split(ansi.Hardwrap("    "+text, screenWidth, true), "\n")...)
		}
	}
	if len(lines) > 0 {
		lines = slices.Insert(lines, 0, "")
	}
	return lines
}

// distinct drops repeats, and keeps the order.
func distinct(names []string) []string {
	seen := map[string]bool{}
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool {
		repeats := seen[name]
		seen[name] = true
		return repeats
	})
}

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
