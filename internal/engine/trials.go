package engine

import (
	"context"
	"sync"
)

// trials are attempts at one change, which several steps make at once and the first to fail takes back for all.
// The zero value is ready.
type trials struct {
	mu      sync.Mutex
	cancels []context.CancelFunc
	running sync.WaitGroup
	// failure is that of the first attempt to fail, and takeBack is nil until then.
	failure  error
	takeBack func() error
}

// try runs attempt, unless the change has been given up. The first to fail stops the others. The change is taken back
// once they have all ended, so that none of them writes afterwards, and they return only then. They return no failure,
// unless it could not be taken back. An interruption gives nothing up.
func (t *trials) try(ctx context.Context, attempt func(context.Context) error, takeBack func() error) (failure, undoErr error) {
	own, cancel := context.WithCancel(ctx)
	defer cancel()
	if !t.join(cancel) {
		return nil, nil
	}
	err := attempt(own)
	if err == nil || isInterruption(ctx, err) {
		t.running.Done()
		return err, nil
	}
	isFirst := t.giveUp(err, takeBack)
	t.running.Done()
	t.running.Wait()
	if undoErr = t.takeBack(); undoErr == nil && !isFirst {
		return nil, nil
	}
	return t.failure, undoErr
}

func (t *trials) join(cancel context.CancelFunc) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.failure != nil {
		return false
	}
	t.cancels = append(t.cancels, cancel)
	t.running.Add(1)
	return true
}

func (t *trials) giveUp(failure error, takeBack func() error) (isFirst bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.failure != nil {
		return false
	}
	t.failure, t.takeBack = failure, sync.OnceValue(takeBack)
	for _, cancel := range t.cancels {
		cancel()
	}
	return true
}
