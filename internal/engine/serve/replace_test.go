package serve_test

import (
	"context"
	"errors"
	"regexp"
	"sync/atomic"
	"testing"
	"time"

	"github.com/slipway-k8s/slipway/internal/engine/serve"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile"
	"github.com/slipway-k8s/slipway/internal/model/state"
	"github.com/slipway-k8s/slipway/test/sim/fleet"
)

const repairs = "repair: {after: 1m}"

// withPool gives serve a file whose workers are a pool, with the spares w2 and w3. The source fails while broken is set.
func (c *cluster) withPool(broken *atomic.Bool) {
	text := string(fleet.File(len(allNodes)+2, repairs+"\npools: [{name: work, role: worker, count: 1, replaceAfter: 5m}]"))
	text = regexp.MustCompile(`(name: w\d.*), role: worker`).ReplaceAllString(text, "$1")
	file := must(clusterfile.Parse([]byte(text)))
	c.pools = &serve.Pools{
		Dialer: c,
		Open:   func(*clusterfile.Cluster) (serve.Artifacts, error) { return fleet.Artifacts{}, nil },
		Read: func(context.Context) (*clusterfile.Cluster, error) {
			if broken.Load() {
				return nil, errors.New("the source is down: " + secret)
			}
			return file, nil
		},
	}
}

func (c *cluster) recorded(node string) (found state.MembershipNode) {
	for _, r := range c.Facts("cp1").Membership.Nodes {
		if r.Name == node {
			found = r
		}
	}
	return found
}

func TestNoNodeIsRemovedWithoutItsSourceAndAFitSpare(t *testing.T) {
	inCluster(t, repairs, func(c *cluster) {
		var broken atomic.Bool
		broken.Store(true)
		c.withPool(&broken)
		c.SetReachable("w1", false)
		c.SetNotReady("w1")
		for _, spare := range []string{"w2", "w3"} {
			c.refuseLogin(spare, errors.New("it is off"))
		}
		i := c.serve(interval)
		wantKept := func(why string) {
			c.t.Helper()
			if c.pass(30 * time.Minute); i.said("", why) == 0 || c.recorded("w1").Removed {
				c.t.Fatalf("with %q, w1 is %+v, and serve has said %v", why, c.recorded("w1"), i.events)
			}
		}
		wantKept("no node is replaced while the file cannot be read")
		i.wantShown("/", "the source is down")
		i.wantNotShown("/", secret)

		broken.Store(false)
		wantKept("pool work has no blank host that answers")
		i.wantShown("/metrics", dutyFailing("replace", "1"))

		c.unfit("w2")
		wantKept("w2 does not run systemd")

		c.refuseLogin("w3", nil)
		c.pass(30 * time.Minute)
		joined := c.Facts("w3").Identity != nil && c.recorded("w3").Replaces == ""
		if !c.recorded("w1").Removed || !joined || c.recorded("w2").Name != "" {
			c.t.Errorf("the members are %+v, and serve has said %v", c.Facts("cp1").Membership.Nodes, i.events)
		}
		if i.said("", "kubelet-registration.env") > 0 {
			c.t.Error("the control plane's taints were changed meanwhile")
		}
	})
}

// unfit lets a spare answer, and has it fail the checks of a new host.
func (c *cluster) unfit(spare string) {
	c.refuseLogin(spare, nil)
	for _, n := range must(c.pools.Read(c.t.Context())).Candidates() {
		if n.Name == spare {
			_ = must(c.Dial(c.t.Context(), n)).Close()
		}
	}
	c.Edit(spare, func(h *state.Host) { h.System.Systemd = false })
}
