package ui

import (
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/slipway-k8s/slipway/internal/model/state"
)

// Queue shows the reboots and repairs that have yet to end.
func Queue(w io.Writer, q state.Queue) error {
	var text strings.Builder
	if len(q.Entries) == 0 {
		text.WriteString("The queue is empty.\n")
	} else {
		text.WriteString("NODE\tKIND\tSTAGE\tSINCE\tWHO\tPROBLEM\n")
	}
	for _, e := range q.Entries {
		problem := strings.Join(strings.Fields(e.Problem), " ")
		fmt.Fprintf(&text, "%s\t%s\t%s\t%s\t%s\t%s\n", e.Node, e.Kind, e.Stage, e.Since.Local().Format(time.DateTime), e.Who, problem)
	}
	if q.PausedBy != "" {
		fmt.Fprintf(&text, "It was paused by %s.\n", q.PausedBy)
	}
	return table(w, text.String())
}
