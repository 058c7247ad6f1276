package serve_test

import (
	"testing"
	"time"

	"github.com/slipway-k8s/slipway/internal/component"
	"github.com/slipway-k8s/slipway/internal/model/agentapi"
)

func TestACancelEndsItAtOnceAndAnotherGoesOn(t *testing.T) {
	withSchedule(t, func(c scheduled) {
		// The first round makes these calls in this order. Without one that hangs, it is cancelled between two rounds.
		for _, method := range []string{agentapi.Observe.Name, agentapi.ReadApplied.Name, agentapi.History.Name, agentapi.Lock.Name, agentapi.BeginRestart.Name, agentapi.FinishRestart.Name, agentapi.Capture.Name, ""} {
			c.drift("w1", component.Kubelet)
			c.hang(method)
			s := c.serve(interval)
			if calls := c.pass(0); method != "" && len(callsOf(method, calls)) == 0 {
				c.t.Fatalf("%s was not called", method)
			}
			began := time.Now()
			if s.stop(); time.Since(began) > 0 {
				c.t.Errorf("in %q it took %s to end", method, time.Since(began))
			}
			c.hang("")
			c.pass(0)
			if late := c.pass(interval); len(late) > 0 {
				c.t.Errorf("after its end in %q it called %v", method, late)
			}
			c.lock()()
			c.pass(0)
		}
		c.wantDrifted("w1", component.Kubelet, false)
		c.wantBackups(1)
	})
}
