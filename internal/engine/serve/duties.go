package serve

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/slipway-k8s/slipway/internal/engine"
	"github.com/slipway-k8s/slipway/internal/lib/lists"
	"github.com/slipway-k8s/slipway/internal/model/state"
	"github.com/slipway-k8s/slipway/internal/plan"
	"github.com/slipway-k8s/slipway/internal/plan/check"
)

// repairDuty names the repair of drift on the page and in the metrics, whose label must not change.
const repairDuty = "mend"

func (k *Keeper) entry(command string) state.Run {
	return state.Run{ID: rand.Text(), Time: time.Now(), Who: k.Who, Command: command, Nodes: []string{}}
}

// repair runs the loop: it repairs drift and stopped components, and renews certificates.
func (k *Keeper) repair(ctx context.Context, predicted plan.Decision) {
	if len(predicted.Steps) == 0 {
		k.report("refusal", k.redacted(plan.Refused(predicted.Refusals)))
		k.excuse(repairDuty)
		return
	}
	work := lists.Map(predicted.Steps, plan.Step.Key)
	k.attempt(ctx, repairDuty, fmt.Sprint(work), func() error {
		return k.locked(ctx, func(observed state.Cluster) error {
			planner := k.planner()
			if len(planner.Next(observed, plan.Run{}).Steps) == 0 {
				return nil
			}
			job := engine.Job{Planner: planner, Approval: plan.ApproveAll(), Events: k.emit, Entry: k.entry("serve")}
			_, err := k.link.Session.Run(ctx, observed, job)
			return err
		})
	})
}

// workQueue reconciles the queue once, and says whether that is due again soon.
func (k *Keeper) workQueue(ctx context.Context, observed state.Cluster) (busy bool) {
	queue := k.queue()
	turn := queue.Turn(observed)
	if turn.Idle() {
		k.excuse("queue")
	} else {
		k.attempt(ctx, "queue", fmt.Sprint(turn.Next.Entries), func() (err error) {
			job := engine.QueueJob{Serial: k.link.Applied.Serial, Holder: k.holder(), Events: k.emit}
			turn, _, err = k.link.Session.Reconcile(ctx, queue, observed, job)
			if errors.Is(err, plan.ErrRefused) || errors.Is(err, engine.ErrApplied) {
				return errStale // the host that reboots may be needed for a majority
			}
			busy = true
			return err
		})
	}
	return busy || slices.ContainsFunc(turn.Next.Entries, state.QueueEntry.UnderWay)
}

// lastBackup returns the last backup that went where the cluster file says, or the zero value. One that
// is dated in the future does not count, or no other would be due until then.
func lastBackup(history []state.Run) time.Time {
	for _, run := range slices.Backward(history) {
		if run.Command == "backup" && run.Result == state.Succeeded && !state.InFuture(run.Time, time.Now()) {
			return run.Time
		}
	}
	return time.Time{}
}

// backUp fails while the history cannot be read, since only that says whether a backup is due.
func (k *Keeper) backUp(ctx context.Context, history []state.Run, historyErr error) {
	c, s := k.link.Cluster, k.link.Session
	due := func(history []state.Run) bool {
		return c.Backup.Every > 0 && min(time.Since(lastBackup(history)), time.Since(k.archived)) >= time.Duration(c.Backup.Every)
	}
	if !due(history) {
		k.excuse("backup")
		return
	}
	k.attempt(ctx, "backup", fmt.Sprint(c.Backup), func() error {
		if historyErr != nil {
			return fmt.Errorf("read the history: %w", historyErr)
		}
		job, err := engine.NewBackupJob(c.BackupPlace(), c.Backup.Recipients, int(c.Backup.Keep))
		if err == nil {
			err = job.To.Prepare(ctx)
		}
		if err != nil {
			return err
		}
		return k.locked(ctx, func(observed state.Cluster) error {
			if history, err := s.History(ctx, observed); err != nil || !due(history) { // another instance may have taken it
				return err
			}
			// With nobody at hand, a backup that may be of an empty etcd must not become the newest.
			if err := cmp.Or(plan.Refused(check.Doubts(k.goal(), observed)), observed.API.Cause()); err != nil {
				return err
			}
			job.Events, job.Entry = k.emit, k.entry("backup")
			saved, _, err := s.Backup(ctx, job)
			if saved.Location != "" {
				k.archived = job.Entry.Time
			}
			return err
		})
	})
}
