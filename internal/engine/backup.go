package engine

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/netip"
	"time"

	"filippo.io/age"

	"github.com/slipway-k8s/slipway/internal/client/backup"
	"github.com/slipway-k8s/slipway/internal/client/etcd"
	"github.com/slipway-k8s/slipway/internal/client/kube"
	"github.com/slipway-k8s/slipway/internal/component"
	"github.com/slipway-k8s/slipway/internal/model/agentapi"
	"github.com/slipway-k8s/slipway/internal/model/event"
	"github.com/slipway-k8s/slipway/internal/model/pki"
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
	if err := plan.Refused(planner.Next(observed, plan.Run{}).Refusals); err != nil {
		return run.saved, run.retention, err // which leaves no entry in the history
	}
	last, err := s.Run(ctx, observed, Job{Planner: planner, Approval: plan.ApproveAll(), Events: job.Events, Entry: job.Entry, backup: run})
	if err == nil {
		for _, note := range last.Notes {
			job.Events(event.Event{Time: time.Now(), Kind: event.Notice, Code: string(note.Code), Message: note.Message})
		}
	}
	return run.saved, run.retention, err
}

func (t *task) archive(ctx context.Context, a action.Archive) error {
	agent, err := t.session.client(t.step.Host)
	if err != nil {
		return err
	}
	captured, database, err := agentapi.Capture.Download(ctx, agent, a.DataID, agentapi.Extras{Progress: t.waiting})
	if err != nil {
		return err
	}
	defer database.Close()
	if captured.OtherData && a.DataID != "" {
		return a.Emptied
	}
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

// Source is what a restore puts back.
type Source struct {
	Keys pki.Files
	// Database is nil if the data is on a host already.
	Database *io.SectionReader
	// History is a backup's. It joins the one that the hosts have.
	History []state.Run
}

// ReadSnapshot has a host verify one of its snapshots.
func (s *Session) ReadSnapshot(ctx context.Context, host netip.Addr, name string) (agentapi.StoredSnapshot, error) {
	return ask(ctx, s, host, agentapi.ReadSnapshot, name)
}

// Revisions finds out how far each member of the present generation has come, or why that is unknown.
func (s *Session) Revisions(ctx context.Context, observed state.Cluster) (known map[netip.Addr]int64, unknown map[netip.Addr]error) {
	known, unknown = map[netip.Addr]int64{}, map[netip.Addr]error{}
	for addr, fact := range observed.Hosts {
		h := fact.Get()
		if !h.Of(s.cluster.Name, observed.Generation(s.cluster.Name)) || !h.EtcdData {
			continue
		}
		if revision, err := s.revisionOn(ctx, addr, h); err != nil {
			unknown[addr] = err
		} else {
			known[addr] = revision
		}
	}
	return known, unknown
}

// databaseTimeout bounds the reading of a whole database, so that a disk that hangs cannot hold up a recovery for ever.
const databaseTimeout = 5 * time.Minute

// revisionOn falls back on the member's file, since an etcd that has started without a quorum answers no client.
func (s *Session) revisionOn(ctx context.Context, addr netip.Addr, h *state.Host) (revision int64, _ error) {
	askMember := func(ctx context.Context, c *etcd.Client) (err error) {
		revision, err = c.OwnRevision(ctx)
		return err
	}
	if h.Processes[component.Etcd].Running && s.withEtcd(ctx, []netip.Addr{addr}, askMember) == nil {
		return revision, nil
	}
	ctx, cancel := s.slowdownOf(addr).WithTimeout(ctx, databaseTimeout)
	defer cancel()
	return ask(ctx, s, addr, agentapi.ReadRevision, agentapi.None{})
}

func (t *task) stageRestore(ctx context.Context, a action.StageRestore) error {
	var extras agentapi.Extras
	if fromWorkstation := !a.Own && a.Snapshot == ""; fromWorkstation {
		t.total = t.world.Source.Database.Size()
		extras = agentapi.Extras{Body: counted{io.NewSectionReader(t.world.Source.Database, 0, t.total), t, t.total}, BodySize: t.total}
	}
	_, err := askWith(ctx, t.session, t.step.Host, agentapi.StageRestore, agentapi.StageRequest(a), extras)
	return err
}

func (t *task) awaitHeartbeats(ctx context.Context, a action.AwaitHeartbeats) error {
	return t.pollPatiently(ctx, listInterval, readyTimeout, func(ctx context.Context, c *kube.Client) (string, error) {
		heard, err := c.Heartbeats(ctx)
		for _, name := range a.Nodes {
			if !heard[name].After(a.Since) {
				return "node " + name + " has not reported since the restore", err
			}
		}
		return "", err
	})
}

func replaceProxies(ctx context.Context, c *kube.Client, a action.ReplaceProxies) error {
	api, err := c.ObserveHealth(ctx)
	if err != nil {
		return err
	}
	for _, pod := range api.Pods {
		if a.Takes(pod) {
			err = errors.Join(err, c.DeleteSystemPod(ctx, pod.Name))
		}
	}
	return err
}
