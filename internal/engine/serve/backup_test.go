package serve_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"filippo.io/age"

	"github.com/slipway-k8s/slipway/internal/client/backup"
	"github.com/slipway-k8s/slipway/internal/component"
	"github.com/slipway-k8s/slipway/internal/engine"
	"github.com/slipway-k8s/slipway/internal/model/agentapi"
	"github.com/slipway-k8s/slipway/internal/model/event"
	"github.com/slipway-k8s/slipway/internal/model/state"
	"github.com/slipway-k8s/slipway/internal/plan"
)

const backupEvery = 3 * interval

// scheduled is a cluster with scheduled backups, of which it keeps two.
type scheduled struct {
	*cluster
	folder string
}

func withSchedule(t *testing.T, test func(scheduled)) {
	folder, key := filepath.Join(t.TempDir(), "backups"), must(age.GenerateX25519Identity())
	schedule := fmt.Sprintf("backup: {to: %q, recipients: [%s], every: %s, keep: 2}", folder, key.Recipient(), backupEvery)
	inCluster(t, schedule, func(c *cluster) { test(scheduled{c, folder}) })
}

func (c scheduled) wantBackups(count int) []backup.Entry {
	c.t.Helper()
	entries, err := backup.List(c.t.Context(), must(backup.ParsePlace(c.folder+"/")))
	if len(entries) != count {
		c.t.Fatalf("want %d backups, got %+v, %v", count, entries, err)
	}
	return entries
}

func TestBackupsAreTakenOnScheduleAndTheNewestKept(t *testing.T) {
	withSchedule(t, func(c scheduled) {
		s := c.serve(interval)
		taken := callsOf(agentapi.Capture.Name, c.pass(3*backupEvery-time.Second))
		if len(taken) != 3 {
			c.t.Fatalf("the backups were %v", taken)
		}
		for i, kept := range c.wantBackups(2) {
			gap := taken[i+1].at.Sub(taken[i].at)
			if gap < backupEvery || gap > backupEvery+interval || !kept.Taken.Equal(taken[i+1].at) || kept.State != backup.Good {
				c.t.Errorf("after a pause of %s, the backup of %s is %+v", gap, taken[i+1].at, kept)
			}
		}
		s.wantShown("/", "Last backup: "+taken[2].at.UTC().Format(time.DateTime))
	})
}

func TestAnotherInstanceKeepsToTheSchedule(t *testing.T) {
	withSchedule(t, func(c scheduled) {
		first := c.serve(interval)
		c.pass(0)
		first.stop()
		c.pass(0)
		c.serve(interval)
		c.wantOnlyReads(c.pass(backupEvery - time.Second))
		c.pass(interval + time.Second)
		c.wantBackups(2)
	})
}

func TestAFailedBackupIsShownAndTriedAgain(t *testing.T) {
	withSchedule(t, func(c scheduled) {
		must(0, os.WriteFile(c.folder, nil, 0o600))
		c.kill("w1", component.Kubelet)
		s := c.serve(interval)
		c.pass(0)
		s.wantShown("/metrics", dutyFailing("backup", "1"), `slipway_last_backup_timestamp_seconds{cluster="fleet"} 0`)
		c.wantRunning("w1", component.Kubelet, true)

		must(0, os.Remove(c.folder))
		c.pass(2 * interval)
		c.wantBackups(1)
		s.wantShown("/", healthy)
	})
}

func TestAHistoryThatCannotBeReadFailsTheScheduleAndAnEmptyOneDoesNot(t *testing.T) {
	withSchedule(t, func(c scheduled) {
		c.fail(agentapi.History.Name, errors.New("it has a newer format"))
		s := c.serve(interval)
		c.wantOnlyReads(c.pass(0))
		s.wantShown("/metrics", dutyFailing("backup", "1"))
		s.wantShown("/", needsAttention, "it has a newer format")

		for _, node := range controlPlane {
			c.ForgetHistory(node)
		}
		c.fail(agentapi.History.Name, nil)
		c.pass(interval)
		c.wantBackups(1)
	})
}

func TestNoBackupIsTakenOfAClusterWhoseAPIIsDown(t *testing.T) {
	withSchedule(t, func(c scheduled) {
		c.fail(agentapi.Launch.Name, errNoStart)
		for _, node := range controlPlane {
			c.kill(node, component.APIServer)
		}
		s := c.serve(interval)
		c.pass(0)
		c.wantBackups(0)
		s.wantShown("/metrics", dutyFailing("backup", "1"))
	})
}

// backUp takes a backup as the command does, and returns its notices.
func (c scheduled) backUp(keep int, at time.Time) []string {
	c.t.Helper()
	notices, err := c.tryBackup(keep, at)
	if err != nil {
		c.t.Fatal(err)
	}
	return notices
}

func (c scheduled) tryBackup(keep int, at time.Time) (notices []string, err error) {
	s := c.session(c.t.Context())
	defer s.Close()
	job := must(engine.NewBackupJob(c.folder, c.file.Backup.Recipients, keep))
	job.Entry = state.Run{ID: at.String(), Time: at, Command: "backup"}
	job.Events = func(e event.Event) {
		if e.Kind == event.Notice {
			notices = append(notices, e.Message)
		}
	}
	must(0, job.To.Prepare(c.t.Context()))
	must(0, s.TryLock(c.t.Context(), state.Holder{Who: "ann", Command: "slipway backup", Since: at}))
	_, _, err = s.Backup(c.t.Context(), job)
	return notices, err
}

func TestTheCommandRemovesNoBackupWhileTheAPIIsDown(t *testing.T) {
	withSchedule(t, func(c scheduled) {
		for range 2 {
			if notices := c.backUp(1, time.Now()); len(notices) > 0 {
				c.t.Errorf("with the API up it said %q", notices)
			}
			c.wantBackups(1)
			c.pass(time.Second)
		}
		for _, node := range controlPlane {
			c.kill(node, component.APIServer)
		}
		if notices := c.backUp(1, time.Now()); len(notices) != 1 || !strings.Contains(notices[0], "no old backup is removed") {
			c.t.Errorf("with the API down it said %q", notices)
		}
		c.wantBackups(2)
	})
}

func TestTheCommandWritesNoBackupOfOtherDataWhileTheAPIIsDown(t *testing.T) {
	withSchedule(t, func(c scheduled) {
		for _, node := range controlPlane {
			c.kill(node, component.APIServer)
			c.Edit(node, func(h *state.Host) {
				recorded := *h.Membership
				recorded.DataID, h.Membership = "what etcd had", &recorded
			})
		}
		if _, err := c.tryBackup(0, time.Now()); !errors.Is(err, plan.ErrRefused) || !strings.Contains(err.Error(), "has started empty") {
			c.t.Errorf("got %v", err)
		}
		c.wantBackups(0)
	})
}

func TestABackupDatedInTheFutureDoesNotSuspendTheSchedule(t *testing.T) {
	withSchedule(t, func(c scheduled) {
		c.backUp(0, time.Now().Add(1000*time.Hour))
		c.pass(backupEvery)
		s := c.serve(interval)
		c.pass(2 * interval)
		s.wantShown("/", "Last backup: "+c.wantBackups(2)[1].Taken.Format(time.DateTime))
	})
}
