package engine

import (
	"context"
	"fmt"
	"io"

	"filippo.io/age"

	"github.com/slipway-k8s/slipway/internal/backup"
	"github.com/slipway-k8s/slipway/internal/event"
	"github.com/slipway-k8s/slipway/internal/plan"
	"github.com/slipway-k8s/slipway/internal/state"
	"github.com/slipway-k8s/slipway/internal/wire"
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

// NewBackupJob checks where a backup is to go, and its keys. It contacts nothing.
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

// Backup streams a verified snapshot and the keys from one host into an archive.
// It needs the lock. If only the retention fails, the entry is returned too.
func (s *Session) Backup(ctx context.Context, job BackupJob) (saved backup.Entry, retention backup.Retention, _ error) {
	observed := s.ObserveEtcd(ctx)
	step, err := plan.Backup(s.cluster, observed, s.serving(observed).etcd)
	if err != nil {
		return saved, retention, err
	}
	job.Entry.Nodes = []string{step.Node}
	err = s.recorded(ctx, observed, job.Entry, func() (err error) {
		if saved, err = s.archive(ctx, observed, step, job); err != nil || job.Keep == 0 {
			return err
		}
		t := &task{id: 3, step: plan.Step{Component: "retention", Reason: fmt.Sprintf("keep the newest %d", job.Keep)}, events: job.Events}
		return t.report(func() (err error) {
			if retention, err = backup.Retain(ctx, job.To, saved, job.Keep); err != nil {
				return fmt.Errorf("%s was written, but the retention failed: %w", saved.Location, err)
			}
			return nil
		})
	})
	return saved, retention, err
}

func (s *Session) archive(ctx context.Context, observed state.Cluster, step plan.Step, job BackupJob) (saved backup.Entry, _ error) {
	helper, err := s.client(step.Host)
	if err != nil {
		return saved, err
	}
	var captured wire.Captured
	var database io.ReadCloser
	t := &task{id: 1, step: step, events: job.Events}
	if err := t.report(func() (err error) {
		captured, database, err = wire.Capture.Download(ctx, helper, wire.None{}, wire.Extras{Progress: t.waiting})
		return err
	}); err != nil {
		return saved, fmt.Errorf("%s: %w", step.Node, err)
	}
	defer database.Close()

	step.Reason = "encrypt it with the keys, and write it to " + job.To.String()
	t = &task{id: 2, step: step, events: job.Events, total: captured.Snapshot.Size}
	_, roster := observed.Records(s.cluster.Name)
	err = t.report(func() (err error) {
		saved, err = backup.Save(ctx, job.To, job.Recipients, backup.Content{
			Manifest: backup.Manifest{
				Taken: captured.Taken, Identity: captured.Identity, Snapshot: captured.Snapshot,
				Applied: captured.Applied, Roster: roster, Course: observed.Course(s.cluster.Name),
			},
			Keys: captured.Keys, Database: counted{database, t},
		})
		return err
	})
	return saved, err
}
