package plan

import (
	"errors"
	"fmt"
)

// Progress notices a loop that does not converge. The zero value is ready.
type Progress struct {
	// Harmless steps are counted apart, since each change of members calls for
	// some of them again. Each stage of an upgrade or a rotation does so for both kinds.
	harmless, disruptive, stages map[work]int
	// deferred has the steps that get one more attempt.
	deferred map[work]bool
}

// Defer allows for an attempt at a step that came before the edits which it needs.
func (p *Progress) Defer(step Step) {
	if p.deferred == nil {
		p.deferred = map[work]bool{}
	}
	p.deferred[step.work()] = true
}

// Admit counts a step, and fails for one that keeps coming back.
func (p *Progress) Admit(step Step) error {
	if p.harmless == nil {
		p.harmless, p.disruptive, p.stages = map[work]int{}, map[work]int{}, map[work]int{}
	}
	runs := p.harmless
	if step.Disruptive() || step.movesMember() {
		runs = p.disruptive
	}
	if step.Impact == Membership || step.movesMember() {
		clear(p.harmless)
	}
	limit := 2
	if step.Kind.OpensStage() {
		clear(p.harmless)
		clear(p.disruptive)
		runs, limit = p.stages, 5 // a host that was restarting gets the record late
	}
	if step.Waits() {
		limit = 10 // health may come and go while a cluster settles
	}
	id := step.work()
	if p.deferred[id] {
		limit++
	}
	if step.Kind == KindUserGate {
		return nil // it comes before each batch, and those are counted
	}
	if runs[id]++; runs[id] > limit {
		return fmt.Errorf("%q was done %d times and is still needed: %w", step, limit, ErrNoProgress)
	}
	return nil
}

// ErrNoProgress is wrapped by the error for a step that keeps coming back.
var ErrNoProgress = errors.New("something undoes it")
