package plan

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/slipway-k8s/slipway/internal/plan/action"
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

// work is equal for steps that do the same thing. It leaves out whatever may differ at each attempt, such as a time,
// the content of a hand edit or the host that leads, so that a step which keeps coming back is known again.
type work struct {
	Key
	installs bool
	// details has the deeds, the paths and the aims.
	details string
}

func (s Step) work() work {
	var details strings.Builder
	for _, act := range s.Actions {
		fmt.Fprintln(&details, act.Deeds(), aimOf(act))
	}
	for _, f := range s.Files() {
		fmt.Fprintln(&details, f.Path, f.Replaces != "")
	}
	switch until := s.Until.(type) {
	case action.Ready:
		fmt.Fprintln(&details, until.Nodes)
	case action.Carrying:
		fmt.Fprintln(&details, slices.Sorted(maps.Keys(until.Paths)))
	}
	return work{s.Key(), s.Installs, details.String()}
}

// aimOf returns what tells an action from others with the same deeds, where one run may need several of them.
func aimOf(act action.Action) []any {
	switch a := act.(type) {
	case action.StoreApplied:
		return []any{a.Applied.Serial}
	case action.StoreMembership:
		return []any{a.Membership.Serial}
	case action.StoreUpgrade:
		aim := []any{a.Opens, a.Advances, a.Raises, a.Upgrade.Settled.Kubernetes, len(a.Upgrade.Snapshots)}
		if target := a.Upgrade.UpgradeStep; target != nil {
			aim = append(aim, target.Kubernetes, target.Held, target.Stage, len(target.EtcdSteps))
		}
		return aim
	case action.AdvanceKeys:
		if r := a.Next.Rotation; r != nil {
			return []any{r.Kind, r.CAs, r.Stage, r.Resumed}
		}
	case action.Enrol:
		return []any{a.Identity.Serial, a.Identity.Generation, a.Identity.ControlPlane, a.Identity.Address, a.Paths}
	case action.ApplyAddon:
		return []any{a.Changes}
	case action.Restart:
		return []any{a.Patience > 0}
	case action.PutBinary:
		return []any{a.Artifact.Name}
	case action.PutImage:
		return []any{a.Artifact.Name}
	case action.TakeSnapshot:
		return []any{a.Name}
	case action.MakeDirs:
		return []any{a.Dirs}
	case action.Prune:
		return []any{a.Binaries, a.Images, a.Snapshots}
	}
	return nil
}
