package serve_test

import (
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/slipway-k8s/slipway/internal/component"
	"github.com/slipway-k8s/slipway/internal/model/agentapi"
	"github.com/slipway-k8s/slipway/internal/model/event"
	"github.com/slipway-k8s/slipway/internal/model/layout"
	"github.com/slipway-k8s/slipway/internal/model/state"
)

const newKubelets = "components: {kubelet: {config: {maxPods: 50}}}"

func TestWhatIsDeadOrHasDriftedIsRepaired(t *testing.T) {
	inCluster(t, "", func(c *cluster) {
		s := c.serve(interval)
		c.wantOnlyReads(c.pass(interval))
		if count := s.said("", ""); count != 1 {
			c.t.Errorf("it said %d things of a healthy cluster, want only which spec it keeps", count)
		}
		config := c.Facts("cp1").Files[layout.KubeletConfig]
		c.kill("cp2", component.Scheduler)
		c.drift("w1", component.Kubelet)
		c.Edit("cp1", func(h *state.Host) { h.Files[layout.KubeletConfig] = state.File{Digest: "edited", Mode: config.Mode} })

		c.pass(2 * interval)
		c.wantRunning("cp2", component.Scheduler, true)
		c.wantDrifted("w1", component.Kubelet, false)
		if got := c.Facts("cp1").Files[layout.KubeletConfig]; got != config {
			c.t.Errorf("the edited file is %+v, want %+v", got, config)
		}
		var nodes []string
		for _, run := range c.runsOf("serve") {
			if nodes = append(nodes, run.Nodes...); run.Result != state.Succeeded {
				c.t.Errorf("the history has %+v", run)
			}
		}
		if slices.Sort(nodes); !slices.Equal(nodes, []string{"cp1", "cp2", "w1"}) {
			c.t.Errorf("the history names %q", nodes)
		}
		c.wantOnlyReads(c.pass(interval))
		s.wantShown("/", healthy)
		c.lock()
	})
}

func TestNothingIsDoneWhileAnotherRunHasTheLock(t *testing.T) {
	inCluster(t, "", func(c *cluster) {
		release := c.lock()
		c.kill("w1", component.Kubelet)
		s := c.serve(interval)
		c.wantOnlyReads(c.pass(2*interval), agentapi.Lock.Name, agentapi.Unlock.Name)
		s.wantShown("/metrics", dutyFailing("mend", "0"))

		// The lock was no failure, so no back-off follows it.
		release()
		c.pass(interval)
		c.wantRunning("w1", component.Kubelet, true)
	})
}

func TestTwoInstancesMakeOneRepair(t *testing.T) {
	inCluster(t, "", func(c *cluster) {
		c.serve(interval)
		c.serve(interval)
		c.pass(0)
		c.drift("w1", component.Kubelet)
		if restarts := callsOf(agentapi.BeginRestart.Name, c.pass(2*interval)); len(restarts) != 1 {
			c.t.Errorf("the restarts were %v", restarts)
		}
	})
}

func TestANewApplyIsFollowedAndNotUndone(t *testing.T) {
	inCluster(t, "", func(c *cluster) {
		s := c.serve(interval)
		c.pass(0)
		c.apply(newKubelets)
		c.wantOnlyReads(c.pass(2 * interval))
		if s.said(event.Notice, "at revision 2") != 1 {
			c.t.Error("it did not say that it keeps the new spec")
		}
	})
}

func TestAnApplyThatWasCutShortIsFinished(t *testing.T) {
	inCluster(t, "", func(c *cluster) {
		c.fail(agentapi.BeginRestart.Name, errors.New("killed"))
		if c.tryApply(newKubelets) == nil {
			c.t.Fatal("the apply has finished")
		}
		c.fail(agentapi.BeginRestart.Name, nil)
		s := c.serve(interval)
		if restarts := callsOf(agentapi.BeginRestart.Name, c.pass(interval)); len(restarts) != len(allNodes) {
			c.t.Errorf("the restarts were %v", restarts)
		}
		s.wantShown("/", healthy)
	})
}

func TestAnApplyThatNeedsAPersonIsNotCarriedFurther(t *testing.T) {
	inCluster(t, "", func(c *cluster) {
		c.drift("w1", component.Kubelet)
		var whole state.Applied
		c.EditApplied(func(a *state.Applied) { whole = *a })
		for why, edit := range map[string]func(*state.Applied){
			"the last rollout was halted":                      func(a *state.Applied) { a.Halted = "a host rejected it" },
			"the cluster file was applied only in part":        func(a *state.Applied) { a.Partial = true },
			"the cluster file was applied by Slipway":          func(a *state.Applied) { a.Revision-- },
			"the secrets here are not those that were applied": func(a *state.Applied) { a.Secrets = "others" },
		} {
			c.EditApplied(func(a *state.Applied) {
				*a = whole
				edit(a)
			})
			c.kill("cp2", component.Scheduler)
			s := c.serve(interval)
			c.pass(interval)
			c.wantRunning("cp2", component.Scheduler, true)
			c.wantDrifted("w1", component.Kubelet, true)
			s.wantShown("/", "waits: "+why)
			s.stop()
		}
	})
}

func TestOnlyARepairIsMadeOutsideTheWindow(t *testing.T) {
	inCluster(t, window, func(c *cluster) {
		c.drift("w1", component.Kubelet)
		c.kill("cp2", component.Scheduler)
		s := c.serve(interval)
		c.pass(windowOpens - time.Second)
		c.wantRunning("cp2", component.Scheduler, true)
		c.wantDrifted("w1", component.Kubelet, true)
		s.wantShown("/", "no maintenance window is open")

		c.pass(interval + time.Second)
		c.wantDrifted("w1", component.Kubelet, false)
	})
}
