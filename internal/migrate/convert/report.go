package convert

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/slipway-k8s/slipway/internal/lib/lists"
	"github.com/slipway-k8s/slipway/internal/migrate/convert/input"
)

// Report returns what the user must know, with what matters most first: the notes, then the fields that
// were left for a reason, and then those that import does not know. Unless every field is wanted, those with one
// reason share a line, and those without an effect are only counted.
func (r *Result) Report(everyField bool) string {
	var explained, unknown, idle []input.Field
	for _, f := range r.NotCarried {
		switch {
		case f.Idle:
			idle = append(idle, f)
		case f.Reason == "":
			unknown = append(unknown, f)
		default:
			explained = append(explained, f)
		}
	}
	lines := func(fields []input.Field, summarize func([]input.Field) []string) []string {
		if !everyField {
			return summarize(fields)
		}
		return lists.Map(fields, input.Field.String)
	}
	count := func([]input.Field) []string { return []string{"--verbose lists them."} }
	return section("Check these first", len(r.Notes), r.Notes) +
		section("Not carried over", len(explained), lines(explained, byReason)) +
		section("Not carried over, and unknown to import", len(unknown), lines(unknown, byFile)) +
		section("Empty, switched off, or only about "+r.Format+" itself", len(idle), lines(idle, count))
}

func section(title string, count int, lines []string) string {
	if count == 0 {
		return ""
	}
	return fmt.Sprintf("%s (%d):\n  %s\n\n", title, count, strings.Join(lines, "\n  "))
}

// byReason has a line for each reason in a file: its first field, and the last keys of the others, so that
// one feature does not hide behind another.
func byReason(fields []input.Field) (lines []string) {
	for _, group := range lists.GroupBy(fields, func(f input.Field) string { return f.File + "\n" + f.Reason }) {
		line, kinds := group[0], lists.GroupBy(group, lastKey)
		names := []string{line.Path}
		for _, kind := range kinds[1:] {
			names = append(names, lastKey(kind[0]))
		}
		line.Path = some(names, len(group))
		lines = append(lines, line.String())
	}
	return lines
}

var keyAtEnd = regexp.MustCompile(`([\w-]+)(\[[^\]]*\])*$`)

func lastKey(f input.Field) string {
	if match := keyAtEnd.FindStringSubmatch(f.Path); match != nil {
		return match[1]
	}
	return f.Path
}

// some joins the first few names of fields, and counts the rest of the total.
func some(names []string, total int) string {
	const most = 12
	names = names[:min(len(names), most)]
	if total > len(names) {
		return fmt.Sprintf("%s, and %d more", strings.Join(names, ", "), total-len(names))
	}
	return strings.Join(names, ", ")
}

// byFile has a line for each file, with the paths of its first fields.
func byFile(fields []input.Field) (lines []string) {
	for _, group := range lists.GroupBy(fields, func(f input.Field) string { return f.File }) {
		paths := lists.Map(group, func(f input.Field) string { return f.Path })
		lines = append(lines, input.Field{File: group[0].File, Path: some(paths, len(paths))}.String())
	}
	return lines
}
