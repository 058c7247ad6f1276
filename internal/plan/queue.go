package plan

import (
	"cmp"
	"fmt"
	"net/netip"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/slipway-k8s/slipway/internal/spec"
	"github.com/slipway-k8s/slipway/internal/state"
)

// Turn is the next piece of work on the queue. The lock is held for one turn, and
// none waits for a host, so that anyone can take the next.
type Turn struct {
	// Queue must be on a Majority of the Keepers before any step begins, if it is Changed.
	Queue    state.Queue
	Changed  bool
	Keepers  []netip.Addr
	Majority int
	// Steps run at once.
	Steps []Step
	// Ended are entries for the history.
	Ended []state.Run
	// Refusals say that the queue cannot be read or written.
	Refusals []Refusal
	// Failure is what went wrong in tidying up after a cancellation.
	Failure error
	// Stopped says why no more reboots begin, or is "".
	Stopped string
	Now     time.Time

	// after has, for each step, what follows from its result.
	after []func(error)
	*view
	round  string
	stored state.Queue
}

// Queue works on the queue of reboots and repairs, a turn at a time.
type Queue struct {
	*viewer
	// round, unless empty, is the only one whose nodes may begin.
	round string
}

// NewQueue returns one that is not safe for concurrent use. With a round, only the nodes of that round begin.
func NewQueue(goal Goal, policy Policy, round string) *Queue {
	return &Queue{newViewer(goal, Scope{}, policy), round}
}

// Idle says that the turn needs no lock.
func (t *Turn) Idle() bool { return !t.Changed && len(t.Steps) == 0 }

// Conclude takes in the results of the steps, by their index. One that was cut short has
// none. Queue, Changed and Ended are then what is left to store.
func (t *Turn) Conclude(results map[int]error) {
	t.stored, t.Ended, t.Changed = t.Queue, nil, false
	t.stored.Entries = slices.Clone(t.Queue.Entries)
	for i, after := range t.after {
		if err, ended := results[i]; ended {
			after(err)
		}
	}
	t.seal()
}

// now is the control plane's clock, which is the same from every workstation.
func (v *Snapshot) now() (now time.Time) {
	for _, h := range v.recordKeepers() {
		if h.facts.Now.After(now) {
			now = h.facts.Now
		}
	}
	return now
}

func (p *Queue) newTurn(s state.Cluster) *Turn {
	v := p.newView(s, Run{})
	t := &Turn{view: v, round: p.round, stored: v.queue, Queue: v.queue, Now: v.now(), Majority: majority(len(v.voters()))}
	t.Queue.Entries = slices.Clone(v.queue.Entries)
	t.Refusals = v.doubts()
	for _, h := range v.recordKeepers() {
		if v.isVoter(h) {
			t.Keepers = append(t.Keepers, h.IP())
			t.Changed = t.Changed || cmp.Or(h.facts.Queue, &state.Queue{}).Serial < v.queue.Serial
		}
	}
	t.Changed = t.Changed && len(t.Refusals) == 0
	return t
}

// NotSetUp refuses unless some host has the cluster's records.
func NotSetUp(c *spec.Cluster, s state.Cluster) []Refusal {
	return viewOf(Goal{Cluster: c}, s).notSetUp()
}

func (v *view) notSetUp() []Refusal {
	if v.bootstrapped && v.applied != nil {
		return nil
	}
	r := Refusal{
		Code:   CodeNoCluster,
		Reason: fmt.Sprintf("no control-plane host that can be reached holds cluster %q%s", v.goal.Cluster.Name, v.unreachable(v.controlPlane)),
		Remedy: "To set up a new cluster: slipway apply. To bring back an earlier one: " + restoreCommand,
	}
	switch {
	case v.cluster != nil && v.keyHolder() == nil && v.keyMaker() == nil:
		r = v.noKeyHolder()
	case v.unreachable(v.controlPlane) != "":
		r.Code, r.Remedy = CodeUnreachable, awaitSilent
		r = v.unlessCurable(r, v.controlPlane...)
	case v.bootstrapped:
		r.Code, r.Remedy = CodeRecordDamaged, "slipway apply repairs its records"
	case v.cluster != nil:
		r.Code, r.Remedy = CodeBootstrapUnfinished, "slipway apply finishes setting it up"
	}
	return []Refusal{r}
}

// seal gives a changed queue its serial. That follows the clock, to outrank a write that reached only a host which is away.
func (t *Turn) seal() *Turn {
	if len(t.Queue.Entries) == 0 && len(t.stored.Entries) == 0 {
		t.Queue.Entries = t.stored.Entries
	}
	if !reflect.DeepEqual(t.Queue, t.stored) {
		t.Queue.Serial, t.Changed = max(t.Queue.Serial+1, t.Now.UnixMilli()), true
	}
	return t
}

// Turn moves every entry on as far as it can. For an unattended goal it also queues
// repairs, and keeps to the maintenance windows. Hosts other than QueueHosts need not be in s.
func (p *Queue) Turn(s state.Cluster) *Turn {
	t := p.newTurn(s)
	if len(t.Refusals) > 0 {
		return t
	}
	for _, e := range slices.Clone(t.Queue.Entries) {
		switch h := t.hostOf(state.Member{Name: e.Node}); {
		case !slices.ContainsFunc(t.recorded().Nodes, func(r state.RosterNode) bool { return r.Name == e.Node && !r.Removed }):
			t.cancel(e.Node, "the node has left the cluster")
		case e.Automatic && e.Stage == state.Queued && h != nil && t.node(h).Ready && !t.node(h).CordonedBySlipway:
			t.drop(e.Node)
		}
	}
	if t.policy.Unattended && t.Queue.PausedBy == "" {
		t.queueRepairs()
	}
	t.admit()
	for i := range t.Queue.Entries {
		if e := &t.Queue.Entries[i]; e.Stage != state.Queued {
			t.advance(e)
		}
	}
	return t.seal()
}

// smallCluster is how many hosts a turn or a batch can afford to look at. In a larger one, Nodes and
// the engine's connections tell which workers are down.
const smallCluster = 50

// QueueHosts are those that a turn looks at: the control plane, the nodes that have begun, and the next few.
// While a worker is to go down in a small cluster they are all. The engine adds those that have no connection.
func (p *Queue) QueueHosts(s state.Cluster) []netip.Addr {
	v := p.newView(s, Run{})
	var addrs []netip.Addr
	for _, h := range v.controlPlane {
		addrs = append(addrs, h.IP())
	}
	next, now, due := 2*v.batchSize(), v.now(), false
	for _, e := range inOrderOfWork(v.queue.Entries) {
		h := v.hostOf(state.Member{Name: e.Node})
		if h == nil || h.isControlPlane() || e.Stage == state.Queued && (next == 0 || now.Before(e.NotBefore) || !v.admits(p.round, e)) {
			continue
		}
		if addrs = append(addrs, h.IP()); e.Stage == state.Queued {
			next--
		}
		due = due || e.Stage == state.Queued || e.Stage == state.Draining
	}
	if due && len(v.hosts) <= smallCluster {
		for _, h := range v.hosts {
			if !h.removed && !h.InMaintenance() && !slices.Contains(addrs, h.IP()) {
				addrs = append(addrs, h.IP())
			}
		}
	}
	return addrs
}

// admits says that an entry is this run's to begin.
func (v *view) admits(round string, e state.QueueEntry) bool {
	switch {
	case round != "" && round != e.Round:
		return false
	case v.policy.Unattended:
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
func (t *Turn) take(step Step, after func(*state.QueueEntry, error)) {
	t.Steps, t.after = append(t.Steps, step), append(t.after, func(err error) {
		if e := t.Queue.Find(step.Node); e != nil {
			after(e, err)
		}
	})
}

func (t *Turn) moveTo(e *state.QueueEntry, stage state.QueueStage) {
	if e.UnderWay() {
		what := string(e.Stage)
		if e.Kind == state.Repair {
			what = t.remedy(e).Name + ": " + what
		}
		if took := t.Now.Sub(e.Since); took > 0 {
			e.Steps = append(slices.Clone(e.Steps), state.StepTime{Node: e.Node, What: what, Seconds: took.Round(100 * time.Millisecond).Seconds()})
		}
	}
	e.Stage, e.Since, e.Problem, e.NotBefore, e.DrainTimedOut = stage, t.Now, "", time.Time{}, time.Time{}
}

// The bounds of an entry's rest, which doubles each time.
const (
	firstRest   = 15 * time.Second
	longestRest = 10 * time.Minute
)

// Rest is how long to wait after so many failed attempts.
func Rest(attempts int) time.Duration { return min(firstRest<<min(attempts-1, 10), longestRest) }

func (t *Turn) putBack(e *state.QueueEntry, why string) {
	if e.Attempts++; e.Blocked.IsZero() {
		e.Blocked = t.Now
	}
	e.Stage, e.Since, e.Steps, e.Problem, e.NotBefore = state.Queued, t.Now, nil, state.Clip(why), t.Now.Add(Rest(e.Attempts))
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
	t.Queue.Entries = slices.DeleteFunc(t.Queue.Entries, func(e state.QueueEntry) bool { return e.Node == node })
}

func (t *Turn) cancel(node, why string) {
	const remembered = 20
	e := *t.Queue.Find(node)
	if !slices.Contains(t.Queue.Cancelled, e.Round) {
		t.Queue.Cancelled = append(slices.Clone(t.Queue.Cancelled[max(0, len(t.Queue.Cancelled)-remembered+1):]), e.Round)
	}
	if e.UnderWay() {
		t.record(e, why)
	}
	t.drop(node)
}

// queueNotes say what the queue has yet to do, and what it has given up.
func (v *view) queueNotes() []Note {
	var notes []Note
	var waiting []string
	for _, e := range v.queue.Entries {
		if e.Stage == state.GivenUp {
			notes = append(notes, Note{
				Code:    CodeQueueFailed,
				Node:    e.Node,
				Message: fmt.Sprintf("the %s of %s has failed: %s\n  To forget it: slipway queue cancel %[2]s", e.Kind, e.Node, e.Problem),
			})
		} else {
			waiting = append(waiting, e.Node)
		}
	}
	if len(waiting) > 0 {
		notes = append(notes, Note{
			Code:    CodeQueued,
			PutOff:  true,
			Message: "the queue has work for " + baseNames(waiting) + "; slipway queue list shows it",
		})
	}
	if v.queue.PausedBy != "" {
		notes = append(notes, Note{Code: CodeQueuePaused, PutOff: true, Message: "the queue was paused by " + v.queue.PausedBy})
	}
	return notes
}

// behindQueue keeps the loop from disrupting a healthy host beside the queue.
func (v *view) behindQueue(step Step) *Refusal {
	if step.Disruption.class < join || v.policy.Revives {
		return nil
	}
	for node, e := range v.underWay {
		if v.target == nil || v.target.Name != node {
			return &Refusal{CodeRebooting, node, fmt.Sprintf("the %s of %s is under way", e.Kind, node), "Wait for it, or see it through: slipway queue resume. To give it up: slipway queue cancel " + node}
		}
	}
	return nil
}

func (v *view) queueKeepsCordon(h *host) bool {
	e := v.queue.Find(h.Name)
	return e != nil && e.Stage != state.Queued
}
