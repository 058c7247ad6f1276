package engine

import (
	"context"
	"sync"
)

// trials are attempts at one change, which several steps make at once and the first to fail takes back for all.
// The zero value is ready.
type trials struct {
	mu      sync.Mutex
	givenUp bool
	cancels []context.CancelFunc
	running sync.WaitGroup
}

// try runs attempt, unless the change has been given up. The first failure stops the other attempts, and is returned only
// when they have ended, so that none of them writes after the revert. Those return nil. An attempt that is interrupted through
// its own ctx says nothing about the change, and gives nothing up.
func (t *trials) try(ctx context.Context, attempt func(context.Context) error) error {
	own, cancel := context.WithCancel(ctx)
	defer cancel()
	if !t.join(cancel) {
		return nil
	}
	err := attempt(own)
	t.running.Done()
	if err == nil || ctx.Err() != nil {
		return err
	}
	if isFirst := t.giveUp(); !isFirst {
		return nil
	}
	t.running.Wait()
	return err
}

func (t *trials) join(cancel context.CancelFunc) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	if !t.givenUp {
		t.cancels = append(t.cancels, cancel)
		t.running.Add(1)
	}
	return !t.givenUp
}

func (t *trials) giveUp() (isFirst bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	isFirst, t.givenUp = !t.givenUp, true
	for _, cancel := range t.cancels {
		cancel()
	}
	return isFirst
}
