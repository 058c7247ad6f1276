//go:build linux

package node

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/slipway-k8s/slipway/internal/layout"
	"github.com/slipway-k8s/slipway/internal/release"
	"github.com/slipway-k8s/slipway/internal/wait"
	"github.com/slipway-k8s/slipway/internal/wire"
)

const (
	restartUnit = layout.SwapUnit + ".service"
	// restartStatus holds what the swap is waiting for, for the helper to pass on.
	restartStatus = "/run/slipway-swap.status"
)

// restarter restarts processes with new files as one transaction, which ends with either all of the
// new files or all of the old ones.
type restarter struct {
	store     *Store
	units     Manager
	slowdown  wait.Slowdown
	processes *supervisor
	keys      *keyring
}

// newRestarter returns a restarter for a supervisor's processes. New certificates get their keys from keys.
func newRestarter(processes *supervisor, keys *keyring) *restarter {
	return &restarter{store: processes.store, units: processes.units, slowdown: processes.slowdown, processes: processes, keys: keys}
}

// Finish has systemd run the journalled swap, and waits for its result.
func (r *restarter) Finish(ctx context.Context, report func(string)) (wire.SwapResult, error) {
	j, err := readRecord[Journal](r.store.records, journalRecord)
	if err != nil {
		return wire.SwapResult{}, err
	}
	if j != nil {
		program, err := os.Executable()
		if err != nil {
			return wire.SwapResult{}, err
		}
		if err := r.units.runOnce(ctx, restartUnit, program, "swap"); err != nil {
			return wire.SwapResult{}, fmt.Errorf("start %s: %w", restartUnit, err)
		}
		// Each of its waits has a limit, so this one only catches a dead runner.
		err = r.slowdown.For(ctx, 50*time.Millisecond, 4*(j.Timeout+stopTimeout), report, func(context.Context) (string, error) {
			if !exists(r.store.records + "/" + journalRecord) {
				return "", nil
			}
			if status := readLine(r.store.root + restartStatus); status != "" {
				return status, nil
			}
			return "the swap is starting", nil
		})
		if err != nil {
			return wire.SwapResult{}, fmt.Errorf("%w; see journalctl -u %s", err, restartUnit)
		}
	}
	result, err := readRecord[wire.SwapResult](r.store.records, resultRecord)
	if result == nil {
		return wire.SwapResult{}, errors.Join(err, errors.New("the swap left no result"))
	}
	return *result, nil
}

// RunRestart carries out the journalled swap. It can be killed and run again.
func RunRestart(ctx context.Context) error { return newAgent().restarts.Run(ctx) }

func (r *restarter) Run(ctx context.Context) error {
	unlock, err := r.awaitJournalLock(ctx)
	if err != nil {
		return err
	}
	defer unlock()
	j, err := readRecord[Journal](r.store.records, journalRecord)
	if j == nil {
		return err
	}
	statusFile := r.store.root + restartStatus
	defer func() { _ = os.Remove(statusFile) }()
	report := func(prefix string) func(string) {
		return func(status string) { _ = os.WriteFile(statusFile, []byte(prefix+status), 0o600) } // only progress is lost
	}
	if j.Failure == "" {
		err := r.switchTo(ctx, j, j.New, report(""))
		if err == nil {
			err = awaitBaseline(ctx, j.Paths, r.slowdown, report(""))
		}
		switch {
		case ctx.Err() != nil:
			return context.Cause(ctx) // the host is shutting down, and the boot unit takes over
		case err == nil:
			return r.end("")
		case !j.Revert:
			// The pods' manifests may be out, and the new side is the only one wanted.
			return r.end(errors.Join(err, r.store.putSide(j.New, nil)).Error())
		}
		// Best effort: if a full disk is the cause, the revert must still be tried.
		j.Failure = err.Error()
		for _, target := range j.New.Targets {
			if len(target.Stays) > 0 {
				j.Failure += "\n" + target.Runner.Name + " cannot go back, and keeps its new version."
			}
		}
		_ = writeRecord(r.store.records, journalRecord, j)
	}
	err = r.switchTo(ctx, j, j.Old, report("reverting: "))
	switch {
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case err == nil:
		return r.end(j.Failure + "\nThe change was reverted, and the host is healthy again.")
	}
	if err := r.store.putSide(j.Old, nil); err != nil {
		return err
	}
	return r.end(j.Failure + "\nThe old files are back, but the host has not recovered: " + err.Error())
}

// RecoverRestart runs at boot, before anything that a swap could have stopped. With
// nothing running, the new side cannot be proved, so it goes back if it may.
func RecoverRestart(ctx context.Context) error { return newAgent().restarts.Recover(ctx) }

func (r *restarter) Recover(ctx context.Context) error {
	unlock, err := r.lockJournal()
	if errors.Is(err, errJournalInUse) {
		// A run has logged in early and resumed the swap. Its units wait for this one, which must not wait for it.
		return nil
	} else if err != nil {
		return err
	}
	defer unlock()
	j, err := readRecord[Journal](r.store.records, journalRecord)
	if j == nil {
		return err
	}
	s, failure := j.New, ""
	if j.Revert {
		s, failure = j.Old, "the host went down during the change, which was reverted at its boot"
	}
	if err := r.store.putSide(s, j.Clear); err != nil {
		return err
	}
	if err := r.units.reload(ctx); err != nil {
		return err
	}
	return r.end(failure)
}

// switchTo stops the targets, puts one side in place, and waits for its health.
func (r *restarter) switchTo(ctx context.Context, j *Journal, s side, report func(string)) error {
	var units []wire.SwapTarget
	var podNames []string
	for _, target := range s.Targets {
		if target.Runner.Pod {
			podNames = append(podNames, target.Runner.Name)
		} else {
			units = append(units, target)
		}
	}
	stop := r.processes.stopPods
	if slices.ContainsFunc(units, func(t wire.SwapTarget) bool { return t.Runner.Name == release.Kubelet }) {
		stop = r.processes.stopKubeletAndPods // it is started anew in any case, so its tidying need not be awaited
	}
	// A revert goes on regardless: it may be the new containerd that cannot stop them.
	if err := stop(ctx, podNames, report); err != nil && (j.Failure == "" || ctx.Err() != nil) {
		return err
	}
	for _, unit := range slices.Backward(units) {
		report("stopping " + unit.Runner.Name)
		if err := r.units.stop(ctx, unit.Runner.Name+".service"); err != nil {
			return err
		}
	}
	stopped := time.Now()
	if err := r.store.putSide(s, j.Clear); err != nil {
		return err
	}
	await := func(ctx context.Context, t wire.SwapTarget) error {
		return r.processes.await(ctx, wire.AwaitRequest{Process: t.Runner.Name, Goal: t.Goal, Timeout: j.Timeout},
			func(missing string) { report(wire.SwapStarting + t.Runner.Name + ": " + missing) })
	}
	// All are started before any is judged, so that none is left stopped.
	for _, unit := range units {
		if err := r.units.restart(ctx, unit.Runner.Name); err != nil {
			return err
		}
	}
	group, healthy := errgroup.WithContext(ctx)
	for _, target := range s.Targets {
		group.Go(func() error {
			if err := await(healthy, target); err != nil || target.Node == "" {
				return err
			}
			if err := r.awaitNode(healthy, target.Node, stopped, j.Timeout, report); err != nil {
				return r.processes.withRecentLog(ctx, target.Runner, err)
			}
			return nil
		})
	}
	return group.Wait()
}

// stopOrder has etcd last: an API server needs it to leave the Service's endpoints.
func stopOrder(pods []string) [][]string {
	rest := slices.DeleteFunc(slices.Clone(pods), func(name string) bool { return name == release.Etcd })
	if len(rest) == len(pods) {
		return [][]string{rest}
	}
	return [][]string{rest, {release.Etcd}}
}
