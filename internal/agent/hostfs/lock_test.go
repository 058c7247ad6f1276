package hostfs

import (
	"testing"

	"github.com/slipway-k8s/slipway/internal/model/state"
	"github.com/slipway-k8s/slipway/test/fakes/hosttest"
)

func TestTheLockNamesItsHolder(t *testing.T) {
	r := hosttest.NewDir(t)
	first, second := &RunLock{Path: r.Path("lock")}, &RunLock{Path: r.Path("lock")}
	ann, bo := state.Holder{Who: "ann@a-long-name", Command: "slipway apply", Since: hosttest.IssuedAt}, state.Holder{Who: "bo"}
	for range 2 {
		if other := hosttest.Must(first.Take(t.Context(), ann)); other != nil || !first.Held() {
			t.Fatalf("a free lock is held by %v", other)
		}
	}
	if other := hosttest.Must(second.Take(t.Context(), bo)); other == nil || *other != ann || second.Held() {
		t.Fatalf("got %v, want %v", other, ann)
	}
	r.OK(first.Release())
	if other := hosttest.Must(second.Take(t.Context(), bo)); other != nil || first.Held() {
		t.Fatalf("a released lock is held by %v", other)
	}
	if other := hosttest.Must(first.Take(t.Context(), ann)); other == nil || *other != bo {
		t.Errorf("got %v, want %v", other, bo)
	}
	r.OK(second.Release())
}
