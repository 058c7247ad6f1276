package serve_test

import (
	"errors"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/slipway-k8s/slipway/internal/component"
	"github.com/slipway-k8s/slipway/internal/model/agentapi"
	"github.com/slipway-k8s/slipway/internal/model/state"
)

func (i *instance) wantHealthStatus(want int) {
	i.t.Helper()
	if status, body := i.get("/healthz"); status != want {
		i.t.Errorf("/healthz answers %d, want %d: %s", status, want, body)
	}
}

func (i *instance) wantBlind(verdict string) {
	i.t.Helper()
	i.wantHealthStatus(http.StatusServiceUnavailable)
	i.wantShown("/", verdict)
	i.wantNotShown("/metrics", "slipway_component_healthy", "slipway_node_ready")
	if _, metrics := i.get("/metrics"); !strings.Contains(metrics, `slipway_blind{cluster="fleet"} 1`) && !strings.Contains(metrics, `slipway_blind{cluster=""} 1`) {
		i.t.Error("the metrics do not say that it is blind")
	}
}

func (c *cluster) setReachable(nodes []string, reachable bool) {
	for _, node := range nodes {
		c.SetReachable(node, reachable)
	}
}

func TestAClusterThatCannotBeReadIsNeverShownAsHealthy(t *testing.T) {
	inCluster(t, "", func(c *cluster) {
		c.setReachable(controlPlane, false)
		s := c.serve(interval)
		for range 2 {
			c.pass(interval)
			s.wantBlind(cannotBeRead)

			c.setReachable(controlPlane, true)
			c.pass(interval)
			s.wantHealthStatus(http.StatusOK)
			s.wantShown("/", healthy)
			s.wantShown("/metrics", `slipway_blind{cluster="fleet"} 0`, `slipway_etcd_quorum_margin{cluster="fleet"} 1`)
			c.setReachable(controlPlane, false)
		}
	})
}

func TestAHostThatCannotBeReachedIsShownAndLeftAlone(t *testing.T) {
	inCluster(t, "", func(c *cluster) {
		s := c.serve(interval)
		c.pass(0)
		c.SetReachable("cp3", false)
		c.kill("cp3", component.Scheduler)
		c.wantOnlyReads(c.pass(interval))
		s.wantHealthStatus(http.StatusOK)
		s.wantShown("/", needsAttention, ">down<")
		s.wantShown("/metrics", `slipway_node_reachable{cluster="fleet",node="cp3"} 0`, `slipway_etcd_quorum_margin{cluster="fleet"} 0`)
		s.wantNotShown("/metrics", `component="kube-scheduler",node="cp3"`)

		c.SetReachable("cp3", true)
		c.pass(interval)
		c.wantRunning("cp3", component.Scheduler, true)
	})
}

func TestAnEtcdAndAnAPIThatCannotBeReadHaveNoMetrics(t *testing.T) {
	inCluster(t, "", func(c *cluster) {
		c.fail(agentapi.Sign.Name, errors.New("no certificate"))
		s := c.serve(interval)
		c.pass(0)
		s.wantShown("/", needsAttention, "etcd cannot be read", "the API cannot be read")
		s.wantNotShown("/metrics", "slipway_node_ready", "slipway_etcd_alarms", "slipway_etcd_size_bytes")
	})
}

func TestALoopThatHangsIsNotShownAsHealthy(t *testing.T) {
	inCluster(t, "", func(c *cluster) {
		s := c.serve(interval)
		c.pass(0)
		c.hang(agentapi.History.Name)
		c.pass(3 * time.Minute)
		s.wantShown("/", healthy)
		c.pass(2 * interval)
		s.wantBlind(stuck)
	})
}

func TestALongIntervalIsNoStuckLoop(t *testing.T) {
	inCluster(t, "", func(c *cluster) {
		s := c.serve(2 * time.Hour)
		c.pass(time.Hour)
		s.wantShown("/", healthy)
	})
}

func TestThePageShowsARepairWhileItIsUnderWay(t *testing.T) {
	inCluster(t, "", func(c *cluster) {
		c.drift("w1", component.Kubelet)
		c.hang(agentapi.BeginRestart.Name)
		s := c.serve(interval)
		c.pass(0)
		s.wantShown("/", `<li class="busy"><b>w1 kubelet</b>`)
		s.wantShown("/metrics", `slipway_component_drifted{cluster="fleet",component="kubelet",node="w1"} 1`)
	})
}

func TestASecretThatAHostRepeatsIsShownNowhere(t *testing.T) {
	inCluster(t, "", func(c *cluster) {
		c.kill("w1", component.Kubelet)
		c.editProcess("w1", component.Kubelet, func(p *state.Process) { p.Problem = "it exited over " + secret })
		c.fail(agentapi.Launch.Name, errors.New("it refuses "+secret))
		s := c.serve(interval)
		c.pass(interval)
		s.wantShown("/", "it exited over (secret)", "it refuses (secret)")
		s.wantNotShown("/", secret)
		if s.said("", secret) > 0 || s.said("", "it refuses (secret)") == 0 {
			c.t.Error("its events do not have the failure with the secret hidden")
		}
	})
}
