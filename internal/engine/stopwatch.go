package engine

import (
	"sync"
	"time"

	"github.com/slipway-k8s/slipway/internal/model/event"
	"github.com/slipway-k8s/slipway/internal/plan/action"
)

// stopwatch splits a step's time into parts. The zero value is ready.
type stopwatch struct {
	mu    sync.Mutex
	parts map[event.Part]float64
	now   event.Part
	since time.Time
}

// switchTo ends the part that is being timed. The empty part is not timed.
func (s *stopwatch) switchTo(part event.Part) {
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
	s.switchTo("")
	return s.parts
}

func partOf(act action.Action) event.Part {
	if isUpload(act) {
		return event.PartUpload
	}
	switch act.(type) {
	case action.DrainNode, action.Evict:
		return event.PartDrain
	case action.Restart, action.RemovePods, action.Quiesce:
		return event.PartStop
	}
	return ""
}
