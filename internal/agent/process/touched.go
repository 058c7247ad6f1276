package process

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"github.com/slipway-k8s/slipway/internal/agent/hostfs"
	"github.com/slipway-k8s/slipway/internal/agent/instance"
	"github.com/slipway-k8s/slipway/internal/agent/inventory"
	"github.com/slipway-k8s/slipway/internal/agent/systemd"
)

// Someone may edit a file, restart its process and undo the edit. The file and the fingerprint are then
// right, and the process is not. Only the time of the file's last change shows that.

func (s *Supervisor) provenRunFile(process string) string {
	return s.store.Root + systemd.MarkFolder + "/" + process + ".proven"
}

// noteProven remembers, until the next boot, a run that Slipway has brought to its goal.
// Without the note the worst outcome is a needless restart, so a failure is not reported.
func (s *Supervisor) noteProven(process, run string) {
	path := s.provenRunFile(process)
	if os.MkdirAll(filepath.Dir(path), 0o700) == nil {
		_ = os.WriteFile(path, []byte(run), 0o600)
	}
}

// touchedSinceStart lists the files that may have held something else when a run began.
func (s *Supervisor) touchedSinceStart(ctx context.Context, inv *inventory.Inventory, p inventory.ProcessEntry, run instance.Run) []string {
	if !run.Running || p.Probe.Only || hostfs.ReadLine(s.provenRunFile(p.Name)) == run.ID {
		return nil
	}
	age := run.Age
	if !p.Pod {
		age = s.units.Age(ctx, p.Name)
	}
	began := time.Now().Add(-age)
	var touched []string
	for path, e := range inv.Entries {
		// The kubelet follows a manifest by itself.
		if e.Kind == inventory.KindFile && path != s.store.Manifest(p.Name) && changedAt(path).After(began) {
			touched = append(touched, path)
		}
	}
	slices.Sort(touched)
	return touched
}

// changedAt goes by the inode's time, which moving or copying an old file back also sets. It is zero for a missing file.
func changedAt(path string) time.Time {
	var info unix.Stat_t
	if unix.Lstat(path, &info) != nil {
		return time.Time{}
	}
	return time.Unix(info.Ctim.Unix())
}
