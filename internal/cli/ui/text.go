package ui

import (
	"fmt"
	"strconv"
	"strings"
	"text/tabwriter"
	"unicode"

	"github.com/charmbracelet/x/ansi"
)

// Clean makes text from a host safe for a terminal. It strips escape sequences,
// marks that reorder text, and all control characters but newline and tab.
func Clean(s string) string {
	return strings.Map(func(r rune) rune {
		if r != '\n' && r != '\t' && (unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r)) {
			return -1
		}
		return r
	}, ansi.Strip(strings.ToValidUTF8(s, "\uFFFD")))
}

// firstLineOf returns the first line of s that is not blank, clean and without tabs.
func firstLineOf(s string) string {
	line, _, _ := strings.Cut(strings.TrimSpace(Clean(s)), "\n")
	return strings.TrimSpace(strings.ReplaceAll(line, "\t", " "))
}

// Bytes formats a size in binary units: "512 B", "34.2 MiB".
func Bytes(n int64) string {
	size, name := byteUnit(n)
	return inByteUnit(n, size) + " " + name
}

// bytesOf formats a part of total in the unit of total: "34.2/120.5 MiB".
func bytesOf(n, total int64) string {
	size, _ := byteUnit(total)
	return inByteUnit(n, size) + "/" + Bytes(total)
}

func byteUnit(n int64) (size float64, name string) {
	size, name = 1, "B"
	for _, larger := range []string{"KiB", "MiB", "GiB", "TiB", "PiB", "EiB"} {
		if float64(n)/size < 1023.95 { // more would round to 1024.0
			break
		}
		size, name = size*1024, larger
	}
	return size, name
}

func inByteUnit(n int64, size float64) string {
	if size == 1 {
		return strconv.FormatInt(n, 10)
	}
	return fmt.Sprintf("%.1f", float64(n)/size)
}

// elapsedText formats a step's time: "9.8s", "2m05s", "1h02m".
func elapsedText(seconds float64) string {
	whole := int(seconds + 0.5)
	switch {
	case seconds < 59.95:
		return fmt.Sprintf("%.1fs", max(seconds, 0))
	case whole < 3600:
		return fmt.Sprintf("%dm%02ds", whole/60, whole%60)
	default:
		return fmt.Sprintf("%dh%02dm", whole/3600, whole/60%60)
	}
}

// table aligns the tab-separated columns of text, which may come from hosts.
func table(text string) string {
	var aligned strings.Builder
	columns := tabwriter.NewWriter(&aligned, 0, 0, 2, ' ', 0)
	fmt.Fprint(columns, Clean(text))
	columns.Flush()
	return aligned.String()
}

func oneLine(text string) string { return strings.Join(strings.Fields(Clean(text)), " ") }

func count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", n, noun)
}
