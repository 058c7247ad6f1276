package agent

import (
	"context"
	"testing"

	"github.com/slipway-k8s/slipway/internal/agent/hostfs"
	"github.com/slipway-k8s/slipway/internal/agent/inventory"
	"github.com/slipway-k8s/slipway/internal/agent/systemd"
	"github.com/slipway-k8s/slipway/internal/model/agentapi"
	"github.com/slipway-k8s/slipway/internal/model/layout"
	"github.com/slipway-k8s/slipway/internal/model/state"
	"github.com/slipway-k8s/slipway/test/fakes/hosttest"
)

type idleUnits struct{ systemd.Manager }

func (idleUnits) Stop(context.Context, string) error { return nil }
func (idleUnits) Reload(context.Context) error       { return nil }

func TestAReleaseKilledAnywhereIsFinishedAndLeavesTheClustersFiles(t *testing.T) {
	const unit, replaced = layout.Units + "/" + layout.BalancerUnit + ".service", layout.Config + "/replaced"
	hosttest.Isolate(t, func() {
		hosttest.KillAnywhere(t, &hostfs.Fsync, func(t *testing.T, try func(func() error)) {
			r, a := hosttest.NewRoot(t), &agent{store: inventory.LocalStore(), units: idleUnits{}}
			r.ByHand("/proc/self/mountinfo", "")
			r.ByHand("/proc/thread-self/mountinfo", "")
			r.ByHand(replaced, "the user's")
			for _, path := range []string{unit, replaced, layout.CACert, layout.KubeletKubeconfig} {
				file := agentapi.File{Path: path, Mode: 0o600, Content: []byte("Slipway's")}
				r.OK(a.store.PutFiles(t.Context(), agentapi.FilesRequest{Files: []agentapi.File{file}}))
			}
			release := func() error {
				return a.release(t.Context(), agentapi.ReleaseRequest{Unit: layout.BalancerUnit, Paths: []string{unit, replaced}})
			}
			r.OK(a.store.SetIdentity(t.Context(), state.Identity{}))
			hosttest.WantError(t, release(), "has not been prepared")
			r.OK(a.store.SetIdentity(t.Context(), state.Identity{Releasing: true}))

			if try(release); hosttest.Must(a.store.Inventory()).Identity != nil {
				r.OK(release())
			}
			r.WantValues("the files that stay", []any{hostfs.ReadLine(replaced), hostfs.ReadLine(layout.CACert)}, "the user's", "Slipway's")
			r.WantValues("the unit and records", []any{hostfs.Exists(unit), hostfs.Exists(layout.Records)}, false, false)
			r.WantValues("the host is kubeadm's", []any{hosttest.Must(a.store.Inventory()).UnderKubeadm()}, true)
		})
	})
}
