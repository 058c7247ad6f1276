package sim

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"reflect"
	"slices"

	"github.com/slipway-k8s/slipway/internal/component"
	"github.com/slipway-k8s/slipway/internal/engine/loop"
	"github.com/slipway-k8s/slipway/internal/model/state"
	"github.com/slipway-k8s/slipway/internal/plan"
	"github.com/slipway-k8s/slipway/internal/plan/action"
	"github.com/slipway-k8s/slipway/internal/plan/op/reboot"
)

// run is one process of a command. It is the world that the engine's own loop acts on, with the actions of
// concurrent steps interleaved by the seed.
type run struct {
	*world
	*command
	// contacted are the machines that it has logged in to, and connected those whose agents answer.
	contacted []*machine
	connected map[*machine]bool
	// cut are those whose connections have ended, and have not been tried again.
	cut []*machine

	// state is the last observation of everything.
	state state.Cluster
	clock int64
	reads plan.Facts
	// firstFaults is how many faults there had been at its start, and knownFaults when the loop last asked for fresh facts.
	firstFaults, knownFaults int

	tasks []*task
	// kill ends the loop's context.
	kill   context.CancelCauseFunc
	killed bool
	// stumbled says that some step has failed, which no prediction foresees.
	stumbled bool
	// poisoned are the machines whose healthy processes were given a poisonous flag.
	poisoned []*machine
	// canaryDone says that a worker has been through a restart.
	canaryDone bool
	// turn is nil unless the steps under way are the queue's.
	turn *reboot.Turn
}

// task is a step under way.
type task struct {
	id      int
	step    plan.Step
	then    loop.Extent
	host    *machine
	licence licence
	// actions are those left of the step, or after a failure those of its Undo.
	actions    []action.Action
	restarting bool
	// repairsMember says that the host's etcd did not serve when the step began.
	repairsMember bool
	err           error
	failedIn      action.Action
	ended         bool
}

var errKilled = errors.New("killed")

func (r *run) connect(m *machine) {
	if !slices.Contains(r.contacted, m) {
		r.contacted, r.connected[m] = append(r.contacted, m), r.canLogIn(m)
	}
}

func (r *run) observeHosts(machines ...*machine) map[netip.Addr]state.Fact[state.Host] {
	hosts := map[netip.Addr]state.Fact[state.Host]{}
	for _, m := range machines {
		addr := m.address()
		if node, recorded := r.recorded[m]; recorded {
			addr = node.IP()
		}
		if target := r.leaving; target != nil && r.at(target.IP()) == m {
			addr = target.IP()
		}
		if r.connected[m] {
			hosts[addr] = state.Observed(r.believed(m))
		} else if slices.Contains(r.contacted, m) {
			hosts[addr] = state.Observed[state.Host](nil, errNoConnection)
		}
	}
	return hosts
}

// look makes an observation of some machines, or for Everything of all.
func (r *run) look(extent loop.Extent, machines ...*machine) loop.Observation {
	r.clock++
	seen := loop.Observation{Extent: extent, Stamp: r.clock}
	if extent == loop.Everything {
		machines = r.contacted
	}
	if extent >= loop.Hosts {
		seen.Hosts = r.observeHosts(slices.DeleteFunc(slices.Clone(machines), func(m *machine) bool { return m == nil })...)
	}
	if extent >= loop.HostsAndCluster && r.reads != plan.HostsOnly && r.through(component.Etcd) {
		seen.Etcd = state.Observed(r.etcd.observe(), nil)
	}
	if extent >= loop.HostsAndCluster && r.reads == plan.Everything && r.through(component.APIServer) {
		seen.API = state.Observed(r.observeAPI(), nil)
	}
	if extent == loop.Everything {
		r.tryPaths(seen.Cluster)
		r.measure(seen.Etcd.Get())
		seen.Addons = r.compareAddons(seen.API.Get())
		r.state, r.knownFaults = seen.Cluster, r.faults
	}
	return seen
}

func (r *run) observe() { r.look(loop.Everything) }

func (r *run) Observe(_ context.Context, _ state.Cluster, hosts []netip.Addr) loop.Observation {
	if hosts == nil {
		return r.look(loop.Everything)
	}
	var machines []*machine
	for _, addr := range hosts {
		machines = append(machines, r.at(addr))
	}
	r.knownFaults = r.faults
	return r.look(loop.HostsAndCluster, machines...)
}

func (r *run) Start(_ context.Context, _ state.Cluster, tasks []loop.Task) {
	for _, next := range tasks {
		step := next.Step
		r.tell("  %v [%s]", &step, step.Impact)
		// Members that are repaired together, while none serves, may give each other a quorum and take it again.
		repairsTogether := r.etcd != nil && r.etcd.leader == nil && step.Disruptive() && slices.Contains(step.Components(), component.Etcd)
		t := &task{
			id: next.ID, step: step, then: next.Then, host: r.at(step.Host), actions: step.Actions,
			licence: licence{step.Impact == plan.Outage || repairsTogether, r.knownFaults},
		}
		r.tasks = append(r.tasks, t)
		r.checkStep(t)
	}
}

// Await lets the world move until a step ends. A run that is killed does nothing more.
func (r *run) Await() []loop.Outcome {
	ended := func(t *task) bool { return t.ended }
	for !r.over() && !slices.ContainsFunc(r.tasks, ended) {
		r.tick()
	}
	if r.over() {
		r.kill(errKilled)
		t := r.tasks[0]
		r.tasks = r.tasks[1:]
		return []loop.Outcome{{ID: t.id, Err: errKilled, Restarting: true}}
	}
	i := slices.IndexFunc(r.tasks, ended)
	t := r.tasks[i]
	r.tasks = slices.Delete(r.tasks, i, i+1)
	if t.err != nil {
		r.tell("  failed: %v: %v", &t.step, t.err)
		r.stumbled = true
		return []loop.Outcome{{ID: t.id, Err: t.err, FailedIn: t.failedIn, Restarting: t.restarting && errors.Is(t.err, errNoConnection)}}
	}
	r.canaryDone = r.canaryDone || t.restartsWorker()
	return []loop.Outcome{{ID: t.id, After: r.look(t.then, t.host)}}
}

// Cancel lets a task clean up, as after a failure.
func (r *run) Cancel(id int, cause error) {
	t := r.tasks[slices.IndexFunc(r.tasks, func(t *task) bool { return t.id == id })]
	if !t.ended && t.err == nil {
		t.err, t.actions, t.ended = cause, t.step.Undo, len(t.step.Undo) == 0
	}
}

func (r *run) Cut() bool { return len(r.cut) > 0 }

func (r *run) Connected(addr netip.Addr) bool { return r.connected[r.at(addr)] }

func (r *run) Reconnect(context.Context, state.Cluster) (lost []error, _ error) {
	for _, m := range r.cut {
		if r.connected[m] = r.canLogIn(m); r.connected[m] {
			r.tell("  connected to %s again", m)
		} else {
			lost = append(lost, fmt.Errorf("%s: %w", m, errNoConnection))
		}
	}
	r.cut = nil
	return lost, nil
}

// CheckAlone has nothing to find, since a story runs one command at a time.
func (r *run) CheckAlone(context.Context, state.Cluster) error { return nil }

// finish runs the loop, and returns what the command would exit with.
func (r *run) finish(approval plan.Approval) (loop.Result, error) {
	ctx := r.context()
	defer r.kill(nil)
	result, err := loop.Run(ctx, r, r.state, loop.Job{Planner: r.planner, Approval: approval, Redact: func(text string) string { return text }})
	if r.over() {
		return result, errKilled
	}
	for _, step := range result.Halt {
		_ = r.act(&task{step: step, host: r.at(step.Host)}, step.Actions[0]) // a host that is lost keeps its older record
	}
	return result, err
}

// context returns one that ends when the run is killed.
func (r *run) context() (ctx context.Context) {
	ctx, r.kill = context.WithCancelCause(context.Background())
	return ctx
}

func (r *run) over() bool { return r.killed || r.broken != nil }

// tick moves one task or restart. If all of them wait, one wait times out.
func (r *run) tick() {
	restarts := r.all(func(m *machine) bool { return m.transaction != nil && m.transaction.started && !m.off })
	n := len(restarts) + len(r.tasks)
	first := r.rand.IntN(n)
	for i := range n {
		if k := (first + i) % n; k < len(restarts) && r.moveRestart(restarts[k], false) || k >= len(restarts) && r.move(r.tasks[k-len(restarts)], false) {
			return
		}
	}
	if len(restarts) > 0 {
		r.moveRestart(restarts[0], true)
	} else {
		r.move(r.tasks[first], true)
	}
}

func (w *world) moveRestart(m *machine, overdue bool) bool {
	licence := m.transaction.licence
	if !w.advanceRestart(m, overdue) {
		return false
	}
	w.settle()
	w.checkServing(licence)
	if w.run != nil && m.transaction != nil {
		w.run.afterAction(fmt.Sprint(m, " swap ", m.transaction.phase, m.transaction.reverting))
	}
	return true
}

// move says whether the task could do anything.
func (r *run) move(t *task, overdue bool) bool {
	if len(t.actions) == 0 {
		err := r.await(t)
		if errors.Is(err, errNotYet) && !overdue {
			return false
		}
		if !errors.Is(err, errHalfway) {
			t.err, t.ended = err, true
		}
		if err == nil {
			r.carriedOut[reflect.TypeOf(t.step.Until)] = true
		}
		return true
	}
	action := t.actions[0]
	err := r.act(t, action)
	switch {
	case errors.Is(err, errNotYet) && !overdue:
		return false
	case errors.Is(err, errHalfway):
	case err == nil:
		t.actions, r.carriedOut[reflect.TypeOf(action)] = t.actions[1:], true
	case t.err == nil && t.restarting && errors.Is(err, errNoConnection):
		t.err, t.actions = err, nil
	case t.err == nil:
		t.err, t.actions, t.failedIn = err, t.step.Undo, action
	default:
		t.actions = nil
	}
	t.ended = t.err != nil && len(t.actions) == 0
	if t.step.Disruptive() {
		r.tell("    %s: %T", t.step.Node, action)
	}
	r.settle()
	r.checkServing(t.licence)
	r.afterAction(fmt.Sprintf("%s %s %T %v", t.step.Node, t.step.Component(), action, err))
	return true
}

// afterAction is where a run is killed, and where hosts fail under it.
func (r *run) afterAction(point string) {
	if r.killOdds > 0 && !r.killedAt[point] && r.oneIn(r.killOdds) {
		r.killedAt[point], r.killed = true, true
		r.tell("  killed after %s", point)
	}
	if r.trouble && r.oneIn(60) {
		r.fault()
	}
}
