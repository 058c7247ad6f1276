package engine

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/slipway-k8s/slipway/internal/event"
	"github.com/slipway-k8s/slipway/internal/plan"
	"github.com/slipway-k8s/slipway/internal/state"
	"github.com/slipway-k8s/slipway/internal/wire"
)

// maxResumptions ends a run in which a step cuts its own connection every time.
const maxResumptions = 10

var errPaused = errors.New("stopped until a lost connection is back")

func (r *run) mustResume() bool { return len(r.interrupted) > 0 || len(r.session.cut()) > 0 }

// resume does after a cut connection what the same command would do after a kill: it
// logs in, locks and observes. No step is repeated unless the plan then asks for it.
func (r *run) resume(ctx context.Context) (goOn bool, _ error) {
	if r.resumptions++; r.resumptions > maxResumptions {
		return false, fmt.Errorf("connections were lost more than %d times: the same command finishes the job", maxResumptions)
	}
	if !r.pause() || ctx.Err() != nil {
		return false, nil
	}
	cut := r.session.cut()
	for _, c := range cut {
		r.notify(c, "the connection was lost; logging in again")
	}
	if err := r.session.reconnect(ctx, cut); err != nil {
		r.interrupted = nil // err says more than they do
		return false, err
	}
	var gone []error
	for _, c := range cut {
		if c.err != nil {
			gone = append(gone, fmt.Errorf("%s: %w", r.name(c), c.err))
			r.notify(c, c.err.Error())
		} else {
			r.notify(c, "connected again")
		}
	}
	// A step may be what took its host away, so a rollout must not go on to the next.
	r.interrupted = slices.DeleteFunc(r.interrupted, func(o outcome) bool { return gone == nil || r.session.connected(o.task.step.Host) })
	if !r.failInterrupted() {
		r.remarks = append(r.remarks, gone...)
		return false, nil
	}
	r.absorb(r.clock.Add(1), r.session.Observe(ctx), true)
	r.fresh, r.progress = true, plan.Progress{}
	err := r.checkNobodyCame(ctx)
	return err == nil, err
}

// pause ends the steps under way, but sees a restart through. It says whether the run can go on.
func (r *run) pause() bool {
	for _, t := range r.running {
		if t.paused = !t.step.Disruptive(); t.paused {
			t.cancel(errPaused)
		}
	}
	goOn := true
	for len(r.running) > 0 {
		goOn = r.collect(<-r.outcomes) && goOn
	}
	return goOn
}

// failInterrupted gives up on the interrupted steps, and says whether the run can go on.
func (r *run) failInterrupted() bool {
	goOn := true
	for _, o := range r.interrupted {
		goOn = r.fail(o) && goOn
	}
	r.interrupted = nil
	return goOn
}

// checkNobodyCame fails if another run had the locks meanwhile, whose work this one might undo.
func (r *run) checkNobodyCame(ctx context.Context) error {
	runs, _ := r.session.History(ctx, r.state) // the plan judges a control plane that cannot be read
	changes, _ := state.SplitHistory(runs)
	for _, other := range changes {
		known := other.ID == r.Entry.ID || slices.ContainsFunc(r.history, func(old state.Run) bool { return old.ID == other.ID })
		if !known && other.Time.After(r.session.holder.Since) {
			return fmt.Errorf("%s ran %q while the connection was lost\n  Run the command again to see the new plan", other.Who, other.Command)
		}
	}
	return nil
}

func (r *run) name(c *connection) string {
	_, roster := r.state.Records(r.session.cluster.Name)
	return plan.NodeName(c.node, r.state.Hosts[c.node.IP()].Get(), roster)
}

func (r *run) notify(c *connection, message string) {
	r.Events(event.Event{Time: time.Now(), Kind: event.Notice, Node: r.name(c), Message: message})
}

// endWhenCutOff cancels the step once no connection to etcd or the API is left.
// Its waits would take that for an election, and last until their timeouts.
func (t *task) endWhenCutOff(ctx context.Context) {
	var ways []*wire.Client
	for _, addr := range slices.Concat(t.via.etcd, t.via.api) {
		if client, err := t.session.client(addr); err == nil {
			ways = append(ways, client)
		}
	}
	if len(ways) == 0 {
		return
	}
	go func() {
		for _, client := range ways {
			select {
			case <-client.Done():
			case <-ctx.Done():
				return
			}
		}
		t.cancel(wire.ErrConnectionLost)
	}()
}
