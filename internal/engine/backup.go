package engine

import (
	"context"
	"fmt"

	"filippo.io/age"

	"github.com/slipway-k8s/slipway/internal/client/backup"
	"github.com/slipway-k8s/slipway/internal/model/agentapi"
	"github.com/slipway-k8s/slipway/internal/model/event"
	"github.com/slipway-k8s/slipway/internal/model/state"
	"github.com/slipway-k8s/slipway/internal/plan"
	"github.com/slipway-k8s/slipway/internal/plan/action"
	"github.com/slipway-k8s/slipway/internal/plan/catalog"
	"github.com/slipway-k8s/slipway/internal/plan/op/backups"
	"github.com/slipway-k8s/slipway/internal/plan/planner"
)

// BackupJob says where a backup goes, and who can open it.
type BackupJob struct {
	// To has been prepared.
	To         backup.Place
	Recipients []age.Recipient
	// Keep is how many backups stay there, or 0 for all.
	Keep   int
	Events event.Sink
	// Entry goes into the history, with its node and result filled in.
	Entry state.Run
}

// NewBackupJob checks where a backup is to go, and its keys. It contacts neither the hosts nor the bucket.
func NewBackupJob(to string, recipients []string, keep int) (job BackupJob, err error) {
	if job.Recipients, err = backup.ParseRecipients(recipients); err != nil {
		return job, err
	}
	if job.To, err = backup.ParsePlace(to); err != nil {
		return job, err
	}
	if job.Keep = keep; keep > 0 && job.To.Single() {
		return job, fmt.Errorf("--keep needs a folder or a prefix, and %s names one file; end a folder with a slash", job.To)
	}
	return job, nil
}

// backupRun is a backup under way, with what has come of it. Its steps run one after the other.
type backupRun struct {
	BackupJob
	saved     backup.Entry
	retention backup.Retention
}

// Backup streams a verified snapshot and the keys from one host into an archive.
// It needs the lock. If only the retention fails, the entry is returned too.
func (s *Session) Backup(ctx context.Context, job BackupJob) (backup.Entry, backup.Retention, error) {
	run := &backupRun{BackupJob: job}
	planner := planner.New(plan.Goal{Cluster: s.cluster}, catalog.ForBackup(backups.Request{To: job.To.String(), Keep: job.Keep}))
	observed := s.ObserveFor(ctx, planner.Reads())
	err := plan.Refused(planner.Next(observed, plan.Run{}).Refusals) // which leaves no entry in the history
	if err == nil {
		_, err = s.Run(ctx, observed, Job{Planner: planner, Approval: plan.ApproveAll(), Events: job.Events, Entry: job.Entry, backup: run})
	}
	return run.saved, run.retention, err
}

func (t *task) archive(ctx context.Context, a action.Archive) error {
	agent, err := t.session.client(t.step.Host)
	if err != nil {
		return err
	}
	captured, database, err := agentapi.Capture.Download(ctx, agent, agentapi.None{}, agentapi.Extras{Progress: t.waiting})
	if err != nil {
		return err
	}
	defer database.Close()
	t.total = captured.Snapshot.Size
	t.world.backup.saved, err = backup.Save(ctx, t.world.backup.To, t.world.backup.Recipients, backup.Content{
		Manifest: backup.Manifest{
			Taken: captured.Taken, Identity: captured.Identity, Snapshot: captured.Snapshot,
			Applied: captured.Applied, Membership: a.Membership, Upgrade: a.Upgrade, History: t.world.historyToArchive(),
		},
		Keys: captured.Keys, Database: counted{database, t, t.total},
	})
	return err
}

// historyToArchive has the backup's own run as succeeded, which is true of any archive that can be opened.
func (w *world) historyToArchive() []state.Run {
	own := w.Entry
	own.Result = state.Succeeded
	return state.MergeHistory(w.history, []state.Run{own})
}

func (t *task) retain(ctx context.Context, a action.Retain) (err error) {
	b := t.world.backup
	if b.retention, err = backup.Retain(ctx, b.To, b.saved, a.Keep); err != nil {
		return fmt.Errorf("%s was written, but the retention failed: %w", b.saved.Location, err)
	}
	return nil
}
