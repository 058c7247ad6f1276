package ui

import (
	"encoding/json"
	"io"
	"maps"
	"slices"
	"time"

	"github.com/slipway-k8s/slipway/internal/model/event"
)

// jsonProgressInterval is the least time between two Progress events of one step.
const jsonProgressInterval = 250 * time.Millisecond

// NewJSON returns a Progress that writes one JSON object a line. It thins a
// step's Progress events to four a second, and always keeps the last.
func NewJSON(w io.Writer) *Progress { return NewJSONFor(w, func() string { return "" }) }

// NewJSONFor is NewJSON for one of several clusters that share w. Each event has the cluster's name, unless that is empty.
func NewJSONFor(w io.Writer, cluster func() string) *Progress {
	encoder := json.NewEncoder(w)
	encoder.SetEscapeHTML(false)
	return &Progress{view: &jsonView{encoder: encoder, cluster: cluster, written: map[int]time.Time{}, held: map[int]event.Event{}}}
}

type jsonView struct {
	encoder *json.Encoder
	cluster func() string
	written map[int]time.Time   // by step, the time of the last Progress written
	held    map[int]event.Event // by step, a Progress newer than that
}

func (p *jsonView) show(e event.Event) {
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
	if endsStep(e) {
		delete(p.written, e.Step)
	}
	p.write(e)
}

func (p *jsonView) write(e event.Event) {
	e.Node, e.Component, e.Message = Clean(e.Node), Clean(e.Component), Clean(e.Message)
	_ = p.encoder.Encode(struct {
		event.Event
		Cluster string `json:"cluster,omitempty"`
	}{e, p.cluster()})
}

func (p *jsonView) finish() {
	for _, step := range slices.Sorted(maps.Keys(p.held)) {
		p.write(p.held[step])
	}
}
