package engine

import (
	"sync/atomic"
	"testing"
	"testing/synctest"
)

func TestAWorkerPoolIsBoundedAndLeavesNothingUndone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var c workerPool
		var begun atomic.Int64
		release := make(chan struct{})
		for range 2 * maxSteps {
			c.add(func() {
				begun.Add(1)
				<-release
			})
		}
		expect := func(want int64) {
			if synctest.Wait(); begun.Load() != want {
				t.Errorf("%d have begun, want %d", begun.Load(), want)
			}
		}
		expect(maxSteps)
		release <- struct{}{}
		expect(maxSteps + 1)
		close(release)
		expect(2 * maxSteps)
		c.add(func() { begun.Add(1) })
		expect(2*maxSteps + 1)
	})
}
