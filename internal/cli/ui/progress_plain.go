package ui

import (
	"io"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/slipway-k8s/slipway/internal/model/event"
)

// plainWaitingInterval is the least time between two Waiting lines of one step.
const plainWaitingInterval = 10 * time.Second

// NewPlain returns a Progress for logs: whole lines, without escape codes.
func NewPlain(w io.Writer) Progress {
	return &plainProgress{w: w, steps: map[int]*plainStep{}}
}

type plainProgress struct {
	mu     sync.Mutex // covers all fields
	w      io.Writer
	steps  map[int]*plainStep
	closed bool
}

type plainStep struct {
	*runningStep
	// The Waiting message that was printed last.
	told   string
	toldAt time.Time
}

func (p *plainProgress) Event(e event.Event) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed {
		return
	}
	if e.Kind == event.Notice {
		_, _ = io.WriteString(p.w, noticeText(e)+"\n")
		return
	}
	s := p.steps[e.Step]
	if s == nil {
		s = &plainStep{runningStep: newRunningStep(e)}
		p.steps[e.Step] = s
	}
	s.update(e)

	switch e.Kind {
	case event.Started:
		p.print("start", s, s.reason)
	case event.Waiting:
		due := s.told == "" || e.Time.Sub(s.toldAt) >= plainWaitingInterval
		if due && s.waiting != "" && s.waiting != s.told {
			s.told, s.toldAt = s.waiting, e.Time
			p.print("wait", s, s.waiting)
		}
	case event.Done:
		p.print("done", s, s.reason, s.cost(e))
		delete(p.steps, e.Step)
	case event.Failed:
		p.print("failed", s, firstLineOf(e.Message), s.cost(e))
		delete(p.steps, e.Step)
	case event.Progress, event.Notice:
	}
}

func (p *plainProgress) print(verb string, s *plainStep, texts ...string) {
	fields := append([]string{padCells(verb, len("failed")), s.node, s.component}, texts...)
	fields = slices.DeleteFunc(fields, func(field string) bool { return field == "" })
	_, _ = io.WriteString(p.w, strings.Join(fields, "  ")+"\n")
}

func (s *plainStep) cost(end event.Event) string {
	if s.bytes > 0 && end.Received {
		return "(" + elapsedText(end.Seconds) + ", " + Bytes(s.bytes) + ")"
	}
	if s.bytes > 0 {
		return "(" + elapsedText(end.Seconds) + ", " + Bytes(s.bytes) + " sent)"
	}
	return "(" + elapsedText(end.Seconds) + ")"
}

func (p *plainProgress) Close() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.closed = true
}
