package process

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/slipway-k8s/slipway/internal/agent/hostfs"
	"github.com/slipway-k8s/slipway/internal/agent/inventory"
	"github.com/slipway-k8s/slipway/internal/model/agentapi"
	"github.com/slipway-k8s/slipway/internal/model/layout"
	"github.com/slipway-k8s/slipway/internal/model/release"
	"github.com/slipway-k8s/slipway/internal/model/state"
)

// RestartUnit is the transient unit that carries out a restart.
const RestartUnit = layout.RestartUnit + ".service"

// Restarter restarts processes with new files as one transaction, which ends with either all of the
// new files or all of the old ones.
type Restarter struct {
	*Supervisor
	// Keys has the keys of new certificates.
	Keys *inventory.Keyring
}

// Finish has systemd run the journalled restart, and waits for its result. It calls stopped once, if it sees that
// the old processes have ended and the new ones are awaited.
func (r *Restarter) Finish(ctx context.Context, report func(string), stopped func()) (agentapi.RestartResult, error) {
	stopped = sync.OnceFunc(stopped)
	j, err := hostfs.ReadRecord[inventory.Journal](r.store.Records, inventory.JournalRecord)
	if err != nil {
		return agentapi.RestartResult{}, err
	}
	if j != nil {
		program, err := os.Executable()
		if err != nil {
			return agentapi.RestartResult{}, err
		}
		if err := r.units.RunOnce(ctx, RestartUnit, program, "swap"); err != nil {
			return agentapi.RestartResult{}, fmt.Errorf("start %s: %w", RestartUnit, err)
		}
		// Each wait in the restart has its own limit, so this one only catches a unit that has died.
		err = r.Slowdown.For(ctx, 50*time.Millisecond, 4*(j.Timeout+stopTimeout), report, func(context.Context) (string, error) {
			if !hostfs.Exists(r.store.Records + "/" + inventory.JournalRecord) {
				return "", nil
			}
			status := readRestartStatus(r.store.Root)
			if status.Stopped {
				stopped()
			}
			return cmp.Or(status.Waiting, "the restart is starting"), nil
		})
		if err != nil {
			return agentapi.RestartResult{}, fmt.Errorf("%w; see journalctl -u %s", err, RestartUnit)
		}
	}
	result, err := hostfs.ReadRecord[agentapi.RestartResult](r.store.Records, inventory.ResultRecord)
	if result == nil {
		return agentapi.RestartResult{}, errors.Join(err, errors.New("the restart left no result"))
	}
	return *result, nil
}

// Run carries out the restart that is in the journal, and reverts it if it fails and may be reverted. It can be
// killed and run again.
func (r *Restarter) Run(ctx context.Context) error {
	lock, err := r.awaitJournalLock(ctx)
	if err != nil {
		return err
	}
	defer lock.Close()
	j, err := hostfs.ReadRecord[inventory.Journal](r.store.Records, inventory.JournalRecord)
	if j == nil {
		return err
	}
	defer func() { _ = os.Remove(r.store.Root + restartStatusFile) }()
	if j.Failure == "" {
		status := &statusWriter{root: r.store.Root}
		err := r.switchTo(ctx, j, j.New, status)
		if err == nil {
			err = awaitBaseline(ctx, j.Paths, r.Slowdown, status.waitFor)
		}
		switch {
		case ctx.Err() != nil:
			return context.Cause(ctx) // the host is shutting down, and the boot unit takes over
		case err == nil:
			return r.end("")
		case !j.Revert:
			// The pods' manifests may have been taken away, so the new side is put in place although it failed.
			return r.end(errors.Join(err, r.store.PutSide(j.New, nil)).Error())
		}
		// Best effort: if a full disk is the cause, the revert must still be tried.
		j.Failure = err.Error()
		for _, target := range j.New.Targets {
			if len(target.Stays) > 0 {
				j.Failure += "\n" + target.Runner.Name + " cannot go back, and keeps its new version."
			}
		}
		_ = hostfs.WriteRecord(r.store.Records, inventory.JournalRecord, j)
	}
	err = r.switchTo(ctx, j, j.Old, &statusWriter{root: r.store.Root, reverts: true})
	switch {
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case err == nil:
		return r.end(j.Failure + "\nThe change was reverted, and the host is healthy again.")
	}
	if err := r.store.PutSide(j.Old, nil); err != nil {
		return err
	}
	return r.end(j.Failure + "\nThe old files are back, but the host has not recovered: " + err.Error())
}

// Recover settles an unfinished restart at boot, before any of its processes start. With nothing running the new
// side cannot be checked, so it puts the old side back if the journal allows that.
func (r *Restarter) Recover(ctx context.Context) error {
	lock, err := r.lockJournal()
	if errors.Is(err, errJournalInUse) {
		// A run has logged in early and resumed the restart. The units that it starts wait for
		// this recovery, so waiting for the journal would be a deadlock.
		return nil
	} else if err != nil {
		return err
	}
	defer lock.Close()
	j, err := hostfs.ReadRecord[inventory.Journal](r.store.Records, inventory.JournalRecord)
	if j == nil {
		return err
	}
	s, failure := j.New, ""
	if j.Revert {
		s, failure = j.Old, "the host went down during the change, which was reverted at its boot"
	}
	if err := r.store.PutSide(s, j.Clear); err != nil {
		return err
	}
	if err := r.units.Reload(ctx); err != nil {
		return err
	}
	return r.end(failure)
}

// switchTo stops the targets, puts one side in place, and waits for its health.
func (r *Restarter) switchTo(ctx context.Context, j *inventory.Journal, s inventory.Side, status *statusWriter) error {
	report := status.waitFor
	var units []agentapi.RestartTarget
	var podNames []string
	for _, target := range s.Targets {
		if target.Runner.Pod {
			podNames = append(podNames, target.Runner.Name)
		} else {
			units = append(units, target)
		}
	}
	stop := r.stopPods
	if slices.ContainsFunc(units, func(t agentapi.RestartTarget) bool { return t.Runner.Name == release.Kubelet }) {
		stop = r.StopKubeletAndPods // it is started anew in any case, so its tidying need not be awaited
	}
	// A revert goes on even if the pods do not stop, since the new containerd may be the cause.
	isRevert := j.Failure != ""
	if err := stop(ctx, podNames, report); err != nil && (!isRevert || ctx.Err() != nil) {
		return err
	}
	for _, unit := range slices.Backward(units) {
		report("stopping " + unit.Runner.Name)
		if err := r.units.Stop(ctx, unit.Runner.Name+".service"); err != nil {
			return err
		}
	}
	stopped := time.Now()
	if err := r.store.PutSide(s, j.Clear); err != nil {
		return err
	}
	status.markStopped()
	// All are started before any is judged, so that none is left stopped.
	for _, unit := range units {
		if err := r.units.Restart(ctx, unit.Runner.Name); err != nil {
			return err
		}
	}
	group, healthy := errgroup.WithContext(ctx)
	for _, target := range s.Targets {
		group.Go(func() error {
			req := agentapi.AwaitRequest{Process: target.Runner.Name, Goal: target.Goal, Timeout: j.Timeout}
			starting := func(missing string) { report("starting " + req.Process + ": " + missing) }
			if err := r.Await(healthy, req, starting); err != nil || target.Node == "" {
				return err
			}
			if err := r.awaitNode(healthy, target, stopped, j.Timeout, report); err != nil {
				return r.withRecentLog(ctx, target.Runner, err)
			}
			return nil
		})
	}
	return group.Wait()
}

// Begin writes the journal. Nothing that runs is touched yet.
func (r *Restarter) Begin(ctx context.Context, req agentapi.RestartTransaction) error {
	if unfinished, err := r.store.Restarting(); err != nil || unfinished != nil {
		return errors.Join(err, errors.New("another restart has not finished on this host"))
	}
	files, err := r.Keys.WithKeys(req.Certificates)
	if err != nil {
		return err
	}
	if err := r.store.Install(req.Files.Dirs, req.Files.Labels, nil); err != nil {
		return err
	}
	j := inventory.Journal{New: inventory.Side{Targets: req.Targets}, Clear: req.Clear, Revert: req.Revert, Timeout: req.Timeout}
	if j.Paths, err = takeBaseline(ctx, req.Paths); err != nil {
		return err
	}
	for i, target := range req.Targets {
		old, err := r.store.Process(target.Runner.Name)
		if err != nil {
			return err
		}
		if old.Request.Open && old.Request.Reissue {
			j.Old.Unanswered = append(j.Old.Unanswered, old.Name)
		}
		if target.AsIs {
			target.Runner = old.Runner
			j.New.Targets[i] = target
		}
		if len(target.Stays) > 0 {
			j.Old.Targets = append(j.Old.Targets, target)
			continue
		}
		running := r.find(ctx, old.Runner, r.podsFor(ctx, old.Runner))
		target := agentapi.RestartTarget{Runner: old.Runner, Goal: state.Goal{Fingerprint: running.Fingerprint}}
		j.Old.Targets = append(j.Old.Targets, target)
	}
	return r.store.WriteJournal(&j, append(files, inventory.PlainFiles(req.Files.Files)...))
}

// end stores the result before it drops the journal, so that whoever finds
// the journal gone can tell how it ended.
func (r *Restarter) end(failure string) error {
	if err := hostfs.WriteRecord(r.store.Records, inventory.ResultRecord, agentapi.RestartResult{Failure: failure}); err != nil {
		return err
	}
	return r.store.RemoveRecord(inventory.JournalRecord)
}

// RepairRecords repairs the store's damaged records. If the journal is among them, it first waits for the
// restart's unit to end. The run then stores what other hosts have, as on any host that lacks a record.
func (r *Restarter) RepairRecords(ctx context.Context, _ agentapi.None) error {
	// A restart has its journal in memory, and nothing may be decided before its end.
	if _, err := hostfs.ReadRecord[inventory.Journal](r.store.Records, inventory.JournalRecord); errors.Is(err, hostfs.ErrDamaged) {
		if err := r.awaitRestartUnit(ctx); err != nil {
			return err
		}
	}
	return r.store.Repair()
}
