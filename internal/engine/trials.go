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
	// takenBack is nil until an attempt fails, and is closed once the change has been taken back.
	takenBack chan struct{}
}

// try runs attempt, unless the change has been given up. The first to fail stops the others, and calls takeBack when
// they have ended, so that none of them writes afterwards. They return nil once that is done. An interruption gives nothing up.
func (t *trials) try(ctx context.Context, attempt func(context.Context) error, takeBack func(failure error) error) error {
	own, cancel := context.WithCancel(ctx)
	defer cancel()
	if !t.join(cancel) {
		return nil
	}
	err := attempt(own)
	t.running.Done()
	if err == nil || isInterruption(ctx, err) {
		return err
	}
	takenBack, isFirst := t.giveUp()
	if !isFirst {
		<-takenBack
		return nil
	}
	defer close(takenBack)
	t.running.Wait()
	return takeBack(err)
}

func (t *trials) join(cancel context.CancelFunc) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.takenBack != nil {
		return false
	}
	t.cancels = append(t.cancels, cancel)
	t.running.Add(1)
	return true
}

func (t *trials) giveUp() (takenBack chan struct{}, isFirst bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if isFirst = t.takenBack == nil; isFirst {
		t.takenBack = make(chan struct{})
	}
	for _, cancel := range t.cancels {
		cancel()
	}
	return t.takenBack, isFirst
}
