package engine_test

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/slipway-k8s/slipway/internal/engine"
	"github.com/slipway-k8s/slipway/internal/model/agentapi"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile"
	"github.com/slipway-k8s/slipway/internal/model/event"
	"github.com/slipway-k8s/slipway/internal/model/state"
	"github.com/slipway-k8s/slipway/internal/plan"
	"github.com/slipway-k8s/slipway/internal/plan/op/reboot"
	"github.com/slipway-k8s/slipway/test/sim/fleet"
)

// lastWorker is the last by name at each size, so no early batch or turn looks at it.
const lastWorker = "w9"

// atEachSize gives test an installed fleet, on a clock that moves only while everything waits.
func atEachSize(t *testing.T, test func(t *testing.T, f *fleet.Fleet, hosts int)) {
	// yamux pools its timers, and one cannot be used on another clock. Two collections empty a pool.
	emptyPools := func() { runtime.GC(); runtime.GC() }
	for _, hosts := range []int{12, 51} {
		t.Run(fmt.Sprint(hosts, " hosts"), func(t *testing.T) {
			emptyPools()
			defer emptyPools()
			synctest.Test(t, func(t *testing.T) {
				f, err := fleet.New()
				if err != nil {
					t.Fatal(err)
				}
				defer f.Close()
				if _, err := fleet.Apply(t.Context(), f, fleet.File(hosts, ""), func(event.Event) {}); err != nil {
					t.Fatal(err)
				}
				test(t, f, hosts)
			})
		})
	}
}

func TestAWorkerThatLosesPowerStopsTheNextBatch(t *testing.T) {
	atEachSize(t, func(t *testing.T, f *fleet.Fleet, hosts int) {
		var restarts atomic.Int64
		f.Before = func(_ context.Context, node, method string) {
			if method == agentapi.BeginRestart.Name && strings.HasPrefix(node, "w") && restarts.Add(1) == 2 {
				f.CutPower(lastWorker)
			}
		}
		_, err := fleet.Apply(t.Context(), f, fleet.File(hosts, newKubelets), func(event.Event) {})
		if !errors.Is(err, plan.ErrRefused) || !strings.Contains(err.Error(), "what is down: "+lastWorker) || restarts.Load() != 2 {
			t.Errorf("the rollout ends with %v after %d restarts of workers, want a refusal after 2", err, restarts.Load())
		}
	})
}

func TestAWorkerThatLosesPowerHoldsUpTheQueue(t *testing.T) {
	atEachSize(t, testQueueBesideSilentWorker)
}

func testQueueBesideSilentWorker(t *testing.T, f *fleet.Fleet, hosts int) {
	c, err := clusterfile.Parse(fleet.File(hosts, ""))
	if err != nil {
		t.Fatal(err)
	}
	s := engine.Connect(t.Context(), f, c, c.Nodes)
	defer s.Close()
	f.Edit("cp1", func(h *state.Host) {
		h.Queue = &state.Queue{Serial: 1, Entries: []state.QueueEntry{{Node: "w1", Kind: state.Reboot, Stage: state.Queued}}}
	})
	observed := s.Observe(t.Context())
	applied, _ := observed.Records(c.Name)
	job := engine.QueueJob{Serial: applied.Serial, Holder: state.Holder{Who: "fleet"}, Events: func(event.Event) {}}

	f.CutPower(lastWorker)
	// A command's turn meets a silent connection, and serve's then finds none.
	goal := plan.Goal{Cluster: c, Applied: *applied}
	for i, worker := range []*reboot.Worker{reboot.NewWorker(goal, plan.Policy{}, ""), reboot.NewUnattendedWorker(goal, plan.Allow{})} {
		turn, _, err := s.Reconcile(t.Context(), worker, observed, job)
		e := turn.Next.Find("w1")
		if err != nil || len(turn.Steps) > 0 || e.Attempts != i+1 || !strings.Contains(e.Problem, "what is down: "+lastWorker) {
			t.Fatalf("turn %d ends with %v, after the steps %v, and leaves %+v", i+1, err, turn.Steps, e)
		}
		time.Sleep(reboot.BackOff(e.Attempts))
	}
}
