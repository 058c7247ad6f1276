package lab

import (
	"context"
	"fmt"
	"time"
)

// patience bounds every wait for a host or for the kernel. It is generous
// because the machine may be emulated or busy.
const patience = 2 * time.Minute

// await calls try until it succeeds. If time runs out, the error says what
// was awaited and what try last returned.
func await(ctx context.Context, what string, try func() error) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	tick := time.Tick(20 * time.Millisecond)
	for {
		err := try()
		if err == nil {
			return nil
		}
		select {
		case <-ctx.Done():
			return fmt.Errorf("waiting for %s: %w (last: %w)", what, context.Cause(ctx), err)
		case <-tick:
		}
	}
}
