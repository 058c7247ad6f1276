package ui

import (
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/charmbracelet/x/ansi"

	"github.com/slipway-k8s/slipway/internal/model/event"
)

const liveFrameInterval = 100 * time.Millisecond

// NewLive returns a Progress for a terminal. Finished steps scroll up, and below
// them each running step has a line that is redrawn. size is asked before every
// frame; a size that is not positive counts as 80 by 24.
//
// It changes no mode of the terminal, so a killed process leaves nothing to
// restore. While no step runs it writes nothing, and others may use w.
func NewLive(w io.Writer, size func() (width, height int), color bool) Progress {
	p := &liveProgress{
		w: w, size: size, layout: liveLayout{color: color},
		steps: map[int]*runningStep{}, stop: make(chan struct{}),
	}
	go p.animate()
	return p
}

type liveProgress struct {
	size func() (width, height int)
	stop chan struct{}

	mu     sync.Mutex // covers the fields below
	w      io.Writer
	layout liveLayout
	steps  map[int]*runningStep
	drawn  int // live lines above the cursor, which rests in the first column
	frame  int
	closed bool
}

func (p *liveProgress) animate() {
	ticker := time.NewTicker(liveFrameInterval)
	defer ticker.Stop()
	for {
		select {
		case <-p.stop:
			return
		case <-ticker.C:
			p.mu.Lock()
			p.frame++
			p.draw(nil)
			p.mu.Unlock()
		}
	}
}

// Event draws at once only what is permanent. The rest waits for the next frame,
// so that an upload never pays for the terminal.
func (p *liveProgress) Event(e event.Event) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed {
		return
	}
	if e.Kind == event.Notice {
		p.draw(func(width int) []string { return p.layout.notice(noticeText(e), width) })
		return
	}
	s := p.steps[e.Step]
	if s == nil {
		s = newRunningStep(e)
		p.steps[e.Step] = s
		p.layout.admit(s)
	}
	s.update(e)
	if e.Kind == event.Done || e.Kind == event.Failed {
		delete(p.steps, e.Step)
		p.draw(func(width int) []string { return []string{p.layout.finished(s, e, width)} })
	}
}

func (p *liveProgress) Close() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed {
		return
	}
	p.closed = true
	close(p.stop)
	clear(p.steps)
	p.draw(nil)
}

// draw replaces the live lines with permanent ones, if any, and new live lines.
// It overwrites in a single write rather than clearing first, which flickers.
func (p *liveProgress) draw(permanent func(width int) []string) {
	if permanent == nil && p.drawn == 0 && len(p.steps) == 0 {
		return
	}
	width, height := p.size()
	if width <= 0 || height <= 0 {
		width, height = 80, 24
	}
	// Some terminals wrap on the last column, and the cursor needs the last row.
	width, height = width-1, height-1

	var lines []string
	if permanent != nil {
		lines = permanent(width)
	}
	live := p.liveLines(width, height)

	var out strings.Builder
	if p.drawn > 0 {
		out.WriteString("\r" + ansi.CursorUp(p.drawn))
	}
	for _, line := range append(lines, live...) {
		out.WriteString(line + ansi.EraseLineRight + "\r\n")
	}
	out.WriteString(ansi.EraseScreenBelow)
	p.drawn = len(live)
	_, _ = io.WriteString(p.w, out.String())
}

func (p *liveProgress) liveLines(width, height int) []string {
	if height < 1 {
		return nil
	}
	ids := slices.Sorted(maps.Keys(p.steps))
	shown := len(ids)
	if shown > height {
		shown = height - 1
	}
	now := time.Now()
	lines := make([]string, 0, shown+1)
	for _, id := range ids[:shown] {
		lines = append(lines, p.layout.running(p.steps[id], p.frame, now, width))
	}
	if more := len(ids) - shown; more > 0 {
		lines = append(lines, p.layout.paint(sgrFaint, cutCells(fmt.Sprintf("    and %d more", more), width)))
	}
	return lines
}
