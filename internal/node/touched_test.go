//go:build linux

package node

import (
	"slices"
	"testing"
	"time"

	"github.com/slipway-k8s/slipway/internal/release"
	"github.com/slipway-k8s/slipway/internal/state"
)

func TestAFileIsTouchedOnlyUnderAnOlderRunThatSlipwayDidNotStart(t *testing.T) {
	r := newTestDir(t)
	r.byHand("config", "as it was")
	l := newInventory()
	l.Entries[r.path("config")], l.Entries[r.path("missing")] = Entry{Kind: kindFile}, Entry{Kind: kindFile}
	h := &supervisor{store: &Store{root: t.TempDir()}}
	h.noteProven(release.Etcd, "Slipway's")
	for _, c := range []struct {
		run  string
		age  time.Duration
		want []string
	}{
		{"by hand", time.Hour, []string{r.path("config")}},
		{"by hand", 0, nil},
		{"Slipway's", time.Hour, nil},
	} {
		run := instance{Process: state.Process{Running: true, Age: c.age}, id: c.run}
		got := h.touchedSinceStart(t.Context(), l, ProcessEntry{Runner: state.Runner{Name: release.Etcd, Pod: true}}, run)
		if !slices.Equal(got, c.want) {
			t.Errorf("a run that is %s and %s old: got %q", c.run, c.age, got)
		}
	}
}
