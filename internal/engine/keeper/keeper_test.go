package keeper_test

import (
	"context"
	"errors"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/slipway-k8s/slipway/test/sim/fleet"

	"github.com/slipway-k8s/slipway/internal/engine"
	"github.com/slipway-k8s/slipway/internal/engine/keeper"
	"github.com/slipway-k8s/slipway/internal/model/agentapi"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile"
	"github.com/slipway-k8s/slipway/internal/model/event"
	"github.com/slipway-k8s/slipway/internal/model/layout"
	"github.com/slipway-k8s/slipway/internal/model/state"
	"github.com/slipway-k8s/slipway/internal/plan/op/upkeep"
)

const (
	// round is the longest time between two rounds of one keeper.
	round  = 3 * time.Minute
	secret = "hunter2"
	// A bubble's clock starts at midnight, so this window opens after windowOpens.
	window      = `maintenanceWindows: [{name: night, start: "00:10", duration: 30m}]`
	windowOpens = 10 * time.Minute
)

var (
	controlPlane = []string{"cp1", "cp2", "cp3"}
	allNodes     = []string{"cp1", "cp2", "cp3", "w1"}
	keys         = sync.OnceValues(fleet.NewKeys)
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// cluster is an installed fleet in a synctest bubble.
type cluster struct {
	*fleet.Fleet
	t    *testing.T
	file *clusterfile.Cluster

	mu sync.Mutex // covers the rest
	// calls counts those of each "NODE METHOD". failing has the error of some, and slow how long some take.
	calls   map[string]int
	failing map[string]error
	slow    map[string]time.Duration
	// restarting counts the hosts in a restart, and overlapped says that there were two.
	restarting int
	overlapped bool
}

func inCluster(t *testing.T, more string, test func(*cluster)) {
	// yamux pools its timers, and one from another bubble cannot be used. Two collections empty a pool.
	runtime.GC()
	runtime.GC()
	synctest.Test(t, func(t *testing.T) {
		text := fleet.File(len(allNodes), more)
		c := &cluster{
			Fleet: must(fleet.WithKeys(must(keys()))), t: t, file: must(clusterfile.Parse(text)),
			calls: map[string]int{}, failing: map[string]error{}, slow: map[string]time.Duration{},
		}
		c.Before, c.Fails = c.note, func(node, method string) (err error) {
			c.locked(func() { err = c.failing[node+" "+method] })
			return err
		}
		t.Cleanup(c.Close)
		must(fleet.Apply(t.Context(), c, text, func(event.Event) {}))
		test(c)
	})
}

func (c *cluster) locked(fn func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	fn()
}

func (c *cluster) note(_ context.Context, node, method string) {
	var takes time.Duration
	c.locked(func() {
		c.calls[node+" "+method]++
		if takes = c.slow[method]; method == agentapi.FinishRestart.Name {
			c.restarting++
			c.overlapped = c.overlapped || c.restarting > 1
		}
	})
	if time.Sleep(takes); method == agentapi.FinishRestart.Name {
		c.locked(func() { c.restarting-- })
	}
}

func (c *cluster) count(node, method string) (n int) {
	c.locked(func() { n = c.calls[node+" "+method] })
	return n
}

// resident is a keeper's way to the fleet.
type resident struct {
	*cluster
	upkeep.Home
	own *agentapi.Client
}

func (r resident) Credential(ctx context.Context, subject state.Subject) (engine.Credential, error) {
	return engine.NewCredential(subject, time.Hour, func(req agentapi.SignRequest) (agentapi.Signed, error) {
		return agentapi.Sign.Call(ctx, r.own, req)
	})
}

// keep starts the keepers of some hosts, until the test ends.
func (c *cluster) keep(nodes ...string) {
	var running sync.WaitGroup
	c.t.Cleanup(running.Wait)
	for _, node := range nodes {
		k := &keeper.Keeper{Events: func(event.Event) {}, Connect: func(ctx context.Context) (*keeper.Link, error) {
			own, err := c.Dial(ctx, c.file.Nodes[slices.Index(allNodes, node)])
			if err != nil {
				return nil, err
			}
			link, err := keeper.ReadHome(ctx, own)
			if err != nil {
				return nil, errors.Join(err, own.Close())
			}
			link.Hosts, link.Close = resident{c, link.Home, own}, func() { own.Close() }
			return link, nil
		}}
		running.Go(func() { k.Run(c.t.Context()) })
	}
}

func pass(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

// ages leaves out the certificate that a kubelet renews, and those that the fleet's servers would have to present.
func ages(found state.Credential) bool {
	return found.Form != state.Rotating && found.CA != state.EtcdCA && found.CommonName != "kube-apiserver"
}

// age makes a node's certificates so many days older.
func (c *cluster) age(node string, days time.Duration) {
	c.Edit(node, func(h *state.Host) {
		for path, found := range h.Credentials {
			if ages(found) {
				found.NotBefore, found.NotAfter = found.NotBefore.Add(-days*24*time.Hour), found.NotAfter.Add(-days*24*time.Hour)
				h.Credentials[path] = found
			}
		}
	})
}

func (c *cluster) wantRenewed(node string, want bool) {
	c.t.Helper()
	for path, found := range c.Facts(node).Credentials {
		if renewed := time.Since(found.NotBefore) < 24*time.Hour; renewed != want && ages(found) {
			c.t.Errorf("%s on %s is from %s", path, node, found.NotBefore)
		}
	}
}

func (c *cluster) wantAlert(node string, kind state.AlertKind, phrase string) {
	c.t.Helper()
	conditions := c.Conditions(node)
	i := slices.IndexFunc(conditions, func(found corev1.NodeCondition) bool { return string(found.Type) == string(kind) })
	if raised := i >= 0; raised != (phrase != "") || raised && !strings.Contains(conditions[i].Message, phrase) {
		c.t.Errorf("%s has the conditions %+v, want %s to say %q", node, conditions, kind, phrase)
	}
}

func (c *cluster) holdLocks() *engine.Session {
	s := engine.Connect(c.t.Context(), c, c.file, c.file.Nodes)
	c.t.Cleanup(s.Close)
	if err := s.Lock(c.t.Context(), state.Holder{Who: "a person", Command: "slipway apply", Since: time.Now()}, 0, func(string) {}); err != nil {
		c.t.Fatal(err)
	}
	return s
}

func TestThreeKeepersRestartEachHostOnceAndOneAtATime(t *testing.T) {
	inCluster(t, "", func(c *cluster) {
		c.locked(func() { c.slow[agentapi.FinishRestart.Name] = 20 * time.Second })
		for _, node := range allNodes {
			c.age(node, 230)
		}
		c.keep(controlPlane...)
		pass(round)
		for _, node := range allNodes {
			if c.wantRenewed(node, true); c.count(node, agentapi.BeginRestart.Name) != 1 {
				c.t.Errorf("%s was restarted %d times", node, c.count(node, agentapi.BeginRestart.Name))
			}
		}
		c.locked(func() {
			if c.overlapped {
				c.t.Error("two hosts restarted at once")
			}
		})
		if steps := must(fleet.Apply(c.t.Context(), c, fleet.File(len(allNodes), ""), func(event.Event) {})); steps > 0 {
			c.t.Errorf("an apply then has %d steps", steps)
		}
	})
}

func TestNothingHappensWhileACommandHasTheLock(t *testing.T) {
	inCluster(t, "", func(c *cluster) {
		c.age("w1", 230)
		command := c.holdLocks()
		c.keep("cp1")
		pass(round)
		c.wantRenewed("w1", false)
		command.Unlock(c.t.Context())
		pass(round)
		c.wantRenewed("w1", true)
	})
}

func TestACommandWaitsForOneChoreAndNotForAll(t *testing.T) {
	inCluster(t, "", func(c *cluster) {
		c.locked(func() { c.slow[agentapi.FinishRestart.Name] = time.Minute })
		for _, node := range allNodes {
			c.age(node, 230)
		}
		c.keep("cp1")
		pass(10 * time.Second)
		c.holdLocks()
		c.wantRenewed("cp1", true)
		c.wantRenewed("cp2", false)
	})
}

func TestAFailingHostHoldsUpNoOtherAndIsReportedWithoutItsWords(t *testing.T) {
	inCluster(t, "", func(c *cluster) {
		c.age("cp2", 230)
		c.age("w1", 230)
		c.locked(func() { c.failing["cp2 "+agentapi.NewKeys.Name] = errors.New(secret) })
		before := c.count("cp2", agentapi.NewKeys.Name)
		c.keep("cp1")
		pass(2 * round)
		c.wantRenewed("w1", true)
		c.wantAlert("cp2", state.RenewalFailed, "slipway logs cp1 upkeep")
		if events := c.Events(); len(events) != 1 || events[0].Type != corev1.EventTypeWarning || strings.Contains(events[0].Message, secret) {
			c.t.Errorf("the events are %+v", events)
		}
		if attempts := c.count("cp2", agentapi.NewKeys.Name) - before; attempts > 6 {
			c.t.Errorf("it was tried %d times", attempts)
		}
		c.locked(func() { clear(c.failing) })
		pass(5 * round)
		c.wantRenewed("cp2", true)
		c.wantAlert("cp2", state.RenewalFailed, "")
	})
}

func TestAWorkerThatStaysLockedHoldsUpNothingElse(t *testing.T) {
	inCluster(t, "", func(c *cluster) {
		c.age("w1", 230)
		stuck := must(c.Dial(c.t.Context(), c.file.Nodes[slices.Index(allNodes, "w1")]))
		defer stuck.Close()
		must(agentapi.Lock.Call(c.t.Context(), stuck, state.Holder{Who: "a person", Since: time.Now()}))
		c.keep("cp1")
		pass(2 * round)
		c.wantAlert("w1", state.RenewalFailed, "slipway logs cp1 upkeep")
		if len(c.Facts("cp2").Scheduled) != 1 {
			c.t.Error("no snapshot was taken")
		}
	})
}

func TestAnUpkeepWithoutAMajoritySaysSo(t *testing.T) {
	inCluster(t, "", func(c *cluster) {
		observe := func(err error) {
			c.locked(func() { c.failing["cp2 "+agentapi.Observe.Name], c.failing["cp3 "+agentapi.Observe.Name] = err, err })
		}
		observe(errors.New("filtered"))
		c.keep("cp1")
		pass(round)
		c.wantAlert("cp1", state.UpkeepStopped, "only 1 of the cluster's 3 control-plane hosts can be reached")
		observe(nil)
		pass(2 * round)
		c.wantAlert("cp1", state.UpkeepStopped, "")
	})
}

func TestItGoesOnAfterANewerSlipwayWasCutShort(t *testing.T) {
	inCluster(t, "", func(c *cluster) {
		c.age("w1", 230)
		for _, node := range controlPlane {
			c.Edit(node, func(h *state.Host) {
				newer := *h.Applied
				newer.Revision, h.Applied = newer.Revision+1, &newer
			})
		}
		c.keep("cp1")
		pass(round)
		c.wantRenewed("w1", true)
	})
}

func TestAWorkerGetsNothingByWhatItSays(t *testing.T) {
	for name, forge := range map[string]func(*state.Host){
		"another node's name": func(h *state.Host) { h.Identity.Node = "cp2" },
		"a later generation":  func(h *state.Host) { h.Identity.Generation = 9 },
		"an administrator's certificate": func(h *state.Host) {
			found := h.Credentials[layout.KubeletCert]
			found.Groups, found.Client = []string{"system:masters"}, true
			h.Credentials[layout.KubeletCert] = found
		},
		"records and a role": func(h *state.Host) {
			h.Identity.ControlPlane, h.Identity.Destroying, h.Superseded = true, true, 9
			h.Applied, h.Membership = &state.Applied{Serial: 99}, &state.Membership{Serial: 99, Voters: []state.Member{{Name: "w1"}}}
			h.Credentials = map[string]state.Credential{layout.PKI + "/apiserver.crt": h.Credentials[layout.KubeletCert]}
		},
	} {
		t.Run(name, func(t *testing.T) {
			inCluster(t, "", func(c *cluster) {
				c.age("w1", 230)
				c.age("cp3", 230)
				c.Edit("w1", forge)
				before := c.count("w1", agentapi.NewKeys.Name)
				c.keep("cp1")
				pass(round)
				if c.count("w1", agentapi.NewKeys.Name) > before || c.count("w1", agentapi.PutHistory.Name) > 0 {
					c.t.Error("it was given a certificate, or the history")
				}
				c.wantRenewed("cp3", true)
			})
		})
	}
}

func TestAHostWithAnOlderRecordStandsDown(t *testing.T) {
	for name, edit := range map[string]func(*state.Host){
		"it has missed an apply": func(h *state.Host) {
			newer := *h.Applied
			newer.Serial, newer.Digest, h.Applied = newer.Serial+1, "newer", &newer
		},
		"it was removed": func(h *state.Host) {
			newer := *h.Membership
			newer.Serial, newer.Nodes, h.Membership = newer.Serial+1, slices.Clone(newer.Nodes), &newer
			newer.Nodes[0].Removed = true
		},
	} {
		t.Run(name, func(t *testing.T) {
			inCluster(t, "", func(c *cluster) {
				c.age("cp1", 400)
				c.Edit("cp2", edit)
				c.keep("cp1")
				pass(round)
				c.wantRenewed("cp1", false)
			})
		})
	}
}

func TestOnlyTheKeepersOwnHostSigns(t *testing.T) {
	inCluster(t, "", func(c *cluster) {
		c.age("cp1", 230)
		c.age("w1", 230)
		before := c.count("cp1", agentapi.Sign.Name)
		c.keep("cp3")
		pass(round)
		c.wantRenewed("cp1", true)
		if c.wantRenewed("w1", true); c.count("cp1", agentapi.Sign.Name) > before {
			c.t.Error("another host was asked to sign")
		}
	})
}

func TestSnapshotsFollowTheSchedule(t *testing.T) {
	inCluster(t, "upkeep: {snapshots: {every: 10m, keep: 2}}", func(c *cluster) {
		c.keep("cp2")
		pass(35 * time.Minute)
		for _, node := range controlPlane {
			kept := c.Facts(node).Scheduled
			if taken := c.count(node, agentapi.TakeSnapshot.Name); taken < 3 || taken > 4 || len(kept) != 2 || time.Since(kept[1].Taken) > 13*time.Minute {
				c.t.Errorf("%s has taken %d, and keeps %v", node, taken, kept)
			}
		}
	})
}

func TestEtcdIsDefragmentedOnlyInTheWindow(t *testing.T) {
	inCluster(t, window, func(c *cluster) {
		c.Fragment("cp2")
		c.keep("cp1")
		if pass(windowOpens - time.Second); !c.Fragmented("cp2") {
			c.t.Error("it was defragmented before the window")
		}
		if pass(round + time.Minute); c.Fragmented("cp2") {
			c.t.Error("it was not defragmented in the window")
		}
	})
}

func TestEtcdIsNotDefragmentedWithoutAMemberToSpare(t *testing.T) {
	inCluster(t, "", func(c *cluster) {
		c.Fragment("cp2")
		c.SetReachable("cp3", false)
		c.keep("cp1")
		if pass(2 * round); !c.Fragmented("cp2") {
			c.t.Error("it was defragmented")
		}
		c.wantAlert("cp2", state.DefragFailed, "it would leave 1 of 3 members serving")
	})
}

func TestABriefFaultRaisesNoAlert(t *testing.T) {
	inCluster(t, "", func(c *cluster) {
		c.SetReachable("w1", false)
		c.keep("cp1")
		pass(30 * time.Second)
		c.wantAlert("w1", state.ListenerUnreachable, "")
		pass(time.Minute)
		c.wantAlert("w1", state.ListenerUnreachable, "7450")
		// The API drops an Event after an hour.
		if pass(time.Hour); len(c.Events()) != 2 {
			c.t.Errorf("the events are %+v", c.Events())
		}
	})
}
