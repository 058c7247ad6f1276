package loop

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"slices"

	"github.com/slipway-k8s/slipway/internal/lib/lists"
	"github.com/slipway-k8s/slipway/internal/model/state"
	"github.com/slipway-k8s/slipway/internal/plan"
	"github.com/slipway-k8s/slipway/internal/plan/planner"
)

// Job is an approved plan to carry out.
type Job struct {
	Planner  *planner.Planner
	Approval plan.Approval
	// Redact hides secrets in an error that is to be stored on hosts.
	Redact func(string) string
}

// Result is how a run has ended.
type Result struct {
	// Decision is the planner's last.
	Decision plan.Decision
	// Known is what the run last knew of the cluster.
	Known state.Cluster
	// Halt are the steps that record on the hosts where a rollout has stopped. They are for the caller
	// to try, even if the run was interrupted.
	Halt []plan.Step
}

// ErrUnapproved is wrapped by the error of a run that came to need a step which its plan did not have.
var ErrUnapproved = errors.New("the cluster needs more than was approved")

// Why a step is cut short.
var (
	errAbandoned = errors.New("stopped, since the run cannot finish")
	errPaused    = errors.New("stopped until a lost connection is back")
)

// run is the loop's state.
type run struct {
	Job
	world World
	known facts

	started  int
	running  map[int]*attempt
	done     []plan.Step
	progress plan.Progress

	// failures are the steps that have failed for good, and remarks what the operator is told after them.
	failures []*attempt
	remarks  []error
	// deferred are the steps that failed, and that the run tries again after the file's edits.
	deferred []*attempt
	// interrupted are the steps that failed while a connection was cut.
	interrupted []*attempt
	resumptions int
}

// attempt is a step that has been started.
type attempt struct {
	step plan.Step
	// paused says that it was cancelled for a reconnection.
	paused bool
	err    error
}

// Run plans and acts until the cluster matches the planner's goal. observed is the state that was approved.
func Run(ctx context.Context, world World, observed state.Cluster, job Job) (Result, error) {
	r := &run{Job: job, world: world, known: newFacts(observed), running: map[int]*attempt{}}
	decision, err := r.loop(ctx)
	r.cutShort(errAbandoned)
	r.failInterrupted()
	r.failDeferred()
	switch {
	case ctx.Err() != nil:
		err = fmt.Errorf("%w: the same command finishes the job", context.Cause(ctx))
	case len(r.failures) > 0:
		err = r.failure() // whatever else ended the loop followed from these
	}
	return Result{decision, r.known.Cluster, r.halt(ctx, err)}, err
}

func (r *run) loop(ctx context.Context) (plan.Decision, error) {
	for {
		if r.mustResume() {
			if goOn, err := r.resume(ctx); !goOn {
				return plan.Decision{}, err
			}
			continue
		}
		d := r.Planner.Next(r.known.Cluster, r.soFar())
		if ctx.Err() != nil {
			return d, context.Cause(ctx)
		}
		// Nothing is stopped, refused or called done on the strength of old facts.
		decisive := slices.ContainsFunc(d.Steps, plan.Step.Decisive)
		ends := len(d.Refusals) > 0 || len(d.Steps)+len(r.running) == 0
		if (decisive || ends) && !r.known.areFresh(d.Refresh) {
			r.refresh(ctx, d.Refresh)
			continue
		}
		if d.Retries {
			r.deferred = nil
		}
		if ends || decisive && len(r.failures) > 0 {
			return d, plan.Refused(d.Refusals)
		}
		if err := r.start(ctx, d.Steps); err != nil {
			return d, err
		}
		if goOn := r.collect(); !goOn {
			return d, nil
		}
	}
}

// refresh takes nil for all hosts.
func (r *run) refresh(ctx context.Context, hosts []netip.Addr) {
	r.known.absorb(r.world.Observe(ctx, r.known.Cluster, hosts))
	for _, addr := range hosts {
		r.known.freshHosts[addr] = true
	}
}

func (r *run) soFar() plan.Run {
	run := plan.Run{Done: r.done, Failed: stepsOf(r.deferred)}
	run.Running = slices.Grow(run.Running, len(r.running))
	for _, id := range slices.Sorted(maps.Keys(r.running)) {
		run.Running = append(run.Running, r.running[id].step)
	}
	return run
}

func stepsOf(attempts []*attempt) []plan.Step {
	return lists.Map(attempts, func(a *attempt) plan.Step { return a.step })
}

// start begins none of the steps unless it may begin them all.
func (r *run) start(ctx context.Context, steps []plan.Step) error {
	alone := len(steps) == 1 && len(r.running) == 0
	tasks := make([]Task, len(steps))
	for i, step := range steps {
		if !r.Approval.Covers(step) {
			step = step.OnlyPatience()
		}
		if !r.Approval.Covers(step) {
			err := fmt.Errorf("%w: %s (impact: %s)\n  Run the command again to see the new plan", ErrUnapproved, step, step.Impact)
			r.remarks = append(r.remarks, err) // it may be the fix of a step that has failed
			return err
		}
		if err := r.progress.Admit(step); err != nil {
			return err
		}
		r.started++
		tasks[i] = Task{r.started, step, r.extentAfter(step, alone)}
	}
	for _, t := range tasks {
		r.running[t.ID] = &attempt{step: t.Step}
	}
	r.world.Start(ctx, r.known.Cluster, tasks)
	return nil
}

func (r *run) extentAfter(step plan.Step, alone bool) Extent {
	switch reads := r.Planner.Reads(); {
	case reads == plan.HostsOnly:
		return Hosts
	case reads == plan.HostsAndEtcd, step.OnAddon():
		return Everything // nothing less has the databases' sizes, or the add-ons
	case alone && step.Disruptive() && !step.Rolls():
		return Everything // the next disruptive step will want it
	case step.ChangesCluster():
		return HostsAndCluster
	default:
		return Hosts
	}
}

// cutShort ends the steps under way, and says whether the run can go on. A restart is seen
// through. Anything else can be cut short and done again.
func (r *run) cutShort(cause error) (goOn bool) {
	for _, id := range slices.Sorted(maps.Keys(r.running)) {
		if a := r.running[id]; !a.step.Disruptive() {
			a.paused = errors.Is(cause, errPaused)
			r.world.Cancel(id, cause)
		}
	}
	goOn = true
	for len(r.running) > 0 {
		goOn = r.collect() && goOn
	}
	return goOn
}
