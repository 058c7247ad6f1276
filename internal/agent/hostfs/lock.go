package hostfs

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"os"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/slipway-k8s/slipway/internal/model/state"
)

// RunLock lets one run at a time change the host. It is a flock, so the kernel releases it however the agent ends.
type RunLock struct {
	Path string
	mu   sync.Mutex
	file *os.File // nil while not held
}

// Held says whether this agent holds the lock.
func (l *RunLock) Held() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.file != nil
}

// HeldElsewhere says that another run has the lock.
func (l *RunLock) HeldElsewhere() bool {
	file, err := os.Open(l.Path)
	if err != nil {
		return false
	}
	defer file.Close()
	return !l.Held() && unix.Flock(int(file.Fd()), unix.LOCK_SH|unix.LOCK_NB) != nil
}

// Take takes the lock and returns nil. If another run holds the lock, it returns that run.
func (l *RunLock) Take(_ context.Context, self state.Holder) (*state.Holder, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.file != nil {
		return nil, nil
	}
	file, err := os.OpenFile(l.Path, os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	err = unix.Flock(int(file.Fd()), unix.LOCK_EX|unix.LOCK_NB)
	if errors.Is(err, unix.EWOULDBLOCK) {
		// The holder may not have written its name in the file yet.
		other := state.Holder{Who: "another run"}
		_ = json.NewDecoder(io.LimitReader(file, 4096)).Decode(&other)
		return &other, file.Close()
	}
	if err == nil {
		err = errors.Join(file.Truncate(0), json.NewEncoder(file).Encode(self))
	}
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	l.file = file
	return nil, nil
}

// Release frees the lock, if this agent holds it.
func (l *RunLock) Release() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.file == nil {
		return nil
	}
	file := l.file
	l.file = nil
	// The name is erased, or this run could find it under a rival's new lock and take that lock for its own.
	return errors.Join(file.Truncate(0), file.Close())
}
