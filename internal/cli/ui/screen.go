package ui

import (
	"fmt"
	"strings"

	"github.com/charmbracelet/x/ansi"
)

// Screen returns what replaces all that a terminal shows with a text. Of one that is too long it keeps the start and the end.
func Screen(text string, width, height int) string {
	lines := strings.Split(strings.TrimSuffix(ansi.Hardwrap(text, width, true), "\n"), "\n")
	if room := max(height-2, 2); len(lines) > room+1 {
		lines = append(append(lines[:room/2:room/2], fmt.Sprintf("(%d more lines)", len(lines)-room)), lines[len(lines)-(room-room/2):]...)
	}
	return ansi.CursorHomePosition + ansi.EraseScreenBelow + strings.Join(lines, "\n") + "\n"
}
