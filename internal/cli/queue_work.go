package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/slipway-k8s/slipway/internal/cli/command"
	"github.com/slipway-k8s/slipway/internal/engine"
	"github.com/slipway-k8s/slipway/internal/model/event"
	"github.com/slipway-k8s/slipway/internal/model/state"
	"github.com/slipway-k8s/slipway/internal/plan"
	"github.com/slipway-k8s/slipway/internal/plan/op/reboot"
)

// reconcileInterval leaves other commands room to take the lock.
const reconcileInterval = time.Second

// queueSession is a command at work on the queue. It holds the lock until it has executed its own edit.
type queueSession struct {
	*session
	asJSON bool
	goal   plan.Goal
	// serial is the serial of the applied spec when the command began.
	serial   int
	observed state.Cluster
}

func openQueue(cmd *cobra.Command, o *changeOptions, nodes nodeChoice) (*queueSession, error) {
	s, err := openSession(cmd, o.File, command.ToCompare, nodes)
	if err != nil {
		return nil, err
	}
	q := &queueSession{session: s, asJSON: o.JSON()}
	if err = o.lock(s); err == nil {
		q.observed = q.Observe(cmd.Context())
		q.goal, err = command.RecordedGoal(q.cluster, q.observed)
	}
	if err != nil {
		q.Close()
		return nil, err
	}
	if applied, _ := q.observed.Records(q.cluster.Name); applied != nil {
		q.serial = applied.Serial
	}
	return q, nil
}

func (q *queueSession) queue() *reboot.Worker { return reboot.NewWorker(q.goal, plan.Policy{}, "") }

func (q *queueSession) job(events event.Sink) engine.QueueJob {
	return engine.QueueJob{Serial: q.serial, Holder: lockHolder(q.cmd), Events: events}
}

func (q *queueSession) execute(turn *reboot.Turn) error {
	progress := command.NewProgress(q.cmd, q.asJSON)
	defer progress.Close()
	defer q.Unlock(q.cmd.Context())
	err := q.Execute(q.cmd.Context(), turn, q.observed, q.job(progress.Event))
	return cmp.Or(err, turn.Failure)
}

// work reconciles the queue until the entries of a round have ended or, if round is "", until all have.
// Other commands may do some of the work.
func (q *queueSession) work(round string) error {
	ctx, progress := q.cmd.Context(), command.NewProgress(q.cmd, q.asJSON)
	defer progress.Close()
	queue, told := reboot.NewWorker(q.goal, plan.Policy{}, round), map[string]string{}
	tell := func(node, message string) {
		if message != "" && told[node] != message {
			told[node] = message
			progress.Event(event.Event{Time: time.Now(), Kind: event.Notice, Node: node, Message: message})
		}
	}
	tick := time.NewTicker(reconcileInterval)
	defer tick.Stop()
	for worked := time.Now(); ; tick.Reset(reconcileInterval) {
		select {
		case <-ctx.Done():
			return fmt.Errorf("%w: the rest stays queued, and the same command goes on with it", context.Cause(ctx))
		case <-tick.C:
		}
		turn, observed, err := q.Reconcile(ctx, queue, q.observed, q.job(progress.Event))
		if len(turn.Refusals) == 0 {
			if observed.Generation(q.cluster.Name) != q.observed.Generation(q.cluster.Name) {
				return errors.New("the cluster has been restored, which leaves no queue")
			}
			q.observed = observed
		}
		switch {
		case err == nil:
			worked = time.Now()
			for _, e := range turn.Next.Entries {
				tell(e.Node, e.Problem)
			}
			if ended, err := turn.Outcome(round); ended {
				return err
			}
		case errors.Is(err, engine.ErrLocked):
			worked = time.Now()
			tell("", "another run holds the lock, and this one goes on after it")
		case errors.Is(err, engine.ErrApplied), time.Since(worked) > q.cluster.Reboot.Step().Watch.Duration:
			return err
		case ctx.Err() == nil: // the host that reboots may be needed for a majority
			tell("", err.Error())
		}
	}
}
