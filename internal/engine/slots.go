package engine

import (
	"context"
	"sync"
)

const (
	// maxUploads bounds the artifacts that are on their way to hosts at once.
	maxUploads = 32
	// maxSteps bounds the harmless steps that are at work on workers at once.
	maxSteps = 512
	// maxRequests bounds the steps that are asking the API at once.
	maxRequests = 64
)

// slots bounds work of one kind by its capacity.
type slots chan struct{}

func (s slots) do(ctx context.Context, work func() error) error {
	select {
	case s <- struct{}{}:
		defer func() { <-s }()
		return work()
	case <-ctx.Done():
		return context.Cause(ctx)
	}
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
