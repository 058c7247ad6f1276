package engine_test

import (
	"context"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/slipway-k8s/slipway/internal/event"
	"github.com/slipway-k8s/slipway/internal/sim/fleet"
	"github.com/slipway-k8s/slipway/internal/wire"
)

func TestAFailingStepKeepsNoEditBack(t *testing.T) {
	f, err := fleet.New()
	if err != nil {
		t.Fatal(err)
	}
	defer f.Close()
	// The API takes the DNS Service only once all three of its servers have been restarted twice.
	var swaps atomic.Int64
	f.Before = func(_ context.Context, _, method string) {
		if method == wire.BeginSwap.Name {
			swaps.Add(1)
		}
	}
	f.Refuses = func(path string) bool { return strings.HasSuffix(path, "/services/kube-dns") && swaps.Load() < 6 }
	for _, c := range []struct {
		name, edit string
		swaps      int64
		fails      bool
	}{
		{"an install", "", 0, true},
		{"an edit that is no fix", "components: {apiServer: {args: {v: '1'}}}", 3, true},
		{"the fix", "components: {apiServer: {args: {v: '2'}}}", 6, false},
	} {
		_, err := fleet.Apply(t.Context(), f, fleet.File(4, c.edit), func(event.Event) {})
		if failed := err != nil; failed != c.fails || failed && strings.Count(err.Error(), "Service/kube-dns") != 1 || swaps.Load() != c.swaps {
			t.Fatalf("%s ends with %v after %d restarts", c.name, err, swaps.Load())
		}
	}
}
