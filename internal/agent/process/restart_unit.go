package process

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/slipway-k8s/slipway/internal/agent/hostfs"
	"github.com/slipway-k8s/slipway/internal/lib/wait"
	"github.com/slipway-k8s/slipway/internal/model/layout"
)

// restartStatusFile is how the restart's unit tells the agent, which is another process, how far it is.
const restartStatusFile = "/run/slipway-swap.status"

// restartStatus is how far a restart is.
type restartStatus struct {
	// Waiting says, for people, what it waits for.
	Waiting string `json:"waiting"`
	// Stopped says that the processes which it replaces have ended.
	Stopped bool `json:"stopped"`
}

// readRestartStatus returns the zero value before the first report, and while one is being written.
func readRestartStatus(root string) restartStatus {
	var status restartStatus
	data, _ := os.ReadFile(root + restartStatusFile)
	_ = json.Unmarshal(data, &status)
	return status
}

// statusWriter reports on the switch to one side. It is safe for concurrent use.
type statusWriter struct {
	root string
	// reverts says that the side is the old one.
	reverts bool

	mu     sync.Mutex
	status restartStatus
}

func (w *statusWriter) waitFor(what string) {
	if w.reverts {
		what = "reverting: " + what
	}
	w.update(func(s *restartStatus) { s.Waiting = what })
}

func (w *statusWriter) markStopped() {
	w.update(func(s *restartStatus) { s.Stopped = !w.reverts })
}

func (w *statusWriter) update(change func(*restartStatus)) {
	w.mu.Lock()
	defer w.mu.Unlock()
	change(&w.status)
	data, _ := json.Marshal(w.status)
	_ = os.WriteFile(w.root+restartStatusFile, data, 0o600) // only progress is lost
}

func (r *Restarter) awaitRestartUnit(ctx context.Context) error {
	const timeout = 15 * time.Minute
	return wait.For(ctx, 200*time.Millisecond, timeout, func(string) {}, func(ctx context.Context) (string, error) {
		if r.units.Inspect(ctx, layout.RestartUnit).Running {
			return "an earlier run's restart has not ended", nil
		}
		return "", nil
	})
}

var errJournalInUse = errors.New("another process is carrying out the restart")

// lockJournal keeps a restart and the recovery at boot apart, since sshd does not wait for the recovery. It locks
// the folder of the inventory's copy, because each change of the inventory locks the records' folder.
func (r *Restarter) lockJournal() (*os.File, error) {
	if err := os.MkdirAll(r.store.Spare, 0o755); err != nil {
		return nil, err
	}
	lock, err := hostfs.LockPath(r.store.Spare, unix.LOCK_EX|unix.LOCK_NB)
	if errors.Is(err, unix.EWOULDBLOCK) {
		return nil, errJournalInUse
	}
	return lock, err
}

// awaitJournalLock waits for a recovery that is under way.
func (r *Restarter) awaitJournalLock(ctx context.Context) (lock *os.File, err error) {
	const timeout = 5 * time.Minute
	err = wait.For(ctx, 100*time.Millisecond, timeout, func(string) {}, func(context.Context) (_ string, err error) {
		if lock, err = r.lockJournal(); errors.Is(err, errJournalInUse) {
			return err.Error(), nil
		}
		return "", err
	})
	return lock, err
}
