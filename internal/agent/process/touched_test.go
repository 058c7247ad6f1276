package process

import (
	"slices"
	"testing"
	"time"

	"github.com/slipway-k8s/slipway/internal/agent/instance"
	"github.com/slipway-k8s/slipway/internal/agent/inventory"
	"github.com/slipway-k8s/slipway/internal/model/release"
	"github.com/slipway-k8s/slipway/internal/model/state"
	"github.com/slipway-k8s/slipway/test/fakes/hosttest"
)

func TestAFileIsTouchedOnlyUnderAnOlderRunThatSlipwayDidNotStart(t *testing.T) {
	r := hosttest.NewDir(t)
	r.ByHand("config", "as it was")
	inv := inventory.New()
	inv.Entries[r.Path("config")], inv.Entries[r.Path("missing")] = inventory.Entry{Kind: inventory.KindFile}, inventory.Entry{Kind: inventory.KindFile}
	h := &Supervisor{store: &inventory.Store{Root: t.TempDir()}}
	h.noteProven(release.Etcd, "Slipway's")
	for _, c := range []struct {
		run  string
		age  time.Duration
		want []string
	}{
		{"by hand", time.Hour, []string{r.Path("config")}},
		{"by hand", 0, nil},
		{"Slipway's", time.Hour, nil},
	} {
		run := instance.Run{Process: state.Process{Running: true, Age: c.age}, ID: c.run}
		got := h.touchedSinceStart(t.Context(), inv, inventory.ProcessEntry{Runner: state.Runner{Name: release.Etcd, Pod: true}}, run)
		if !slices.Equal(got, c.want) {
			t.Errorf("a run that is %s and %s old: got %q", c.run, c.age, got)
		}
	}
}
