package ui

import (
	"encoding/json"
	"io"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/slipway-k8s/slipway/internal/model/event"
)

// jsonProgressInterval is the least time between two Progress events of one step.
const jsonProgressInterval = 250 * time.Millisecond

// NewJSON returns a Progress that writes one JSON object a line. It thins a
// step's Progress events to four a second, and always keeps the last.
func NewJSON(w io.Writer) Progress {
	encoder := json.NewEncoder(w)
	encoder.SetEscapeHTML(false)
	return &jsonProgress{encoder: encoder, written: map[int]time.Time{}, held: map[int]event.Event{}}
}

type jsonProgress struct {
	mu      sync.Mutex // covers all fields
	encoder *json.Encoder
	written map[int]time.Time   // by step, the time of the last Progress written
	held    map[int]event.Event // by step, a Progress newer than that
	closed  bool
}

func (p *jsonProgress) Event(e event.Event) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed {
		return
	}
	if e.Kind == event.Progress {
		if last, ok := p.written[e.Step]; ok && e.Time.Sub(last) < jsonProgressInterval {
			p.held[e.Step] = e
			return
		}
		p.written[e.Step] = e.Time
	} else if held, ok := p.held[e.Step]; ok {
		p.write(held)
	}
	delete(p.held, e.Step)
	if e.Kind == event.Done || e.Kind == event.Failed {
		delete(p.written, e.Step)
	}
	p.write(e)
}

func (p *jsonProgress) write(e event.Event) {
	e.Node, e.Component, e.Message = Clean(e.Node), Clean(e.Component), Clean(e.Message)
	_ = p.encoder.Encode(e)
}

func (p *jsonProgress) Close() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, step := range slices.Sorted(maps.Keys(p.held)) {
		p.write(p.held[step])
	}
	p.held, p.closed = nil, true
}
