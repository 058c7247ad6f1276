package engine

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/slipway-k8s/slipway/internal/lib/wait"
	"github.com/slipway-k8s/slipway/internal/model/agentapi"
	"github.com/slipway-k8s/slipway/internal/model/state"
	"github.com/slipway-k8s/slipway/internal/plan/snapshot"
)

// ErrLocked is wrapped by the error of a run that found another at work.
var ErrLocked = errors.New("another run holds the lock")

// lockGrace is the least time to wait for a lock: the agents of a run that was just killed
// keep their locks until their last writes are done.
const lockGrace = 3 * time.Second

// upkeepPatience is how long any run waits for the hosts' own upkeep. It covers a restart that fails and is reverted.
const upkeepPatience = 3 * startTimeout

// Lock takes the lock of every host that answers. The plan refuses to act unless
// those include a majority of etcd's voters, so two runs always meet on one.
func (s *Session) Lock(ctx context.Context, self state.Holder, timeout time.Duration, report func(string)) error {
	s.holder = self
	// Two runs that each got some hosts both let go, and must not retry in step.
	interval := 100*time.Millisecond + rand.N(200*time.Millisecond)
	var met obstacle
	began := time.Now()
	err := wait.For(ctx, interval, max(timeout, upkeepPatience), report, func(context.Context) (string, error) {
		// This does not use the wait's context, whose timeout would look like a dead host.
		if met = s.tryLock(ctx, self); met.lasting && time.Since(began) > max(timeout, lockGrace) {
			return "", wait.ErrTimeout
		}
		return met.holder, nil
	})
	if errors.Is(err, wait.ErrTimeout) {
		return fmt.Errorf("%w: %s\n  Wait for it to finish, or pass --lock-timeout", ErrLocked, met.holder)
	}
	return err
}

// obstacle is who holds a lock that a run wants. The zero value is nobody.
type obstacle struct {
	holder string
	// lasting says that it is not only the hosts' own upkeep.
	lasting bool
}

// tryLock takes all the locks, or none and says who is in the way.
func (s *Session) tryLock(ctx context.Context, self state.Holder) (met obstacle) {
	ctx, cancel := context.WithTimeout(ctx, observeTimeout)
	defer cancel()
	var mu sync.Mutex
	s.each(func(c *connection) {
		if c.err != nil {
			return
		}
		other, err := agentapi.Lock.Call(ctx, c.client, self)
		if err != nil {
			_ = c.client.Close()
			c.err = fmt.Errorf("take its lock: %w", err)
		}
		// This run already holds the lock if the file lists one machine twice. The plan refuses such a file.
		if other != nil && (other.Who != self.Who || !other.Since.Equal(self.Since)) {
			mu.Lock()
			defer mu.Unlock()
			// Any will do, but always the same one.
			met = obstacle{max(met.holder, c.heldBy(*other)), met.lasting || !other.Brief}
		}
	})
	if met.holder != "" {
		s.Unlock(ctx)
	}
	return met
}

// TryLock is Lock without waiting.
func (s *Session) TryLock(ctx context.Context, self state.Holder) error {
	s.holder = self
	if met := s.tryLock(ctx, self); met.holder != "" {
		return fmt.Errorf("%w: %s", ErrLocked, met.holder)
	}
	return nil
}

// Unlock gives the locks back, and keeps the connections.
func (s *Session) Unlock(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, observeTimeout)
	defer cancel()
	s.each(func(c *connection) {
		if c.err != nil {
			return
		}
		if _, err := agentapi.Unlock.Call(ctx, c.client, agentapi.None{}); err != nil {
			_ = c.client.Close() // which ends its lock too
		}
	})
}

func (c *connection) heldBy(other state.Holder) string {
	since := other.Since.Local().Format(time.DateTime)
	return fmt.Sprintf("%s has been running %q on %s since %s", other.Who, other.Command, snapshot.NodeName(c.node, nil, nil), since)
}
