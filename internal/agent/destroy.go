package agent

import (
	"context"
	"errors"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/slipway-k8s/slipway/internal/agent/containerd"
	"github.com/slipway-k8s/slipway/internal/agent/detour"
	"github.com/slipway-k8s/slipway/internal/agent/etcddata"
	"github.com/slipway-k8s/slipway/internal/agent/hostfs"
	"github.com/slipway-k8s/slipway/internal/agent/inventory"
	"github.com/slipway-k8s/slipway/internal/agent/podnet"
	"github.com/slipway-k8s/slipway/internal/agent/process"
	"github.com/slipway-k8s/slipway/internal/agent/systemd"
	"github.com/slipway-k8s/slipway/internal/model/agentapi"
	"github.com/slipway-k8s/slipway/internal/model/layout"
	"github.com/slipway-k8s/slipway/internal/model/release"
	"github.com/slipway-k8s/slipway/internal/model/state"
)

// destroy removes all that the inventory lists, and returns the mounts that it left in place. The inventory goes
// last, so that a destroy that was interrupted can be run again.
func (a *agent) destroy(ctx context.Context, _ agentapi.None) ([]string, error) {
	inv, err := a.store.Inventory()
	if err != nil {
		return nil, err
	}
	if err := a.stopEverything(ctx, inv); err != nil {
		return nil, err
	}
	if _, ran := inv.Processes[release.Kubelet]; ran {
		if err := errors.Join(podnet.Remove(), detour.Remove(), hostfs.RemoveDurably(layout.CNIConfig)); err != nil {
			return nil, err
		}
	}
	if err := hostfs.RemoveDurably(layout.ForwardingSysctl); err != nil {
		return nil, err
	}
	// What the kubelet and containerd mounted is detached, never emptied: it
	// may be a volume's data.
	for _, dir := range []string{layout.KubeletData, layout.ContainerdState, layout.ContainerdData} {
		if e := inv.Entries[inv.DataDir(dir)]; e.Kind == inventory.KindData {
			if err := hostfs.UnmountBelow(dir, e.Kept); err != nil {
				return nil, err
			}
		}
	}
	trees, err := hostfs.NewTreeRemover()
	if err != nil {
		return nil, err
	}
	if err := inv.Undo(trees); err != nil {
		return nil, err
	}
	if len(inv.Processes) > 0 {
		if err := a.units.Reload(ctx); err != nil {
			return nil, err
		}
	}
	// The originals are back, and their copies are about to go. Another run must
	// not take them for Slipway's.
	err = a.store.Update(func(inv *inventory.Inventory) error {
		clear(inv.Entries)
		clear(inv.Processes)
		return nil
	}, func() error {
		return a.store.RemoveAllButInventory(trees)
	})
	for _, dir := range []string{layout.Bin, layout.Store, layout.Agents, systemd.MarkFolder, a.store.Records} {
		if err == nil {
			err = trees.Remove(dir)
		}
	}
	_ = syscall.Rmdir(layout.Opt) // it stays if someone else has put something in it
	return trees.Spared, err
}

func (a *agent) stopEverything(ctx context.Context, inv *inventory.Inventory) error {
	if hostfs.Exists(filepath.Join(a.store.Records, inventory.JournalRecord)) {
		if err := a.units.Stop(ctx, process.RestartUnit); err != nil {
			return err
		}
	}
	for name, p := range inv.Processes {
		if !p.Pod && name != release.Containerd {
			if err := a.units.Stop(ctx, name+".service"); err != nil {
				return err
			}
			containerd.KillCgroup(layout.ImageNamespace + "/" + name)
		}
	}
	if _, ours := inv.Processes[release.Containerd]; !ours {
		return nil
	}
	// Removing pods through containerd is the tidy way. If it is too broken for
	// that, what follows ends them all the same.
	tidy, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	unit := release.Containerd + ".service"
	units := []string{unit, "kubepods.slice"}
	if inv.Runtime.Foreign() {
		units = units[1:]
	}
	ownRuntimeStarts := func() bool {
		return hostfs.Exists(filepath.Join(layout.Units, unit)) && a.units.Start(tidy, unit) == nil
	}
	if inv.Runtime.Foreign() || ownRuntimeStarts() {
		_ = a.runtime.RemoveAll(tidy)
	}
	if inv.Runtime.Cgroupfs {
		containerd.KillCgroup("kubepods")
	}
	for _, unit := range units {
		// Shims outlive containerd by design, so a plain stop of its unit would spare them.
		if err := a.units.Kill(ctx, unit); err != nil {
			return err
		}
	}
	return nil
}

// release makes Slipway forget the host. It stops one unit, and leaves everything else running. The inventory goes
// last, so that a release that was interrupted can be run again.
func (a *agent) release(ctx context.Context, req agentapi.ReleaseRequest) error {
	inv, err := a.store.Inventory()
	if err != nil {
		return err
	}
	if inv.Identity == nil || !inv.Identity.Releasing {
		return errors.New("this host has not been prepared for its release")
	}
	if err := a.units.Stop(ctx, req.Unit+".service"); err != nil {
		return err
	}
	if err := errors.Join(a.store.RemoveFiles(ctx, req.Paths), a.units.Reload(ctx)); err != nil {
		return err
	}
	trees, err := hostfs.NewTreeRemover()
	if err != nil {
		return err
	}
	if err := a.store.RemoveAllButInventory(trees); err != nil {
		return err
	}
	return trees.Remove(a.store.Records)
}

// demote removes a control-plane host's keys and records. It changes the identity last, so that a demotion that is
// cut short is done again.
func (a *agent) demote(ctx context.Context, identity state.Identity) error {
	inv, err := a.store.Inventory()
	if err != nil {
		return err
	}
	var secrets []string
	for path, e := range inv.Entries {
		credential := e.Kind == inventory.KindKey || e.Kind == inventory.KindCert || e.Kind == inventory.KindPart
		if credential && strings.HasPrefix(path, layout.Kubernetes+"/") && path != layout.CACert {
			secrets = append(secrets, path)
		}
	}
	if err := a.store.RemoveFiles(ctx, secrets); err != nil {
		return err
	}
	if err := etcddata.RemoveKeyCopies(); err != nil {
		return err
	}
	if err := a.store.DropSavedKeys(); err != nil {
		return err
	}
	for _, name := range []string{
		inventory.AppliedRecord, inventory.MembershipRecord, inventory.UpgradeRecord,
		inventory.QueueRecord, inventory.HistoryRecord, inventory.IssuedRecord,
	} {
		if err := a.store.RemoveRecord(name); err != nil {
			return err
		}
	}
	return a.store.SetIdentity(ctx, identity)
}
