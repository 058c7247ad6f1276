package reboot

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/slipway-k8s/slipway/internal/lib/lists"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile/operations"
	"github.com/slipway-k8s/slipway/internal/model/state"
	"github.com/slipway-k8s/slipway/internal/plan"
	"github.com/slipway-k8s/slipway/internal/plan/action"
	"github.com/slipway-k8s/slipway/internal/plan/check"
	"github.com/slipway-k8s/slipway/internal/plan/preflight"
	"github.com/slipway-k8s/slipway/internal/plan/snapshot"
)

// Wish is a reboot or repair command as it was typed.
type Wish struct {
	// Entry has what all its entries share.
	Entry state.QueueEntry
	// Nodes is empty for all that Selector matches, which may be nil.
	Nodes      []string
	Selector   labels.Selector
	IfRequired bool
}

// roundShelfLife is how long the same command means the same round, and not a new one.
const roundShelfLife = 24 * time.Hour

// Enqueue adds the nodes that a wish names, and shows what will happen to them. If entries
// of the same wish are left, it only retries those that failed, and the wish gets their round.
func (p *Worker) Enqueue(s state.Cluster, w *Wish, inquire func(plan.Inquiry) plan.Answers) (*Turn, plan.Decision) {
	t := p.newTurn(s)
	d := plan.Decision{Quorum: t.Quorum(), Refusals: t.Refusals}
	if len(d.Refusals) > 0 {
		return t, d
	}
	slices.Sort(w.Nodes)
	w.Entry.Scope = state.Digest(fmt.Append(nil, w.Entry.Kind, w.Nodes, w.Selector, w.IfRequired))[:16]
	ofWish := func(e state.QueueEntry) bool { return e.Scope == w.Entry.Scope }
	w.Entry.Began = t.Now
	first := slices.IndexFunc(t.Next.Entries, ofWish)
	resumes := first >= 0 && !w.IfRequired // those hosts say for themselves whether they are done
	if first >= 0 {
		w.Entry.Round = t.Next.Entries[first].Round
	}
	if resumes {
		w.Entry.Began = t.Next.Entries[first].Began
		d.Notes = append(d.Notes, plan.Note{
			Code: plan.CodeQueued,
			Message: "this goes on with the round of " + w.Entry.Began.UTC().Format(plan.DateLayout) +
				", and takes only the nodes that are left of it",
		})
	} else if first >= 0 {
		t.Next.Cancelled = lists.Without(t.Next.Cancelled, func(round string) bool { return round == w.Entry.Round })
	}
	if t.Now.Sub(w.Entry.Began) > roundShelfLife {
		d.Refusals = append(d.Refusals, plan.Refusal{
			Code:   plan.CodeQueued,
			Reason: "the same command of " + w.Entry.Began.UTC().Format(plan.DateLayout) + " is not finished",
			Remedy: "To go on with it: slipway queue resume. To begin anew, first: slipway queue cancel --all",
		})
	}
	byRoleAndZone := func(a, b *snapshot.Host) int { return cmp.Or(cmp.Compare(a.Role, b.Role), cmp.Compare(a.Zone, b.Zone)) }
	hosts := slices.SortedStableFunc(slices.Values(t.Hosts), byRoleAndZone)
	matched := false
	var drained []string
	for _, h := range hosts {
		old := t.Next.Find(h.Name)
		left := old != nil && ofWish(*old)
		if !left && (resumes || !t.wishes(w, h)) {
			continue
		}
		if matched = true; !left && !t.fitsWish(w, h, old, &d) {
			continue
		}
		e := w.Entry
		e.Node, e.Stage, e.Since = h.Name, state.Queued, t.Now
		if old != nil && old.UnderWay() {
			e = *old
		}
		impact, refusal := t.judgeRemedy(&e, h)
		// A worker for which there is no room waits in the queue.
		if refusal != nil && t.votes(h) && !slices.ContainsFunc(t.Next.Entries, state.QueueEntry.UnderWay) {
			d.Refusals = append(d.Refusals, *refusal)
		}
		if t.willDrain(e, h) {
			drained = append(drained, h.Name)
		}
		step := queueStep(h, &e, t.outline(e))
		step.Impact = impact
		if d.Steps = append(d.Steps, step); old != nil {
			*old = e
		} else {
			t.Next.Entries, t.Next.Proven = append(t.Next.Entries, e), false
		}
	}
	if !matched && w.Selector != nil {
		d.Refusals = append(d.Refusals, plan.Refusal{
			Code:   plan.CodeNoMatch,
			Reason: fmt.Sprintf("the selector %q matches no node", w.Selector),
			Remedy: "It is matched against each node's labels, in the file and on its Node",
		})
	}
	prunes := preflight.AssessDrains(t.View, &d, drained, inquire)
	for i, step := range d.Steps {
		t.Next.Find(step.Node).Prunes = prunes[step.Node]
		d.Steps[i].Reason += plan.PruneClause(prunes[step.Node])
		// These steps are only shown: the queue's turns do the work.
		if slices.Contains(drained, step.Node) {
			d.Steps[i].Actions = []action.Action{action.DrainNode{Node: step.Node, Prunes: prunes[step.Node]}}
		}
		if t.Next.Find(step.Node).Kind == state.Reboot {
			d.Steps[i].Actions = append(d.Steps[i].Actions, action.Reboot{})
		}
	}
	return t.seal(), d
}

// willDrain says that an entry may come to drain its node, as far as can be seen now.
func (t *Turn) willDrain(e state.QueueEntry, h *snapshot.Host) bool {
	isReboot := func(step operations.RepairStep) bool { return step.Action == operations.ActionReboot }
	reboots := e.Kind == state.Reboot || slices.ContainsFunc(t.Goal.Cluster.RepairSteps(), isReboot)
	return reboots && t.Node(h).Ready
}

func (t *Turn) wishes(w *Wish, h *snapshot.Host) bool {
	if len(w.Nodes) > 0 {
		return slices.Contains(w.Nodes, h.Name)
	}
	return !h.Removed && (w.Selector == nil || w.Selector.Matches(t.LabelsOf(h)))
}

// fitsWish says whether a node is to be queued, and adds to d why not.
func (t *Turn) fitsWish(w *Wish, h *snapshot.Host, old *state.QueueEntry, d *plan.Decision) bool {
	known := slices.ContainsFunc(t.RecordedMembership().Nodes, func(r state.MembershipNode) bool { return r.Name == h.Name && !r.Removed })
	switch {
	case h.InMaintenance() && len(w.Nodes) == 0:
		d.Notes = append(d.Notes, check.MaintenanceNote(h))
	case h.InMaintenance():
		d.Refusals = append(d.Refusals,
			plan.Refuse(plan.CodeMaintenance, h.Name, h.Name+" is in maintenance", "Take that out of the file first"))
	case !known:
		d.Refusals = append(d.Refusals, plan.Refuse(plan.CodeNoMatch, h.Name, h.Name+" is not in the cluster", "Run slipway apply first"))
	case t.mistaken(h) != "":
		d.Refusals = append(d.Refusals, plan.Refuse(plan.CodeFixedSetting, h.Name, t.mistaken(h), "Correct its name, address or ssh.host"))
	case w.IfRequired && h.Facts == nil:
		d.Notes = append(d.Notes, plan.Note{
			Code:    t.Absence(h),
			Node:    h.Name,
			Skipped: true,
			Message: fmt.Sprintf("%s cannot be asked whether it needs a reboot: %v", h.Name, h.Cause),
		})
	case w.IfRequired && !h.Facts.WantsReboot:
	case old != nil && old.Stage != state.GivenUp:
		reason := fmt.Sprintf("%s is in the queue already, for a %s by %s", h.Name, old.Kind, old.Who)
		d.Refusals = append(d.Refusals, plan.Refuse(plan.CodeQueued, h.Name, reason,
			"See that through: slipway queue resume. Or give it up: slipway queue cancel "+h.Name))
	default:
		return true
	}
	return false
}

func (t *Turn) outline(e state.QueueEntry) string {
	if e.Kind == state.Reboot {
		return "drain, reboot, and wait until it is healthy"
	}
	steps := lists.Map(t.Goal.Cluster.RepairSteps(), func(step operations.RepairStep) string { return step.Name })
	return "until it is healthy: " + strings.Join(steps, ", then ")
}

// Pause keeps any more nodes from beginning. With an empty name it resumes the queue, also for the nodes whose drains have
// timed out.
func (p *Worker) Pause(s state.Cluster, who string) *Turn {
	t := p.newTurn(s)
	t.Next.PausedBy = who
	for i := range t.Next.Entries {
		if e := &t.Next.Entries[i]; who == "" && !e.DrainTimedOut.IsZero() {
			e.DrainTimedOut, e.NotBefore = time.Time{}, time.Time{}
		}
	}
	return t.seal()
}

// Cancel takes nodes out of the queue, or with none named all, and lifts their cordons.
func (p *Worker) Cancel(s state.Cluster, nodes []string, who string) (*Turn, error) {
	t := p.newTurn(s)
	for _, node := range nodes {
		if t.Next.Find(node) == nil && len(t.Refusals) == 0 {
			return nil, errors.New(node + " is not in the queue")
		}
	}
	for _, e := range slices.Clone(t.Next.Entries) {
		if len(nodes) > 0 && !slices.Contains(nodes, e.Node) {
			continue
		}
		t.retreat(e)
		t.cancel(e.Node, "cancelled by "+who)
	}
	return t.seal(), nil
}

// Outcome says whether a command that waits for a round, or with "" for the whole queue, can end, and how.
func (t *Turn) Outcome(round string) (ended bool, _ error) {
	if len(t.Refusals) > 0 {
		return false, nil
	}
	var problems []string
	for _, e := range t.Next.Entries {
		stopped := t.Next.PausedBy != "" || t.Stopped != "" && e.Kind == state.Reboot
		switch {
		case e.UnderWay() && (round == "" || e.Round == round):
			return false, nil
		case round != "" && e.Round != round:
		case e.Stage == state.GivenUp:
			problems = append(problems, fmt.Sprintf("the %s of %s has failed: %s", e.Kind, e.Node, e.Problem))
		case stopped:
			problems = append(problems, cmp.Or(t.Stopped, "the queue was paused by "+t.Next.PausedBy)+", so the rest stays queued")
		case t.getsAnotherTry(e):
			return false, nil
		default:
			problems = append(problems, fmt.Sprintf("%s stays queued: %s", e.Node, e.Problem))
		}
	}
	if len(problems) > 0 {
		const remedy = "The same command tries again. slipway queue list shows what is left, and slipway queue cancel drops it"
		return true, errors.New(strings.Join(lists.Distinct(problems), "\n") + "\n  " + remedy)
	}
	if slices.Contains(t.Next.Cancelled, round) {
		return true, errors.New("some of it was cancelled")
	}
	return true, nil
}

// getsAnotherTry says that a command still waits for a queued entry.
func (t *Turn) getsAnotherTry(e state.QueueEntry) bool {
	heldTooLong := !e.Blocked.IsZero() && t.Now.Sub(e.Blocked) >= t.Goal.Cluster.Rollout.Drain()
	backsOff := t.Now.Before(e.NotBefore)
	return e.DrainTimedOut.IsZero() && (!heldTooLong || !backsOff)
}
