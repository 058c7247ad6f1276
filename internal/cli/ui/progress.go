// Package ui turns events and results into text for terminals, logs and programs.
package ui

import (
	"cmp"
	"strings"
	"sync"
	"time"

	"github.com/slipway-k8s/slipway/internal/model/event"
)

// Progress shows the events of a run. It is safe for concurrent use. Errors in
// writing are ignored: a run does not depend on its audience.
type Progress struct {
	mu     sync.Mutex // covers the view too
	view   view
	closed bool
}

// view is one way to show events.
type view interface {
	show(event.Event)
	finish()
}

// Event shows one event.
func (p *Progress) Event(e event.Event) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if !p.closed {
		p.view.show(e)
	}
}

// Close writes what is held back. Later events are dropped, and a second Close does nothing.
func (p *Progress) Close() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if !p.closed {
		p.closed = true
		p.view.finish()
	}
}

// runningStep is what is known of a step that has not ended. Its texts are
// clean, single lines.
type runningStep struct {
	node, component string
	reason, waiting string
	started         time.Time
	bytes, total    int64
	// told is the Waiting message that the plain view printed last.
	told   string
	toldAt time.Time
}

// runningSteps has them by the number in their events.
type runningSteps map[int]*runningStep

// track returns an event's step, brought up to date. The first event of a step need not be Started.
func (steps runningSteps) track(e event.Event) *runningStep {
	s := steps[e.Step]
	if s == nil {
		s = &runningStep{node: cmp.Or(firstLineOf(e.Node), "cluster"), component: firstLineOf(e.Component), started: e.Time}
		steps[e.Step] = s
	}
	switch e.Kind {
	case event.Started, event.Done:
		s.reason = cmp.Or(firstLineOf(e.Message), s.reason)
	case event.Waiting:
		s.waiting = firstLineOf(e.Message)
	case event.Progress:
		s.waiting = ""
	}
	if e.Kind == event.Progress || e.Bytes > 0 {
		s.bytes, s.total = e.Bytes, e.Total
	}
	if endsStep(e) {
		delete(steps, e.Step)
	}
	return s
}

func endsStep(e event.Event) bool { return e.Kind == event.Done || e.Kind == event.Failed }

// noticeText returns a Notice's message, after its node if it has one.
func noticeText(e event.Event) string {
	text := strings.TrimRight(Clean(e.Message), "\n")
	if e.Node != "" {
		return firstLineOf(e.Node) + ": " + text
	}
	return text
}
