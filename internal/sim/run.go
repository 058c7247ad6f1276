package sim

import (
	"cmp"
	"errors"
	"fmt"
	"net/netip"
	"slices"

	"github.com/slipway-k8s/slipway/internal/component"
	"github.com/slipway-k8s/slipway/internal/plan"
	"github.com/slipway-k8s/slipway/internal/state"
)

// run is one process of a command. Its loop is the engine's, with the actions of
// concurrent steps interleaved by the seed.
type run struct {
	*world
	*command
	// connected has the machines whose helpers answer. None is ever dialled again.
	connected map[*machine]bool
	contacted []*machine

	state state.Cluster
	// fresh says that all of state was observed after the last step ended, and
	// knownFaults how many faults there had been at the last such observation.
	fresh       bool
	knownFaults int
	// looked has the hosts of which that is true in any case, as it then is of etcd and the API.
	looked map[netip.Addr]bool
	// approval is nil for a run that has only the gate to keep it safe.
	approval *plan.Approval
	// foreseeable says that the approval must hold until the next fault.
	foreseeable bool
	firstFaults int

	tasks    []*task
	done     []plan.Step
	progress plan.Progress
	failed   map[*machine]bool
	failure  error
	// failedSteps are those that failure stands for.
	failedSteps []plan.Step
	setAside    []*task
	halted      bool
	killed      bool
	// stumbled says that some step has failed, which no prediction foresees.
	stumbled bool

	// poisoned are the machines whose healthy processes were given a poisonous flag.
	poisoned []*machine
	// canaryDone says that a worker has been through a restart.
	canaryDone bool
}

// task is a step under way.
type task struct {
	step    plan.Step
	host    *machine
	licence licence
	// actions are those left of the step, or after a failure those of its Undo.
	actions  []plan.Action
	swapping bool
	// mendsMember says that the host's etcd did not serve when the step began.
	mendsMember bool
	err         error
	ended       bool
}

var (
	errKilled     = errors.New("killed")
	errUnapproved = errors.New("the cluster needs more than was approved")
)

func (r *run) connect(m *machine) {
	if !slices.Contains(r.contacted, m) {
		r.contacted, r.connected[m] = append(r.contacted, m), m.reachable()
	}
}

// through says that the run reaches a host on which the process serves.
func (r *run) through(process string) bool {
	return slices.ContainsFunc(r.contacted, func(m *machine) bool { return r.connected[m] && r.inspect(m, process).Healthy })
}

func (r *run) observeHost(m *machine) {
	addr := m.address()
	if target := r.goal.Remove; target != nil && r.at(target.IP()) == m {
		addr = target.IP()
	}
	if r.connected[m] && !r.failed[m] {
		r.state.Hosts[addr] = state.Observed(r.facts(m), nil)
	} else {
		r.state.Hosts[addr] = state.Observed[state.Host](nil, errNoConnection)
	}
}

func (r *run) observeCluster() {
	r.state.Etcd, r.state.API = state.Fact[state.Etcd]{}, state.Fact[state.API]{}
	if r.through(component.Etcd) {
		r.state.Etcd = state.Observed(r.etcd.observe(), nil)
	}
	if r.through(component.APIServer) {
		r.state.API = state.Observed(r.observeAPI(), nil)
	}
}

func (r *run) observe() {
	r.state.Hosts = map[netip.Addr]state.Fact[state.Host]{}
	for _, m := range r.contacted {
		r.observeHost(m)
	}
	r.observeCluster()
	r.fresh, r.knownFaults = true, r.faults
}

// refresh observes what a decision rests on, and says whether any of that was old.
func (r *run) refresh(witnesses []netip.Addr) bool {
	switch {
	case r.fresh || witnesses != nil && !slices.ContainsFunc(witnesses, func(addr netip.Addr) bool { return !r.looked[addr] }):
		return false
	case witnesses == nil:
		r.observe()
		return true
	}
	for _, addr := range witnesses {
		if m := r.at(addr); slices.Contains(r.contacted, m) {
			r.observeHost(m)
		}
		r.looked[addr] = true
	}
	r.observeCluster()
	r.knownFaults = r.faults
	return true
}

// finish returns the last decision, and what the command would exit with.
func (r *run) finish() (plan.Decision, error) {
	d, err := r.loop()
	r.tasks = slices.DeleteFunc(r.tasks, func(t *task) bool { return !t.step.Disruptive() })
	for len(r.tasks) > 0 && !r.over() {
		r.collect()
	}
	if r.killed {
		return d, errKilled
	}
	for _, t := range r.setAside {
		r.noteFailure(t)
	}
	stop := plan.Stop{Done: r.done, Failed: r.failedSteps}
	if r.halted {
		stop.Halted = "a swap failed"
	}
	if len(stop.Failed) > 0 {
		for _, step := range r.planner.Halt(r.state, stop) {
			_ = r.act(&task{step: step, host: r.at(step.Host)}, step.Actions[0]) // a host that is lost keeps its older record
		}
	}
	return d, cmp.Or(r.failure, err)
}

func (r *run) over() bool { return r.killed || r.broken != nil }

func (r *run) soFar() plan.Run {
	run := plan.Run{Done: r.done}
	for _, t := range r.tasks {
		run.Running = append(run.Running, t.step)
	}
	for _, t := range r.setAside {
		run.Failed = append(run.Failed, t.step)
	}
	return run
}

func (r *run) loop() (plan.Decision, error) {
	for {
		d := r.planner.Next(r.state, r.soFar())
		stops, ends := slices.ContainsFunc(d.Steps, plan.Step.Decisive), len(d.Refusals) > 0 || len(d.Steps)+len(r.tasks) == 0
		if (stops || ends) && r.refresh(d.Witnesses) {
			continue
		}
		if d.Retries {
			r.setAside = nil
		}
		if ends || stops && r.failure != nil {
			return d, plan.Refused(d.Refusals)
		}
		for _, step := range d.Steps {
			if err := r.begin(step); err != nil {
				return d, err
			}
		}
		if goOn := r.collect(); !goOn {
			return d, nil
		}
	}
}

func (r *run) begin(step plan.Step) error {
	undisturbed := r.faults == r.firstFaults && !r.stumbled
	if r.approval != nil && !r.approval.Covers(step) {
		if r.foreseeable && undisturbed {
			r.breach(ErrApproval, "%v [%s]", step, step.Impact)
		}
		return fmt.Errorf("%w: %v", errUnapproved, step)
	}
	if err := r.progress.Admit(step); err != nil {
		if undisturbed {
			r.breach(ErrConvergence, "%v", err)
		}
		return err
	}
	r.tell("  %v [%s]", &step, step.Impact)
	// Members that are mended together, while none serves, may give each other a quorum and take it again.
	mendsTogether := r.etcd != nil && r.etcd.leader == nil && step.Disruptive() && slices.Contains(step.Components(), component.Etcd)
	t := &task{step: step, host: r.at(step.Host), actions: step.Actions, licence: licence{step.Impact == plan.Outage || mendsTogether, r.knownFaults}}
	r.tasks = append(r.tasks, t)
	r.checkStep(t)
	return nil
}

// collect lets the world move until a step ends, and says whether the run can go on.
func (r *run) collect() bool {
	ended := func(t *task) bool { return t.ended }
	for !slices.ContainsFunc(r.tasks, ended) {
		if r.over() {
			return false
		}
		r.tick()
	}
	i := slices.IndexFunc(r.tasks, ended)
	t := r.tasks[i]
	r.tasks, r.fresh, r.looked = slices.Delete(r.tasks, i, i+1), false, map[netip.Addr]bool{}
	if t.err == nil {
		r.done = append(r.done, t.step)
		r.canaryDone = r.canaryDone || t.restartsWorker()
		if slices.Contains(r.contacted, t.host) {
			r.observeHost(t.host)
		}
		if t.step.ChangesCluster() {
			r.observeCluster()
		}
		return !r.over()
	}
	r.tell("  failed: %v: %v", &t.step, t.err)
	r.stumbled = true
	if !errors.Is(t.err, errNoConnection) && r.planner.SetsAside(r.state, r.soFar(), t.step) {
		r.setAside = append(r.setAside, t)
		r.progress.SetAside(t.step)
		return !r.over()
	}
	r.noteFailure(t)
	if t.host == nil || t.host.entry.controlPlane || t.step.Disruptive() {
		return false
	}
	r.failed[t.host] = true
	r.observeHost(t.host)
	return !r.over()
}

func (r *run) noteFailure(t *task) {
	r.failure = cmp.Or(r.failure, fmt.Errorf("%v: %w", t.step, t.err))
	r.failedSteps = append(r.failedSteps, t.step)
	r.halted = r.halted || t.swapping
}

// tick moves one task or swap. If all of them wait, one wait times out.
func (r *run) tick() {
	swaps := r.all(func(m *machine) bool { return m.swap != nil && m.swap.started && !m.off })
	n := len(swaps) + len(r.tasks)
	first := r.rand.IntN(n)
	for i := range n {
		if k := (first + i) % n; k < len(swaps) && r.moveSwap(swaps[k], false) || k >= len(swaps) && r.move(r.tasks[k-len(swaps)], false) {
			return
		}
	}
	if len(swaps) > 0 {
		r.moveSwap(swaps[0], true)
	} else {
		r.move(r.tasks[first], true)
	}
}

func (w *world) moveSwap(m *machine, overdue bool) bool {
	licence := m.swap.licence
	if !w.advanceSwap(m, overdue) {
		return false
	}
	w.settle()
	w.checkServing(licence)
	if w.run != nil && m.swap != nil {
		w.run.afterAction(fmt.Sprint(m, " swap ", m.swap.phase, m.swap.reverting))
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
		return true
	}
	action := t.actions[0]
	err := r.act(t, action)
	switch {
	case errors.Is(err, errNotYet) && !overdue:
		return false
	case errors.Is(err, errHalfway):
	case err == nil:
		t.actions = t.actions[1:]
	case t.err == nil && t.swapping && errors.Is(err, errNoConnection):
		t.err, t.actions = err, nil
	case t.err == nil:
		t.err, t.actions, t.step = err, t.step.Undo, t.step.FailedIn(action)
	default:
		t.actions = nil
	}
	t.ended = t.err != nil && len(t.actions) == 0
	if t.step.Disruptive() {
		r.tell("    %s: %T", t.step.Node, action)
	}
	r.settle()
	r.checkServing(t.licence)
	r.afterAction(fmt.Sprintf("%s %s %T %v", t.step.Node, t.step.Component, action, err))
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
