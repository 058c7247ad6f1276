package ui

import (
	"io"
	"slices"
	"strings"
	"time"

	"github.com/slipway-k8s/slipway/internal/model/event"
)

// plainWaitingInterval is the least time between two Waiting lines of one step.
const plainWaitingInterval = 10 * time.Second

// NewPlain returns a Progress for logs: whole lines, without escape codes.
func NewPlain(w io.Writer) *Progress {
	return &Progress{view: &plainView{w: w, steps: runningSteps{}}}
}

// NewPlainFor is NewPlain for one of several clusters that share w. Each line begins with the cluster's name, unless that is empty.
func NewPlainFor(w io.Writer, cluster func() string) *Progress {
	return NewPlain(labelled{w, cluster})
}

// labelled takes whole lines, and passes them on in one write.
type labelled struct {
	w     io.Writer
	label func() string
}

func (l labelled) Write(p []byte) (int, error) {
	var text strings.Builder
	for line := range strings.Lines(string(p)) {
		if label := l.label(); label != "" {
			text.WriteString("[" + oneLine(label) + "] ")
		}
		text.WriteString(line)
	}
	_, err := io.WriteString(l.w, text.String())
	return len(p), err
}

type plainView struct {
	w     io.Writer
	steps runningSteps
}

func (p *plainView) show(e event.Event) {
	if e.Kind == event.Notice {
		_, _ = io.WriteString(p.w, noticeText(e)+"\n")
		return
	}
	switch s := p.steps.track(e); e.Kind {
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
	case event.Failed:
		p.print("failed", s, firstLineOf(e.Message), s.cost(e))
	}
}

func (p *plainView) print(verb string, s *runningStep, texts ...string) {
	fields := append([]string{padCells(verb, len("failed")), s.node, s.component}, texts...)
	fields = slices.DeleteFunc(fields, func(field string) bool { return field == "" })
	_, _ = io.WriteString(p.w, strings.Join(fields, "  ")+"\n")
}

func (s *runningStep) cost(end event.Event) string {
	if s.bytes > 0 && end.Received {
		return "(" + elapsedText(end.Seconds) + ", " + Bytes(s.bytes) + ")"
	}
	if s.bytes > 0 {
		return "(" + elapsedText(end.Seconds) + ", " + Bytes(s.bytes) + " sent)"
	}
	return "(" + elapsedText(end.Seconds) + ")"
}

// finish has nothing to do, since nothing is held back.
func (*plainView) finish() {}
