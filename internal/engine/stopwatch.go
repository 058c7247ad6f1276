package engine

import (
	"sync"
	"time"

	"github.com/slipway-k8s/slipway/internal/event"
	"github.com/slipway-k8s/slipway/internal/plan"
)

// stopwatch splits a step's time into parts. The zero value is ready.
type stopwatch struct {
	mu    sync.Mutex
	parts map[event.Part]float64
	now   event.Part
	since time.Time
}

// turnTo ends the part that is being timed. The empty part is not timed.
func (s *stopwatch) turnTo(part event.Part) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.parts == nil {
		s.parts = map[event.Part]float64{}
	}
	if s.now != "" {
		s.parts[s.now] += time.Since(s.since).Seconds()
	}
	s.now, s.since = part, time.Now()
}

func (s *stopwatch) stop() map[event.Part]float64 {
	s.turnTo("")
	return s.parts
}

func partOf(action plan.Action) event.Part {
	switch action.(type) {
	case plan.PutBinary, plan.PutImage:
		return event.PartUpload
	case plan.DrainNode, plan.Evict:
		return event.PartDrain
	case plan.Swap, plan.RemovePods, plan.Quiesce:
		return event.PartStop
	}
	return ""
}
