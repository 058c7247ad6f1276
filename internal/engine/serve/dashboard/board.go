// Package dashboard shows what slipway serve sees, as a page and as metrics. It changes nothing.
package dashboard

import (
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/slipway-k8s/slipway/internal/model/event"
	"github.com/slipway-k8s/slipway/internal/model/state"
	"github.com/slipway-k8s/slipway/internal/plan/status"
)

// View is one look at the cluster. It is not edited once it has been shown.
type View struct {
	Status status.Status
	// Outages are by the node's name.
	Outages      map[string]Outage
	Certificates []status.CertificateStatus
	Queue        state.Queue
	History      []state.Run
	Halted       bool
	// LastBackup is zero if there is none, and BackupEvery without a schedule.
	LastBackup  time.Time
	BackupEvery time.Duration
}

// Board holds the last view, and what is being done. It is safe for concurrent use.
type Board struct {
	attempts *prometheus.CounterVec

	mu sync.Mutex
	// name is empty unless the board is one of an Overview.
	name string
	view View
	// seen is when view was taken, and alive when the loop last made progress.
	seen, alive time.Time
	// pause is how long the loop meant to wait after that.
	pause time.Duration
	// blind says why the last look failed.
	blind string
	// steps are those under way, and failures the last one of each duty that has not succeeded since.
	steps    map[int]event.Event
	failures map[string]string
}

// New returns an empty board.
func New() *Board {
	return &Board{
		steps: map[int]event.Event{}, failures: map[string]string{}, blind: "it has only just started", alive: time.Now(),
		attempts: prometheus.NewCounterVec(
			prometheus.CounterOpts{Name: "slipway_attempts_total", Help: "Pieces of work that this instance has done."},
			[]string{"duty", "result"},
		),
	}
}

// SetName says what the cluster is called among several, also while it cannot be read.
func (b *Board) SetName(name string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.name = name
}

// Name returns what SetName was given.
func (b *Board) Name() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.name
}

// Show replaces the view.
func (b *Board) Show(v View) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.view, b.seen, b.blind = v, time.Now(), ""
	b.progress(0)
}

func (b *Board) progress(pause time.Duration) { b.alive, b.pause = time.Now(), pause }

// Looked ends a round. It takes the pause before the next round, and the error if this one could not observe the cluster.
func (b *Board) Looked(pause time.Duration, err error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	clear(b.steps)
	if b.progress(pause); err != nil {
		b.blind = err.Error()
	}
}

// Attempted counts a piece of the loop's work.
func (b *Board) Attempted(duty string, err error) {
	b.AttemptedAside(duty, err)
	b.mu.Lock()
	defer b.mu.Unlock()
	b.progress(0)
}

// AttemptedAside counts work that is done beside the loop, and so does not show that the loop makes progress.
func (b *Board) AttemptedAside(duty string, err error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	result := state.Succeeded
	if delete(b.failures, duty); err != nil {
		result, b.failures[duty] = state.Failed, err.Error()
	}
	b.attempts.WithLabelValues(duty, string(result)).Inc()
}

// Excused forgets the failure of a duty that has nothing left to do.
func (b *Board) Excused(duty string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	delete(b.failures, duty)
}

// Event follows the steps under way.
func (b *Board) Event(e event.Event) {
	b.mu.Lock()
	defer b.mu.Unlock()
	switch b.progress(0); e.Kind {
	case event.Started, event.Waiting:
		b.steps[e.Step] = e
	case event.Done, event.Failed:
		delete(b.steps, e.Step)
	case event.Progress, event.Notice:
	}
}

// snapshot is the board at one moment.
type snapshot struct {
	View
	Now, Seen time.Time
	// Blind says why the view is out of date, and Stuck that the reason is a loop which makes no progress.
	Blind    string
	Stuck    bool
	Steps    []event.Event
	Failures map[string]string
	// AmongOthers says that there is an overview to go back to.
	AmongOthers bool
}

// How long the loop may be silent before it counts as stuck.
const (
	// stepPatience outlasts any wait of a step.
	stepPatience = 30 * time.Minute
	// lookPatience outlasts the timeouts of a look, which takes longer with each node.
	lookPatience    = 3 * time.Minute
	patiencePerNode = 200 * time.Millisecond
)

func (b *Board) patience() time.Duration {
	if len(b.steps) > 0 {
		return stepPatience
	}
	return b.pause + lookPatience + time.Duration(len(b.view.Status.Nodes))*patiencePerNode
}

func (b *Board) snapshot() snapshot {
	b.mu.Lock()
	defer b.mu.Unlock()
	s := snapshot{View: b.view, Now: time.Now(), Seen: b.seen, Blind: b.blind, Failures: maps.Clone(b.failures)}
	if s.AmongOthers = b.name != ""; s.AmongOthers {
		s.Status.Name = b.name
	}
	if silence := s.Now.Sub(b.alive); silence > b.patience() {
		s.Stuck, s.Blind = true, "the loop has made no progress for "+roughly(silence)
	}
	for _, id := range slices.Sorted(maps.Keys(b.steps)) {
		s.Steps = append(s.Steps, b.steps[id])
	}
	return s
}
