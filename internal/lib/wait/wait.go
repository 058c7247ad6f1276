// Package wait polls for conditions that say what they still wait for, and gives a starved host more time.
package wait

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"
)

// Condition returns "" once it holds, and until then what is missing. An error
// is permanent and ends the wait.
type Condition func(ctx context.Context) (missing string, err error)

// For checks cond every interval until it holds. Each new description of what
// is missing goes to report, and the last one into the error of a timeout.
func For(ctx context.Context, interval, timeout time.Duration, report func(string), cond Condition) error {
	return Slowdown(nil).For(ctx, interval, timeout, report, cond)
}

// For is the function For, with a timeout that passes more slowly while the host is starved.
// The interval grows with it, since each check costs the host time that it lacks.
func (s Slowdown) For(ctx context.Context, interval, timeout time.Duration, report func(string), cond Condition) error {
	began := time.Now()
	var pause atomic.Int64
	pause.Store(int64(interval))
	limited, cancel := s.withTimeout(ctx, timeout, func(factor float64) { pause.Store(int64(factor * float64(interval))) })
	defer cancel()
	var last string
	for {
		next := time.After(time.Duration(pause.Load()))
		missing, err := cond(limited)
		switch {
		case err == nil && missing == "":
			return nil
		case limited.Err() != nil:
			// The check was cut short, so its answer says less than the one before.
		case err != nil:
			return err
		case missing != last:
			last = missing
			report(missing)
		}
		select {
		case <-next:
		case <-limited.Done():
			if ctx.Err() != nil {
				return context.Cause(ctx)
			}
			return fmt.Errorf("%w after %s: %s", ErrTimeout, s.stretched(timeout, time.Since(began)), cmp.Or(last, "no answer"))
		}
	}
}

// ErrTimeout is wrapped by the error of a wait that ran out of time.
var ErrTimeout = errors.New("gave up")
