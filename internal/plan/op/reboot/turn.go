package reboot

import (
	"cmp"
	"fmt"
	"net/netip"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/slipway-k8s/slipway/internal/lib/lists"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile/operations"
	"github.com/slipway-k8s/slipway/internal/model/state"
	"github.com/slipway-k8s/slipway/internal/plan"
	"github.com/slipway-k8s/slipway/internal/plan/check"
	"github.com/slipway-k8s/slipway/internal/plan/desired"
	"github.com/slipway-k8s/slipway/internal/plan/snapshot"
)

// Turn is the next piece of work on the queue. The lock is held for one turn, and
// none waits for a host, so that anyone can take the next.
type Turn struct {
	// Next must be on a Majority of the Keepers before any step begins, if it is Changed.
	Next     state.Queue
	Changed  bool
	Keepers  []netip.Addr
	Majority int
	// Steps run at once.
	Steps []plan.Step
	// Ended are entries for the history.
	Ended []state.Run
	// Refusals say that the queue cannot be read or written.
	Refusals []plan.Refusal
	// Failure is what went wrong in tidying up after a cancellation.
	Failure error
	// Stopped says why no more reboots begin, or is "".
	Stopped string
	Now     time.Time

	// after has, for each step, what follows from its result.
	after []func(error)
	*desired.View
	round  string
	stored state.Queue
}

// Worker works on the queue of reboots and repairs, a turn at a time.
type Worker struct {
	*desired.Viewer
	// round, unless empty, is the only one whose nodes may begin.
	round string
	// findsRepairs says that it queues the repair of each node that stays unhealthy.
	findsRepairs bool
}

// NewWorker returns a Worker that is not safe for concurrent use. With a round, only the nodes of that round begin.
func NewWorker(goal plan.Goal, policy plan.Policy, round string) *Worker {
	return &Worker{Viewer: desired.NewViewer(goal, plan.Scope{}, policy), round: round}
}

// NewUnattendedWorker returns a Worker for all rounds that also queues repairs, and keeps to the maintenance windows.
func NewUnattendedWorker(goal plan.Goal, allow plan.Allow) *Worker {
	return &Worker{Viewer: desired.NewViewer(goal, plan.AsApplied(), plan.Policy{Allow: allow, Unattended: true}), findsRepairs: true}
}

// Idle says that the turn needs no lock.
func (t *Turn) Idle() bool { return !t.Changed && len(t.Steps) == 0 }

// Conclude takes in the results of the steps, by their index. One that was cut short has
// none. Next, Changed and Ended are then what is left to store.
func (t *Turn) Conclude(results map[int]error) {
	t.stored, t.Ended, t.Changed = t.Next, nil, false
	t.stored.Entries = slices.Clone(t.Next.Entries)
	for i, after := range t.after {
		if err, ended := results[i]; ended {
			after(err)
		}
	}
	t.seal()
}

func (p *Worker) newTurn(s state.Cluster) *Turn {
	v := p.NewView(s, plan.Run{})
	t := &Turn{View: v, round: p.round, stored: v.Queued, Next: v.Queued, Now: v.Clock(), Majority: plan.Majority(len(v.Voters()))}
	t.Next.Entries = slices.Clone(v.Queued.Entries)
	t.Refusals = check.Undoubted(v)
	for _, h := range v.RecordKeepers() {
		if v.IsVoter(h) {
			t.Keepers = append(t.Keepers, h.IP())
			t.Changed = t.Changed || cmp.Or(h.Facts.Queue, &state.Queue{}).Serial < v.Queued.Serial
		}
	}
	t.Changed = t.Changed && len(t.Refusals) == 0
	return t
}

// seal gives a changed queue its serial. The serial follows the clock, so that it outranks an earlier write which reached
// only a host that is now unreachable.
func (t *Turn) seal() *Turn {
	if len(t.Next.Entries) == 0 && len(t.stored.Entries) == 0 {
		t.Next.Entries = t.stored.Entries
	}
	if !reflect.DeepEqual(t.Next, t.stored) {
		t.Next.Serial, t.Changed = max(t.Next.Serial+1, t.Now.UnixMilli()), true
	}
	return t
}

// Turn moves every entry on as far as it can. Hosts other than QueueHosts need not be in s.
func (p *Worker) Turn(s state.Cluster) *Turn {
	t := p.newTurn(s)
	if len(t.Refusals) > 0 {
		return t
	}
	for _, e := range slices.Clone(t.Next.Entries) {
		stillListed := func(r state.MembershipNode) bool { return r.Name == e.Node && !r.Removed }
		switch h := t.HostNamed(e.Node); {
		case !slices.ContainsFunc(t.RecordedMembership().Nodes, stillListed):
			t.cancel(e.Node, "the node has left the cluster")
		case e.Automatic && e.Stage == state.Queued && h != nil && t.Node(h).Ready && !t.Node(h).CordonedBySlipway:
			t.drop(e.Node)
		}
	}
	if p.findsRepairs && t.Next.PausedBy == "" {
		t.queueRepairs()
	}
	t.admit()
	for i := range t.Next.Entries {
		if e := &t.Next.Entries[i]; e.Stage != state.Queued {
			t.advance(e)
		}
	}
	return t.seal()
}

// QueueHosts are those that a turn looks at: the control plane, the nodes that have begun, and the next few.
// While a worker is to go down in a small cluster they are all. The engine adds those that have no connection.
func (p *Worker) QueueHosts(s state.Cluster) []netip.Addr {
	v := p.NewView(s, plan.Run{})
	addrs := lists.Map(v.ControlPlane, (*snapshot.Host).IP)
	next, now, due := 2*v.MaxUnavailable(), v.Clock(), false
	for _, e := range inOrderOfWork(v.Queued.Entries) {
		h := v.HostNamed(e.Node)
		mayBegin := next != 0 && !now.Before(e.NotBefore) && admits(v, p.round, e)
		if h == nil || h.IsControlPlane() || e.Stage == state.Queued && !mayBegin {
			continue
		}
		if addrs = append(addrs, h.IP()); e.Stage == state.Queued {
			next--
		}
		due = due || e.Stage == state.Queued || e.Stage == state.Draining
	}
	if due && len(v.Hosts) <= snapshot.SmallCluster {
		for _, h := range v.Hosts {
			if !h.Removed && !h.InMaintenance() && !slices.Contains(addrs, h.IP()) {
				addrs = append(addrs, h.IP())
			}
		}
	}
	return addrs
}

// admits says that an entry is this run's to begin.
func admits(v *desired.View, round string, e state.QueueEntry) bool {
	switch {
	case round != "" && round != e.Round:
		return false
	case v.Policy.Unattended:
		return len(e.Prunes) == 0 // only a person's command destroys pods
	default:
		return e.DrainTimedOut.IsZero() // a command that repeated such drains might never end
	}
}

// inOrderOfWork puts repairs first, and drains that have timed out last.
func inOrderOfWork(entries []state.QueueEntry) []state.QueueEntry {
	return slices.SortedStableFunc(slices.Values(entries), func(a, b state.QueueEntry) int {
		return cmp.Or(a.DrainTimedOut.Compare(b.DrainTimedOut), cmp.Compare(b.Kind, a.Kind))
	})
}

// take adds a step, and what follows from its result for its node's entry.
func (t *Turn) take(step plan.Step, after func(*state.QueueEntry, error)) {
	t.Steps, t.after = append(t.Steps, step), append(t.after, func(err error) {
		if e := t.Next.Find(step.Node); e != nil {
			after(e, err)
		}
	})
}

// remedy is what is done to an entry's node now.
func (t *Turn) remedy(e *state.QueueEntry) operations.RepairStep {
	return snapshot.StepOf(t.Goal.Cluster, *e)
}

// votes says that a host has a vote in etcd, or is to get one.
func (t *Turn) votes(h *snapshot.Host) bool { return h.IsControlPlane() || t.IsVoter(h) }

func (t *Turn) moveTo(e *state.QueueEntry, stage state.QueueStage) {
	if e.UnderWay() {
		what := string(e.Stage)
		if e.Kind == state.Repair {
			what = t.remedy(e).Name + ": " + what
		}
		if took := t.Now.Sub(e.Since); took > 0 {
			seconds := took.Round(100 * time.Millisecond).Seconds()
			e.Steps = append(slices.Clone(e.Steps), state.StepTime{Node: e.Node, What: what, Seconds: seconds})
		}
	}
	e.Stage, e.Since, e.Problem, e.NotBefore, e.DrainTimedOut = stage, t.Now, "", time.Time{}, time.Time{}
}

// The bounds of an entry's back-off, which doubles each time.
const (
	firstBackOff   = 15 * time.Second
	longestBackOff = 10 * time.Minute
)

// BackOff is how long to wait after so many failed attempts.
func BackOff(attempts int) time.Duration {
	return min(firstBackOff<<min(attempts-1, 10), longestBackOff)
}

func (t *Turn) putBack(e *state.QueueEntry, why string) {
	if e.Attempts++; e.Blocked.IsZero() {
		e.Blocked = t.Now
	}
	e.Stage, e.Since, e.Steps, e.Problem, e.NotBefore = state.Queued, t.Now, nil, state.Clip(why), t.Now.Add(BackOff(e.Attempts))
}

func (t *Turn) giveUp(e *state.QueueEntry, why string) {
	t.moveTo(e, state.GivenUp)
	e.Problem = state.Clip(why)
	t.record(*e, why)
}

func (t *Turn) record(e state.QueueEntry, failure string) {
	run := state.Run{
		ID: fmt.Sprint(e.Round, "-", e.Node, "-", t.Now.Unix()), Who: e.Who, Command: string(e.Kind) + " " + e.Node, Message: e.Message,
		Nodes: []string{e.Node}, Result: state.Succeeded, Steps: e.Steps,
	}
	for _, step := range e.Steps {
		run.Seconds += step.Seconds
	}
	run.Time = t.Now.Add(-time.Duration(run.Seconds * float64(time.Second)))
	if run.Error, _, _ = strings.Cut(failure, "\n"); failure != "" {
		run.Result = state.Failed
	}
	t.Ended = append(t.Ended, run)
}

func (t *Turn) drop(node string) {
	t.Next.Entries = slices.DeleteFunc(t.Next.Entries, func(e state.QueueEntry) bool { return e.Node == node })
}

func (t *Turn) cancel(node, why string) {
	const remembered = 20
	e := *t.Next.Find(node)
	if !slices.Contains(t.Next.Cancelled, e.Round) {
		t.Next.Cancelled = append(slices.Clone(t.Next.Cancelled[max(0, len(t.Next.Cancelled)-remembered+1):]), e.Round)
	}
	if e.UnderWay() {
		t.record(e, why)
	}
	t.drop(node)
}

// Notes say what the queue has yet to do, and what it has given up.
func Notes(v *desired.View) []plan.Note {
	var notes []plan.Note
	var waiting []string
	for _, e := range v.Queued.Entries {
		if e.Stage == state.GivenUp {
			notes = append(notes, plan.Note{
				Code:    plan.CodeQueueFailed,
				Node:    e.Node,
				Message: fmt.Sprintf("the %s of %s has failed: %s\n  To forget it: slipway queue cancel %[2]s", e.Kind, e.Node, e.Problem),
			})
		} else {
			waiting = append(waiting, e.Node)
		}
	}
	if len(waiting) > 0 {
		notes = append(notes, plan.Note{
			Code:     plan.CodeQueued,
			Deferred: true,
			Message:  "the queue has work for " + plan.BaseNames(waiting) + "; slipway queue list shows it",
		})
	}
	if v.Queued.PausedBy != "" {
		notes = append(notes, plan.Note{
			Code:     plan.CodeQueuePaused,
			Deferred: true,
			Message:  "the queue was paused by " + v.Queued.PausedBy,
		})
	}
	return notes
}

// UnattendedNotes say what slipway serve leaves alone, besides steps.
func (p *Worker) UnattendedNotes(s state.Cluster) []plan.Note {
	v := p.NewView(s, plan.Run{})
	if why := tooManyUnhealthy(v); why != "" && s.API.Get() != nil && v.Goal.Cluster.Repair.After.Duration > 0 {
		return []plan.Note{{Code: plan.CodeTooManyDown, Message: "no node is repaired automatically: " + why}}
	}
	return nil
}
