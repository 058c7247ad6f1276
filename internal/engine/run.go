package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/netip"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/slipway-k8s/slipway/internal/event"
	"github.com/slipway-k8s/slipway/internal/plan"
	"github.com/slipway-k8s/slipway/internal/release"
	"github.com/slipway-k8s/slipway/internal/spec"
	"github.com/slipway-k8s/slipway/internal/state"
	"github.com/slipway-k8s/slipway/internal/wire"
)

// Blobs says how an artifact gets to a host.
type Blobs interface {
	// Origin returns where the host can pull it, or nil if it is to be sent.
	Origin(context.Context, release.Artifact) (*wire.Origin, error)
	// Blob returns the bytes that travel, which may be packed otherwise than the artifact says.
	// Unless has is nil, an image comes without the layers that it returns.
	Blob(ctx context.Context, a release.Artifact, has func(layers []string) ([]string, error)) (io.ReadCloser, release.Blob, error)
}

// Job is an approved plan to carry out.
type Job struct {
	Planner  *plan.Planner
	Approval plan.Approval
	Blobs    Blobs
	Events   event.Sink
	// Source is nil except in a restore.
	Source *Source
	// Redact hides secrets in an error that is to be stored on hosts.
	Redact func(string) string
	// Entry goes into the history, with its nodes and result filled in.
	Entry state.Run
}

// run is the loop's state. Only the loop's own goroutine touches it; steps get
// what they need as a task, and answer with an outcome.
type run struct {
	Job
	session *Session
	state   state.Cluster
	// stamps says when each part of state was asked for. The zero address stands
	// for etcd and the API.
	stamps map[netip.Addr]int64
	clock  atomic.Int64
	// fresh says that all of state was observed after the last step began.
	fresh bool
	// looked has the hosts of which that is true in any case, as it then is of etcd and the API.
	looked   map[netip.Addr]bool
	lastLook clusterLook
	// directory is nil after a change of state.
	directory *directory

	running  map[int]*task
	done     []plan.Step
	timed    []state.StepTime
	touched  map[string]bool
	outcomes chan outcome
	crew     crew
	started  int
	progress plan.Progress
	// failed hosts stay unknown for the rest of the run.
	failed map[netip.Addr]bool
	// failures are the steps that have failed for good, and remarks what the operator is told after them.
	failures []outcome
	remarks  []error
	// setAside are the steps that failed, and that the run tries again after the file's edits.
	setAside []outcome

	// interrupted are the steps that failed while a connection was cut.
	interrupted []outcome
	resumptions int
	// history is the runs that were on record when this one began.
	history []state.Run
}

// outcome is how a step ended, with what was observed after it.
type outcome struct {
	task  *task
	err   error
	stamp int64
	after state.Cluster
	// whole says that after has everything.
	whole bool
}

// Run plans and acts until the cluster matches the goal, and returns the last
// decision. It needs the lock. observed is the state that was approved.
func (s *Session) Run(ctx context.Context, observed state.Cluster, job Job) (plan.Decision, error) {
	r := &run{
		Job: job, session: s, state: observed, stamps: map[netip.Addr]int64{},
		running: map[int]*task{}, outcomes: make(chan outcome, 4*len(s.hosts)), failed: map[netip.Addr]bool{}, touched: map[string]bool{},
	}
	r.state.Hosts = maps.Clone(observed.Hosts) // facts are replaced, and never edited
	job.Entry.Result = state.Unfinished
	r.history = s.record(ctx, observed, job.Entry)
	decision, err := r.finish(ctx)
	r.conclude(ctx, job.Entry, cmp.Or(err, plan.LeftOut(decision.Notes)))
	return decision, err
}

// conclude leaves word on the hosts of how the run ended. It does what it can: the
// run's own result is what counts.
func (r *run) conclude(ctx context.Context, entry state.Run, err error) {
	stop := plan.Stop{Done: r.done}
	if ctx.Err() == nil { // a step that the operator has cut short shows no fault
		stop.Failed = failedSteps(r.failures)
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 10*time.Second)
	defer cancel()
	entry.Result, entry.Seconds = state.Succeeded, time.Since(entry.Time).Round(100*time.Millisecond).Seconds()
	maps.DeleteFunc(r.touched, func(node string, changed bool) bool { return node == "" || !changed })
	entry.Nodes, entry.Steps = slices.Sorted(maps.Keys(r.touched)), r.timed
	if err != nil {
		entry.Result = state.Failed
		entry.Error, _, _ = strings.Cut(r.Redact(err.Error()), "\n")
	}
	if slices.ContainsFunc(r.failures, r.halts) {
		stop.Halted = entry.Error
	}
	if len(r.failures) > 0 {
		for _, step := range r.Planner.Halt(r.state, stop) {
			t := r.newTask(0, step)
			_ = t.run(ctx)
		}
	}
	r.session.record(ctx, r.state, entry)
}

func (r *run) finish(ctx context.Context) (plan.Decision, error) {
	decision, err := r.loop(ctx)
	// A restart is seen through. Anything else can be cut short and done again.
	for _, t := range r.running {
		if !t.step.Disruptive() {
			t.cancel(errAbandoned)
		}
	}
	for len(r.running) > 0 {
		r.collect(<-r.outcomes)
	}
	r.failInterrupted()
	r.failSetAside()
	if ctx.Err() != nil {
		return decision, fmt.Errorf("%w: the same command finishes the job", context.Cause(ctx))
	}
	if len(r.failures) > 0 {
		err = r.failure() // whatever else ended the loop followed from these
	}
	return decision, err
}

var errAbandoned = errors.New("stopped, since the run cannot finish")

func (r *run) loop(ctx context.Context) (plan.Decision, error) {
	for {
		if r.mustResume() {
			if goOn, err := r.resume(ctx); !goOn {
				return plan.Decision{}, err
			}
			continue
		}
		d := r.Planner.Next(r.state, r.soFar())
		if ctx.Err() != nil {
			return d, context.Cause(ctx)
		}
		// Nothing is stopped, refused or called done on the strength of old facts.
		stops := slices.ContainsFunc(d.Steps, plan.Step.Decisive)
		if decisive := stops || len(d.Refusals) > 0 || len(d.Steps)+len(r.running) == 0; decisive && r.refresh(ctx, d) {
			continue
		}
		if d.Retries {
			r.setAside = nil
		}
		if len(d.Refusals) > 0 || len(d.Steps)+len(r.running) == 0 || stops && len(r.failures) > 0 {
			return d, plan.Refused(d.Refusals)
		}
		for _, step := range d.Steps {
			if !r.Approval.Covers(step) {
				step = step.OnlyPatience()
			}
			if !r.Approval.Covers(step) {
				err := fmt.Errorf("the cluster needs more than was approved: %s (impact: %s)\n  Run apply again to see the new plan", step, step.Impact)
				r.remarks = append(r.remarks, err) // it may be the fix of a step that has failed
				return d, err
			}
			if err := r.progress.Admit(step); err != nil {
				return d, err
			}
			r.start(ctx, step, step.OnAddon() || step.Disruptive() && !step.Rolls() && len(d.Steps) == 1 && len(r.running) == 0)
		}
		if goOn := r.collectEnded(); !goOn {
			return d, nil
		}
	}
}

func (r *run) soFar() plan.Run {
	run := plan.Run{Done: r.done, Failed: failedSteps(r.setAside)}
	for _, id := range slices.Sorted(maps.Keys(r.running)) {
		run.Running = append(run.Running, r.running[id].step)
	}
	return run
}

// start runs a step. After one that is alone, all is observed at once, as the next
// disruptive step will want it.
func (r *run) start(ctx context.Context, step plan.Step, alone bool) {
	r.started++
	t := r.newTask(r.started, step)
	ctx, t.cancel = context.WithCancelCause(ctx)
	r.running[t.id] = t
	r.touched[step.Node] = r.touched[step.Node] || !step.Waits()
	t.endWhenCutOff(ctx)
	r.launch(step, func() {
		defer t.cancel(nil)
		o := outcome{task: t, err: t.report(func() error { return t.run(ctx) })}
		o.stamp = r.clock.Add(1)
		if o.whole = alone && o.err == nil; o.whole {
			o.after = r.session.Observe(ctx)
			r.outcomes <- o
			return
		}
		if o.err == nil && r.session.hosts[step.Host] != nil {
			o.after.Hosts = map[netip.Addr]state.Fact[state.Host]{step.Host: r.session.observeHost(ctx, step.Host, nil)}
		}
		if o.err == nil && step.ChangesCluster() {
			o.after.Etcd, o.after.API = r.clusterSince(ctx, o.stamp, t.via)
		}
		r.outcomes <- o
	})
}

// launch has only workers queue. No step at work waits for one of theirs that has not begun.
func (r *run) launch(step plan.Step, work func()) {
	if c := r.session.hosts[step.Host]; c != nil && c.node.Role == spec.Worker && !step.Disruptive() {
		r.crew.add(work)
	} else {
		go work()
	}
}

// collect takes in a step's outcome, and says whether the run can go on.
func (r *run) collect(o outcome) bool {
	step := o.task.step
	delete(r.running, o.task.id)
	r.timed = append(r.timed, state.StepTime{Node: step.Node, What: r.Redact(step.Component + ": " + step.Reason), Seconds: o.task.took.Round(10 * time.Millisecond).Seconds()})
	r.fresh, r.looked, r.directory = o.whole, nil, nil
	if o.err == nil {
		r.done = append(r.done, step)
		r.absorb(o.stamp, o.after, step.ChangesCluster())
		return true
	}
	if errors.Is(o.err, errAbandoned) {
		return false
	}
	switch {
	case o.rejected(): // the host has answered, whatever became of a connection
	case o.task.paused:
		return true
	case errors.Is(o.err, wire.ErrConnectionLost) || len(r.session.cut()) > 0:
		r.interrupted = append(r.interrupted, o)
		return true
	}
	if !o.task.swapping && r.Planner.SetsAside(r.state, r.soFar(), o.failedStep()) {
		r.setAside = append(r.setAside, o)
		r.progress.SetAside(step)
		return true
	}
	return r.fail(o)
}

func (o outcome) failedStep() plan.Step { return o.task.step.FailedIn(o.task.failedIn) }

// rejected says that something did not become healthy with its new configuration.
func (o outcome) rejected() bool {
	_, rejected := errors.AsType[swapFailure](o.err)
	return rejected
}

// failSetAside gives up on the steps that the run has not tried again. They failed first, and so are named first.
func (r *run) failSetAside() {
	if len(r.setAside) == 0 {
		return
	}
	r.failures = slices.Concat(r.setAside, r.failures)
	for _, advice := range r.Planner.Withheld(r.state, r.soFar()) {
		r.remarks = append(r.remarks, errors.New(advice))
	}
}

// failure is the error of a run in which steps have failed.
func (r *run) failure() error {
	var errs []error
	for _, o := range r.failures {
		step := o.task.step
		errs = append(errs, plan.CodedError{
			Code: plan.CodeStepFailed,
			Node: step.Node,
			Err:  fmt.Errorf("%s: %s: %w", cmp.Or(step.Node, "cluster"), step.Component, o.err),
		})
	}
	return errors.Join(append(errs, r.remarks...)...)
}

// halts says that a host did not take its new configuration.
func (r *run) halts(o outcome) bool { return o.rejected() && r.Planner.Halts(o.task.step) }

func failedSteps(outcomes []outcome) []plan.Step {
	var steps []plan.Step
	for _, o := range outcomes {
		steps = append(steps, o.failedStep())
	}
	return steps
}

// fail takes in a step's failure, and says whether the run can go on.
func (r *run) fail(o outcome) bool {
	step := o.task.step
	r.failures = append(r.failures, o)
	// One broken worker does not keep the others from being set up.
	if c := r.session.hosts[step.Host]; c == nil || c.node.Role != spec.Worker || step.Disruptive() {
		return false
	}
	r.failed[step.Host] = true
	r.state.Hosts[step.Host] = state.Observed[state.Host](nil, fmt.Errorf("%s failed", step.Component))
	return true
}

// absorb keeps each observation unless a later one is already in.
func (r *run) absorb(stamp int64, observed state.Cluster, withCluster bool) {
	r.directory = nil
	for addr, fact := range observed.Hosts {
		if stamp > r.stamps[addr] && !r.failed[addr] {
			r.stamps[addr], r.state.Hosts[addr] = stamp, fact
		}
	}
	if cluster := (netip.Addr{}); withCluster && stamp > r.stamps[cluster] {
		r.stamps[cluster], r.state.Etcd, r.state.API = stamp, observed.Etcd, observed.API
		if observed.Addons != nil {
			r.state.Addons = observed.Addons
		}
	}
}
