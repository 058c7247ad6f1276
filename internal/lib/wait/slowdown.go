package wait

import (
	"context"
	"errors"
	"fmt"
	"os"
	"runtime"
	"time"
)

// maxSlowdown bounds every Slowdown, so that a process which hangs on a starved host is still found.
const maxSlowdown = 10

// Slowdown says how many times longer work takes on a host just now than with a core to itself.
// A limit that decides that something is broken is meant for an idle host, and passes that many
// times more slowly. A nil Slowdown is a host that is never starved.
type Slowdown func(context.Context) float64

// OnThisHost is the Slowdown of the machine that the program runs on.
func OnThisHost(context.Context) float64 {
	loadavg, _ := os.ReadFile("/proc/loadavg") // a host that does not tell counts as idle
	return tasksPerCore(string(loadavg), runtime.NumCPU())
}

// tasksPerCore takes the lower of two readings, since each errs upward. The tasks that are runnable now
// include any that woke a moment ago. The last minute's average lags, and counts tasks that hang on a dead disk.
func tasksPerCore(loadavg string, cores int) float64 {
	var lastMinute, longer, runnable float64
	_, _ = fmt.Sscanf(loadavg, "%f %f %f %f/", &lastMinute, &longer, &longer, &runnable) // as above
	return min(lastMinute, runnable) / float64(cores)
}

// Now returns a factor from 1 to maxSlowdown.
func (s Slowdown) Now(ctx context.Context) float64 {
	if s == nil {
		return 1
	}
	return min(max(s(ctx), 1), maxSlowdown)
}

// slicesPerLimit is how often the Slowdown is read during a limit on an idle host.
const slicesPerLimit = 10

// WithTimeout is context.WithTimeout for a limit that passes more slowly while the host is starved.
func (s Slowdown) WithTimeout(ctx context.Context, limit time.Duration) (context.Context, context.CancelFunc) {
	return s.withTimeout(ctx, limit, func(float64) {})
}

// withTimeout also passes on each factor that it reads.
func (s Slowdown) withTimeout(ctx context.Context, limit time.Duration, read func(float64)) (context.Context, context.CancelFunc) {
	if s == nil {
		return context.WithTimeout(ctx, limit)
	}
	ctx, cancel := context.WithCancelCause(ctx)
	go func() {
		for spent := 0.0; spent < slicesPerLimit && ctx.Err() == nil; {
			slice, endSlice := context.WithTimeout(ctx, limit/slicesPerLimit)
			// Most work ends in the first slice, and so costs no reading.
			if spent == 0 {
				spent = 1
			} else {
				factor := s.Now(slice)
				read(factor)
				spent += 1 / factor
			}
			<-slice.Done()
			endSlice()
		}
		cancel(context.DeadlineExceeded)
	}()
	return expiring{ctx}, func() { cancel(nil) }
}

// stretched is what a limit had grown to when it ended, after the time taken.
func (s Slowdown) stretched(limit, taken time.Duration) time.Duration {
	if s == nil {
		return limit
	}
	return taken.Truncate(limit / slicesPerLimit)
}

// expiring is a context that reports the end of its limit as one with a deadline does.
type expiring struct{ context.Context }

func (e expiring) Err() error {
	err := e.Context.Err()
	if err != nil && errors.Is(context.Cause(e.Context), context.DeadlineExceeded) {
		return context.DeadlineExceeded
	}
	return err
}
