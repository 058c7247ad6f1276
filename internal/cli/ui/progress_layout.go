package ui

import (
	"cmp"
	"strings"
	"time"

	"github.com/charmbracelet/x/ansi"

	"github.com/slipway-k8s/slipway/internal/model/event"
)

// Widths, in cells.
const (
	liveMaxWidth   = 120 // beyond this, a time is too far from its step
	liveMinMessage = 16  // names are cut to leave the message this much
	liveBarWidth   = 12
	liveBarFrom    = 70 // a narrower line shows the bytes without a bar
	liveTimeWidth  = 6
)

// Parameters of Select Graphic Rendition.
const (
	sgrFaint = "2"
	sgrRed   = "31"
	sgrGreen = "32"
	sgrCyan  = "36"
)

var liveSpinner = []rune("⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏")

// liveLayout makes the lines of the live view. None is wider than asked.
type liveLayout struct {
	color bool
	// The widest names so far.
	node, component int
}

func (l *liveLayout) admit(s *runningStep) {
	l.node = max(l.node, ansi.StringWidth(s.node))
	l.component = max(l.component, ansi.StringWidth(s.component))
}

func (l *liveLayout) finished(s *runningStep, end event.Event, width int) string {
	if end.Kind == event.Failed {
		return l.row(l.paint(sgrRed, "✗"), s, firstLineOf(end.Message), "", end.Seconds, width)
	}
	return l.row(l.paint(sgrGreen, "✓"), s, s.reason, "", end.Seconds, width)
}

func (l *liveLayout) running(s *runningStep, frame int, now time.Time, width int) string {
	var upload string
	if s.waiting == "" {
		upload = l.upload(s, width)
	}
	mark := l.paint(sgrCyan, string(liveSpinner[frame%len(liveSpinner)]))
	return l.row(mark, s, cmp.Or(s.waiting, s.reason), upload, now.Sub(s.started).Seconds(), width)
}

func (l *liveLayout) upload(s *runningStep, width int) string {
	if s.total <= 0 {
		if s.bytes > 0 {
			return Bytes(s.bytes)
		}
		return ""
	}
	sent := min(max(s.bytes, 0), s.total)
	// Padded to its final width, so that the bar stands still.
	count := padCellsLeft(bytesOf(sent, s.total), len(bytesOf(s.total, s.total)))
	if width < liveBarFrom {
		return count
	}
	full := int(float64(sent) / float64(s.total) * liveBarWidth)
	return l.paint(sgrCyan, strings.Repeat("━", full)) + l.paint(sgrFaint, strings.Repeat("─", liveBarWidth-full)) + " " + count
}

// row gives up, as room runs out, the message's end and then the names' ends.
func (l *liveLayout) row(mark string, s *runningStep, message, upload string, seconds float64, width int) string {
	width = min(width, liveMaxWidth)
	right := " " + l.paint(sgrFaint, padCellsLeft(elapsedText(seconds), liveTimeWidth))
	if upload != "" {
		right = "  " + upload + right
	}
	left := "  " + mark + " "
	room := max(0, width-ansi.StringWidth(left)-ansi.StringWidth(right))

	node, component := l.node, l.component
	if excess := node + 2 + component + 2 + liveMinMessage - room; excess > 0 && upload == "" {
		node, component = shrinkColumns(node, component, excess)
	}
	text := padCells(cutCells(s.node, node), node) + "  "
	if component > 0 {
		text += padCells(cutCells(s.component, component), component) + "  "
	}
	text = strings.TrimRight(text+message, " ")
	return cutCells(left+padCells(cutCells(text, room), room)+right, width)
}

// shrinkColumns takes up to excess cells from whichever column is wider, but
// leaves each enough to tell names apart.
func shrinkColumns(a, b, excess int) (int, int) {
	const least = 14
	for ; excess > 0 && max(a, b) > least; excess-- {
		if a > b {
			a--
		} else {
			b--
		}
	}
	return a, b
}

// notice breaks text into lines and cuts nothing, since it is shown only here.
func (l *liveLayout) notice(text string, width int) []string {
	if width < 1 {
		return nil
	}
	text = strings.ReplaceAll(text, "\t", " ")
	// Wrap may leave a hyphen past the limit.
	return strings.Split(ansi.Hardwrap(ansi.Wrap(text, width, ""), width, true), "\n")
}

func (l *liveLayout) paint(sgr, text string) string {
	if !l.color || text == "" {
		return text
	}
	return "\x1b[" + sgr + "m" + text + ansi.ResetStyle
}

func cutCells(s string, width int) string { return ansi.Truncate(s, width, "…") }

func padCells(s string, width int) string {
	return s + strings.Repeat(" ", max(0, width-ansi.StringWidth(s)))
}

func padCellsLeft(s string, width int) string {
	return strings.Repeat(" ", max(0, width-ansi.StringWidth(s))) + s
}
