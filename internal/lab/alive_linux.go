package lab

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// The supervisor holds a POSIX lock on aliveFile. Unlike a PID in a file, the
// lock cannot go stale, and the kernel names its holder in the asker's own
// PID namespace.

// holdAlive marks the calling process as the supervisor until the file is closed.
func (l *Lab) holdAlive() (*os.File, error) {
	f, err := os.OpenFile(l.state(aliveFile), os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	if err := unix.FcntlFlock(f.Fd(), unix.F_SETLK, &unix.Flock_t{Type: unix.F_WRLCK}); err != nil {
		return nil, errors.Join(fmt.Errorf("lock %s: %w", f.Name(), err), f.Close())
	}
	return f, nil
}

// supervisorPID returns zero if there is no supervisor.
func (l *Lab) supervisorPID() (int, error) {
	f, err := os.Open(l.state(aliveFile))
	if errors.Is(err, fs.ErrNotExist) {
		return 0, nil
	}
	if err != nil {
		return 0, err
	}
	defer f.Close()
	lock := unix.Flock_t{Type: unix.F_WRLCK}
	if err := unix.FcntlFlock(f.Fd(), unix.F_GETLK, &lock); err != nil {
		return 0, fmt.Errorf("test the lock on %s: %w", f.Name(), err)
	}
	switch {
	case lock.Type == unix.F_UNLCK:
		return 0, nil
	case lock.Pid <= 0:
		return 0, fmt.Errorf("the lab in %s was started from another PID namespace, and can only be managed from there", l.Dir)
	}
	return int(lock.Pid), nil
}

// untilDeleted returns when the file has been deleted, or ctx ends.
func untilDeleted(ctx context.Context, f *os.File) {
	tick := time.NewTicker(time.Second)
	defer tick.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-tick.C:
			var stat unix.Stat_t
			if err := unix.Fstat(int(f.Fd()), &stat); err == nil && stat.Nlink == 0 {
				return
			}
		}
	}
}
