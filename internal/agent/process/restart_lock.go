//go:build linux

package process

import (
	"context"
	"errors"
	"os"
	"time"

	"golang.org/x/sys/unix"

	"github.com/slipway-k8s/slipway/internal/agent/hostfs"
	"github.com/slipway-k8s/slipway/internal/lib/wait"
)

var errJournalInUse = errors.New("another process is carrying out the restart")

// lockJournal keeps a restart and the recovery at boot apart, since sshd does not wait for the recovery. It locks
// the folder of the inventory's copy, because each change of the inventory locks the records' folder.
func (r *Restarter) lockJournal() (unlock func(), _ error) {
	if err := os.MkdirAll(r.store.Spare, 0o755); err != nil {
		return nil, err
	}
	lock, err := hostfs.LockPath(r.store.Spare, unix.LOCK_EX|unix.LOCK_NB)
	if errors.Is(err, unix.EWOULDBLOCK) {
		return nil, errJournalInUse
	} else if err != nil {
		return nil, err
	}
	return func() { _ = lock.Close() }, nil
}

// awaitJournalLock waits for a recovery that is under way.
func (r *Restarter) awaitJournalLock(ctx context.Context) (unlock func(), err error) {
	const timeout = 5 * time.Minute
	err = wait.For(ctx, 100*time.Millisecond, timeout, func(string) {}, func(context.Context) (_ string, err error) {
		if unlock, err = r.lockJournal(); errors.Is(err, errJournalInUse) {
			return err.Error(), nil
		}
		return "", err
	})
	return unlock, err
}
