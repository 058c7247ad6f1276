package loop

import (
	"context"
	"fmt"
	"slices"

	"github.com/slipway-k8s/slipway/internal/plan"
)

// MaxResumptions ends a run in which a step cuts its own connection every time.
const MaxResumptions = 10

func (r *run) mustResume() bool { return len(r.interrupted) > 0 || r.world.Cut() }

// resume does after a cut connection what the same command would do after a kill: it
// logs in, locks and observes. No step is repeated unless the plan then asks for it.
func (r *run) resume(ctx context.Context) (goOn bool, _ error) {
	if r.resumptions++; r.resumptions > MaxResumptions {
		return false, fmt.Errorf("connections were lost more than %d times: the same command finishes the job", MaxResumptions)
	}
	if !r.cutShort(errPaused) || ctx.Err() != nil {
		return false, nil
	}
	lost, err := r.world.Reconnect(ctx, r.known.Cluster)
	if err != nil {
		r.interrupted = nil // err says more than they do
		return false, err
	}
	// A step may be what took its host away, so a rollout must not go on to the next.
	r.interrupted = slices.DeleteFunc(r.interrupted, func(a *attempt) bool { return lost == nil || r.world.Connected(a.step.Host) })
	if !r.failInterrupted() {
		r.remarks = append(r.remarks, lost...)
		return false, nil
	}
	r.refresh(ctx, nil)
	r.progress = plan.Progress{}
	err = r.world.CheckAlone(ctx, r.known.Cluster)
	return err == nil, err
}

// failInterrupted gives up on the interrupted steps, and says whether the run can go on.
func (r *run) failInterrupted() (goOn bool) {
	goOn = true
	for _, a := range r.interrupted {
		goOn = r.fail(a) && goOn
	}
	r.interrupted = nil
	return goOn
}
