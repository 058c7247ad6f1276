package loop

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/slipway-k8s/slipway/internal/model/agentapi"
	"github.com/slipway-k8s/slipway/internal/plan"
)

// collect waits for a step to end and takes in all that have, since planning costs the
// same after one as after a thousand. It says whether the run can go on.
func (r *run) collect() (goOn bool) {
	goOn = true
	for _, o := range r.world.Await() {
		goOn = r.takeIn(o) && goOn
	}
	return goOn
}

func (r *run) takeIn(o Outcome) (goOn bool) {
	a := r.running[o.ID]
	delete(r.running, o.ID)
	r.known.age()
	a.err, a.step.FailedIn = o.Err, o.FailedIn
	switch {
	case o.Err == nil:
		r.done = append(r.done, a.step)
		r.known.absorb(o.After)
		return true
	case errors.Is(o.Err, errAbandoned):
		return false
	case a.rejected(): // the host has answered, whatever became of a connection
	case a.paused:
		return true
	case errors.Is(o.Err, agentapi.ErrConnectionLost) || r.world.Cut():
		r.interrupted = append(r.interrupted, a)
		return true
	}
	if !o.Restarting && r.Planner.Defers(r.known.Cluster, r.soFar(), a.step) {
		r.deferred = append(r.deferred, a)
		r.progress.Defer(a.step)
		return true
	}
	return r.fail(a)
}

func (a *attempt) rejected() bool {
	_, rejected := errors.AsType[Rejection](a.err)
	return rejected
}

// fail takes in a step's failure for good. One broken worker does not keep the others from being set up.
func (r *run) fail(a *attempt) (goOn bool) {
	r.failures = append(r.failures, a)
	if a.step.Disruptive() || !r.Planner.IsWorker(a.step.Host) {
		return false
	}
	r.known.giveUp(a.step.Host, fmt.Errorf("%s failed", a.step.Component()))
	return true
}

// failDeferred gives up on the steps that the run has not tried again. They failed first, and so are named first.
func (r *run) failDeferred() {
	if len(r.deferred) == 0 {
		return
	}
	r.failures = slices.Concat(r.deferred, r.failures)
	for _, advice := range r.Planner.Withheld(r.known.Cluster, r.soFar()) {
		r.remarks = append(r.remarks, errors.New(advice))
	}
}

// failure is the error of a run in which steps have failed.
func (r *run) failure() error {
	var errs []error
	for _, a := range r.failures {
		errs = append(errs, plan.CodedError{
			Code: plan.CodeStepFailed,
			Node: a.step.Node,
			Err:  fmt.Errorf("%s: %s: %w", cmp.Or(a.step.Node, "cluster"), a.step.Component(), a.err),
		})
	}
	return errors.Join(append(errs, r.remarks...)...)
}

// halt returns the steps that record where the rollout has stopped, if it has.
func (r *run) halt(ctx context.Context, err error) []plan.Step {
	if len(r.failures) == 0 {
		return nil
	}
	stop := plan.Stop{Done: r.done}
	if ctx.Err() == nil { // a step that the operator has cut short shows no fault
		stop.Failed = stepsOf(r.failures)
	}
	if slices.ContainsFunc(r.failures, func(a *attempt) bool { return a.rejected() && r.Planner.Halts(a.step) }) {
		stop.Halted, _, _ = strings.Cut(r.Redact(err.Error()), "\n")
	}
	return r.Planner.Halt(r.known.Cluster, stop)
}
