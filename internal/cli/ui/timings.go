package ui

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/slipway-k8s/slipway/internal/model/event"
)

// briefStep is how short a step must be to go without a row of its own.
const briefStep = 0.5

// Timings collects where a run's time goes.
type Timings struct {
	began time.Time
	mu    sync.Mutex
	ended []event.Event
}

// NewTimings starts the clock.
func NewTimings(began time.Time) *Timings { return &Timings{began: began} }

// Event takes in a step that has ended.
func (t *Timings) Event(e event.Event) {
	if endsStep(e) {
		t.mu.Lock()
		defer t.mu.Unlock()
		t.ended = append(t.ended, e)
	}
}

// Table shows each step in the order of its start, the critical path, and the time in which no step ran.
func (t *Timings) Table(now time.Time) string {
	t.mu.Lock()
	defer t.mu.Unlock()
	start := func(e event.Event) float64 { return e.Time.Sub(t.began).Seconds() - e.Seconds }
	slices.SortStableFunc(t.ended, func(a, b event.Event) int { return cmp.Compare(start(a), start(b)) })
	var text strings.Builder
	text.WriteString("\nAT\tTOOK\tCRITICAL\tNODE\tCOMPONENT\tOF WHICH\n")
	critical, alongPath := criticalPath(t.ended), 0.0
	total := now.Sub(t.began).Seconds()
	before, busy, until, brief := total, 0.0, 0.0, 0
	for i, e := range t.ended {
		mark := "no"
		if critical[i] {
			mark, alongPath = "yes", alongPath+e.Seconds
		}
		end := start(e) + e.Seconds
		before, busy, until = min(before, start(e)), busy+max(0, end-max(until, start(e))), max(until, end)
		if e.Seconds < briefStep {
			brief++
			continue
		}
		var parts []string
		for _, part := range []event.Part{event.PartUpload, event.PartDrain, event.PartStop, event.PartStart} {
			if seconds := e.Parts[part]; seconds >= 0.05 {
				parts = append(parts, string(part)+" "+elapsedText(seconds))
			}
		}
		node := cmp.Or(Clean(e.Node), "cluster")
		detail := cmp.Or(strings.Join(parts, ", "), "-")
		fmt.Fprintf(&text, "%s\t%s\t%s\t%s\t%s\t%s\n", elapsedText(start(e)), elapsedText(e.Seconds), mark, node, e.Component, detail)
	}
	fmt.Fprintf(&text, "\nOf %s, logging in, checking and planning took %s, steps %s, and observing between steps %s. "+
		"Not shown: %s of under %.1fs.\n",
		elapsedText(total), elapsedText(before), elapsedText(busy), elapsedText(total-before-busy), count(brief, "step"), briefStep)
	fmt.Fprintf(&text, "The critical path has %s, which took %s. Each of them began when the one before had ended.\n",
		count(len(critical), "step"), elapsedText(alongPath))
	return table(text.String())
}

// criticalPath returns the indexes of the steps that the run's end waited for. A run starts steps only when one has ended,
// so the path leads back from the last to end, each time to the step that ended last before it began.
func criticalPath(steps []event.Event) map[int]bool {
	byEnd := make([]int, len(steps))
	for i := range byEnd {
		byEnd[i] = i
	}
	slices.SortStableFunc(byEnd, func(a, b int) int { return steps[b].Time.Compare(steps[a].Time) })
	path := map[int]bool{}
	var nextBegan time.Time
	for _, i := range byEnd {
		if e := steps[i]; len(path) == 0 || !e.Time.After(nextBegan) {
			path[i], nextBegan = true, e.Time.Add(-time.Duration(e.Seconds*float64(time.Second)))
		}
	}
	return path
}
