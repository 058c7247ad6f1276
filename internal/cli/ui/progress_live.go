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
func NewLive(w io.Writer, size func() (width, height int), color bool) *Progress {
	live := &liveView{w: w, size: size, layout: liveLayout{color: color}, steps: runningSteps{}, stop: make(chan struct{})}
	p := &Progress{view: live}
	go live.animate(&p.mu)
	return p
}

type liveView struct {
	size   func() (width, height int)
	stop   chan struct{}
	w      io.Writer
	layout liveLayout
	steps  runningSteps
	drawn  int // live lines above the cursor, which rests in the first column
	frame  int
}

func (p *liveView) animate(mu *sync.Mutex) {
	tick := time.Tick(liveFrameInterval)
	for {
		select {
		case <-p.stop:
			return
		case <-tick:
			mu.Lock()
			p.frame++
			p.draw(nil)
			mu.Unlock()
		}
	}
}

// show draws at once only what is permanent. The rest waits for the next frame,
// so that an upload never pays for the terminal.
func (p *liveView) show(e event.Event) {
	if e.Kind == event.Notice {
		p.draw(func(width int) []string { return p.layout.notice(noticeText(e), width) })
		return
	}
	s := p.steps.track(e)
	p.layout.admit(s)
	if endsStep(e) {
		p.draw(func(width int) []string { return []string{p.layout.finished(s, e, width)} })
	}
}

func (p *liveView) finish() {
	close(p.stop)
	clear(p.steps)
	p.draw(nil)
}

// draw replaces the live lines with permanent ones, if any, and new live lines.
// It overwrites in a single write rather than clearing first, which flickers.
func (p *liveView) draw(permanent func(width int) []string) {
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

func (p *liveView) liveLines(width, height int) []string {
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
