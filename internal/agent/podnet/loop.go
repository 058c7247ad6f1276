package podnet

import (
	"context"
	"time"

	"github.com/cenkalti/backoff/v4"
)

const (
	// checkPeriod is how long damage that rings no bell can go unrepaired.
	checkPeriod = 5 * time.Second
	// firstRetry follows a pass that left problems, and doubles up to checkPeriod.
	firstRetry = 100 * time.Millisecond
	// longestPause bounds the delay that a costly pass puts on the next.
	longestPause = 200 * time.Millisecond
)

// keep makes a pass at once, after each ring, and from time to time, until ctx ends. A pass says
// whether it left everything in place. After each comes a pause of a few times its length, so
// that a stream of changes cannot keep a core busy.
func keep(ctx context.Context, changed bell, pass func() bool) {
	retries := backoff.ExponentialBackOff{InitialInterval: firstRetry, Multiplier: 2, MaxInterval: checkPeriod, Clock: backoff.SystemClock}
	for retries.Reset(); ctx.Err() == nil; {
		began, wait := time.Now(), checkPeriod
		if pass() {
			retries.Reset()
		} else {
			wait = retries.NextBackOff()
		}
		sleep(ctx, min(4*time.Since(began), longestPause))
		select {
		case <-ctx.Done():
		case <-changed:
		case <-time.After(wait):
		}
	}
}

func sleep(ctx context.Context, length time.Duration) {
	select {
	case <-ctx.Done():
	case <-time.After(length):
	}
}
