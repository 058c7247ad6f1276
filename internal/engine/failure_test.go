package engine_test

import (
	"context"
	"errors"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/slipway-k8s/slipway/internal/model/agentapi"
	"github.com/slipway-k8s/slipway/internal/model/event"
	"github.com/slipway-k8s/slipway/internal/plan"
	"github.com/slipway-k8s/slipway/test/sim/fleet"
)

func TestAFailingStepKeepsNoEditBack(t *testing.T) {
	f, err := fleet.New()
	if err != nil {
		t.Fatal(err)
	}
	defer f.Close()
	// The API takes the DNS Service only once all three of its servers have been restarted twice.
	var restarts atomic.Int64
	f.Before = func(_ context.Context, _, method string) {
		if method == agentapi.BeginRestart.Name {
			restarts.Add(1)
		}
	}
	f.Refuses = func(path string) bool { return strings.HasSuffix(path, "/services/kube-dns") && restarts.Load() < 6 }
	for _, c := range []struct {
		name, edit string
		restarts   int64
		fails      bool
	}{
		{"an install", "", 0, true},
		{"an edit that is no fix", "components: {apiServer: {args: {v: '1'}}}", 3, true},
		{"the fix", "components: {apiServer: {args: {v: '2'}}}", 6, false},
	} {
		_, err := fleet.Apply(t.Context(), f, fleet.File(4, c.edit), func(event.Event) {})
		if failed := err != nil; failed != c.fails || failed && strings.Count(err.Error(), "Service/kube-dns") != 1 || restarts.Load() != c.restarts {
			t.Fatalf("%s ends with %v after %d restarts", c.name, err, restarts.Load())
		}
	}
}

func TestAnEditGoesNoFurtherThanTheHostThatWasLostOverIt(t *testing.T) {
	f, err := fleet.New()
	if err != nil {
		t.Fatal(err)
	}
	defer f.Close()
	apply := func(maxPods string) error {
		file := fleet.File(6, "rollout: {maxUnavailable: 2}\ncomponents: {kubelet: {config: {maxPods: "+maxPods+"}}}")
		_, err := fleet.Apply(t.Context(), f, file, func(event.Event) {})
		return err
	}
	var workerRestarts atomic.Int64
	f.Fails = func(node, method string) error {
		if method == agentapi.BeginRestart.Name && strings.HasPrefix(node, "w") && workerRestarts.Add(1) == 1 {
			return errors.New("the host fails")
		}
		return nil
	}
	if err := apply("100"); err != nil {
		t.Fatal(err)
	}
	if err := apply("50"); err == nil || !strings.Contains(err.Error(), "w1: kubelet") {
		t.Fatalf("the rollout ends with %v", err)
	}
	f.SetReachable("w1", false)
	if err := apply("50"); !errors.Is(err, plan.ErrRefused) || !strings.Contains(err.Error(), "stopped at w1") || workerRestarts.Load() != 1 {
		t.Fatalf("the same file ends with %v after %d restarts of workers", err, workerRestarts.Load())
	}
	if err := apply("60"); errors.Is(err, plan.ErrRefused) || workerRestarts.Load() != 3 {
		t.Fatalf("another edit ends with %v after %d restarts of workers", err, workerRestarts.Load())
	}
}
