package engine

import (
	"context"
	"sync"

	"golang.org/x/sync/semaphore"
)

const (
	// maxUploads bounds the artifacts that are on their way to hosts at once.
	maxUploads = 32
	// maxSteps bounds the harmless steps that are at work on workers at once.
	maxSteps = 512
	// maxRequests bounds the steps that are asking the API at once.
	maxRequests = 64
)

// inSlot does work once one of the slots is free.
func inSlot(ctx context.Context, slots *semaphore.Weighted, work func() error) error {
	if slots.Acquire(ctx, 1) != nil {
		return context.Cause(ctx)
	}
	defer slots.Release(1)
	return work()
}

// workerPool runs work in order, maxSteps at a time. Waiting work costs no goroutine. The zero value is ready.
type workerPool struct {
	mu      sync.Mutex
	busy    int
	waiting []func()
}

func (c *workerPool) add(work func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.waiting = append(c.waiting, work); c.busy < maxSteps {
		c.busy++
		go func() {
			for work := c.next(); work != nil; work = c.next() {
				work()
			}
		}()
	}
}

func (c *workerPool) next() (work func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.waiting) == 0 {
		c.busy--
		return nil
	}
	work, c.waiting[0], c.waiting = c.waiting[0], nil, c.waiting[1:]
	return work
}
