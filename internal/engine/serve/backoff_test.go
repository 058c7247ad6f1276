package serve_test

import (
	"errors"
	"testing"
	"time"

	"github.com/slipway-k8s/slipway/internal/component"
	"github.com/slipway-k8s/slipway/internal/model/agentapi"
	"github.com/slipway-k8s/slipway/internal/model/event"
)

var errNoStart = errors.New("the unit does not start")

func TestAFailingRepairIsTriedLessAndLessOften(t *testing.T) {
	inCluster(t, "", func(c *cluster) {
		const every = 3 * time.Minute
		c.kill("w1", component.Kubelet)
		c.fail(agentapi.Launch.Name, errNoStart)
		s := c.serve(every)
		rests := []time.Duration{15 * time.Second, 30 * time.Second, time.Minute, 2 * time.Minute, 4 * time.Minute, 8 * time.Minute, 10 * time.Minute}
		last := time.Now()
		c.pass(0)
		for i, rest := range rests {
			attempt := c.awaitCall(agentapi.Launch.Name, rest+every)
			if gap := attempt.Sub(last); gap < rest {
				c.t.Errorf("failure %d was followed by a pause of %s, want at least %s", i+1, gap, rest)
			}
			last = attempt
		}
		if count := s.said(event.Notice, errNoStart.Error()); count != 1 {
			c.t.Errorf("the failure was announced %d times", count)
		}
		s.wantShown("/metrics", dutyFailing("mend", "1"))
		s.wantShown("/", needsAttention, errNoStart.Error())

		// Once a person has made the repair, the failures are forgotten.
		c.fail(agentapi.Launch.Name, nil)
		c.apply("")
		c.pass(every)
		s.wantShown("/", healthy)
		c.kill("w1", component.Kubelet)
		c.pass(every)
		c.wantRunning("w1", component.Kubelet, true)
	})
}

// awaitCall returns the time at which a method is next called.
func (c *cluster) awaitCall(method string, limit time.Duration) time.Time {
	c.t.Helper()
	for deadline := time.Now().Add(limit); !time.Now().After(deadline); {
		if calls := callsOf(method, c.pass(time.Second)); len(calls) > 0 {
			return calls[0].at
		}
	}
	c.t.Fatalf("%s was not called in %s", method, limit)
	return time.Time{}
}

func TestABackOffDoesNotHoldUpOtherWork(t *testing.T) {
	inCluster(t, "", func(c *cluster) {
		// Two rounds fit in the first rest.
		const every = 7 * time.Second
		c.kill("w1", component.Kubelet)
		c.fail(agentapi.Launch.Name, errNoStart)
		c.serve(every)
		c.pass(0)
		c.fail(agentapi.Launch.Name, nil)
		c.wantOnlyReads(c.pass(every))

		c.kill("cp2", component.Scheduler)
		c.pass(every)
		c.wantRunning("cp2", component.Scheduler, true)
	})
}
