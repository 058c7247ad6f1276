// Package ui turns events and results into text for terminals, logs and programs.
package ui

import (
	"cmp"
	"strings"
	"time"

	"github.com/slipway-k8s/slipway/internal/model/event"
)

// Progress shows the events of a run. It is safe for concurrent use. Errors in
// writing are ignored: a run does not depend on its audience.
type Progress interface {
	Event(event.Event)
	// Close writes what is held back. Later events are dropped, and a second
	// Close does nothing.
	Close()
}

// runningStep is what is known of a step that has not ended. Its texts are
// clean, single lines.
type runningStep struct {
	node, component string
	reason, waiting string
	started         time.Time
	bytes, total    int64
}

// newRunningStep takes the first event of a step, which need not be Started.
func newRunningStep(e event.Event) *runningStep {
	return &runningStep{node: cmp.Or(firstLineOf(e.Node), "cluster"), component: firstLineOf(e.Component), started: e.Time}
}

func (s *runningStep) update(e event.Event) {
	switch e.Kind {
	case event.Started, event.Done:
		s.reason = cmp.Or(firstLineOf(e.Message), s.reason)
	case event.Waiting:
		s.waiting = firstLineOf(e.Message)
	case event.Progress:
		s.waiting = ""
	case event.Failed, event.Notice:
	}
	if e.Kind == event.Progress || e.Bytes > 0 {
		s.bytes, s.total = e.Bytes, e.Total
	}
}

// noticeText returns a Notice's message, after its node if it has one.
func noticeText(e event.Event) string {
	text := strings.TrimRight(Clean(e.Message), "\n")
	if e.Node != "" {
		return firstLineOf(e.Node) + ": " + text
	}
	return text
}
