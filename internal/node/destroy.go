//go:build linux

package node

import (
	"context"
	"errors"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/slipway-k8s/slipway/internal/layout"
	"github.com/slipway-k8s/slipway/internal/node/containerd"
	"github.com/slipway-k8s/slipway/internal/node/detour"
	"github.com/slipway-k8s/slipway/internal/node/etcddata"
	"github.com/slipway-k8s/slipway/internal/node/hostfs"
	"github.com/slipway-k8s/slipway/internal/node/inventory"
	"github.com/slipway-k8s/slipway/internal/node/podnet"
	"github.com/slipway-k8s/slipway/internal/node/process"
	"github.com/slipway-k8s/slipway/internal/node/systemd"
	"github.com/slipway-k8s/slipway/internal/release"
	"github.com/slipway-k8s/slipway/internal/state"
	"github.com/slipway-k8s/slipway/internal/wire"
)

// destroy undoes the ledger. The ledger goes last, so that running it again
// finishes one that was interrupted.
func (h *agent) destroy(ctx context.Context, _ wire.None) ([]string, error) {
	l, err := h.store.Inventory()
	if err != nil {
		return nil, err
	}
	if err := h.stopEverything(ctx, l); err != nil {
		return nil, err
	}
	if _, ran := l.Processes[release.Kubelet]; ran {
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
		if e := l.Entries[l.DataDir(dir)]; e.Kind == inventory.KindData {
			if err := hostfs.UnmountBelow(dir, e.Kept); err != nil {
				return nil, err
			}
		}
	}
	trees, err := hostfs.NewTreeRemover()
	if err != nil {
		return nil, err
	}
	if err := l.Undo(trees); err != nil {
		return nil, err
	}
	if len(l.Processes) > 0 {
		if err := h.units.Reload(ctx); err != nil {
			return nil, err
		}
	}
	// The originals are back, and their copies are about to go. Another run must
	// not take them for Slipway's.
	err = h.store.Update(func(l *inventory.Inventory) error {
		clear(l.Entries)
		clear(l.Processes)
		return nil
	}, func() error {
		return h.store.RemoveAllButInventory(trees)
	})
	for _, dir := range []string{layout.Bin, layout.Store, layout.Helpers, systemd.MarkFolder, h.store.Records} {
		if err == nil {
			err = trees.Remove(dir)
		}
	}
	_ = syscall.Rmdir(layout.Opt) // it stays if someone else has put something in it
	return trees.Spared, err
}

func (h *agent) stopEverything(ctx context.Context, l *inventory.Inventory) error {
	if hostfs.Exists(filepath.Join(h.store.Records, inventory.JournalRecord)) {
		if err := h.units.Stop(ctx, process.RestartUnit); err != nil {
			return err
		}
	}
	for name, p := range l.Processes {
		if !p.Pod && name != release.Containerd {
			if err := h.units.Stop(ctx, name+".service"); err != nil {
				return err
			}
			containerd.KillCgroup(layout.ImageNamespace + "/" + name)
		}
	}
	if _, ours := l.Processes[release.Containerd]; !ours {
		return nil
	}
	// Removing pods through containerd is the tidy way. If it is too broken for
	// that, what follows ends them all the same.
	tidy, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	unit := release.Containerd + ".service"
	units := []string{unit, "kubepods.slice"}
	if l.Runtime.Foreign() {
		units = units[1:]
	}
	if l.Runtime.Foreign() || hostfs.Exists(filepath.Join(layout.Units, unit)) && h.units.Start(tidy, unit) == nil {
		_ = h.runtime.RemoveAll(tidy)
	}
	if l.Runtime.Cgroupfs {
		containerd.KillCgroup("kubepods")
	}
	for _, unit := range units {
		// Shims outlive containerd by design, so a plain stop of its unit would spare them.
		if err := h.units.Kill(ctx, unit); err != nil {
			return err
		}
	}
	return nil
}

// release leaves all that runs, but for one unit. The ledger goes last, so that running
// it again finishes one that was interrupted.
func (h *agent) release(ctx context.Context, req wire.ReleaseRequest) error {
	l, err := h.store.Inventory()
	if err != nil {
		return err
	}
	if l.Identity == nil || !l.Identity.Releasing {
		return errors.New("this host has not been prepared for its release")
	}
	if err := h.units.Stop(ctx, req.Unit+".service"); err != nil {
		return err
	}
	if err := errors.Join(h.store.RemoveFiles(ctx, req.Paths), h.units.Reload(ctx)); err != nil {
		return err
	}
	trees, err := hostfs.NewTreeRemover()
	if err != nil {
		return err
	}
	if err := h.store.RemoveAllButInventory(trees); err != nil {
		return err
	}
	return trees.Remove(h.store.Records)
}

// demote changes the identity last, so that one that is cut short is done again.
func (h *agent) demote(ctx context.Context, identity state.Identity) error {
	l, err := h.store.Inventory()
	if err != nil {
		return err
	}
	var secrets []string
	for path, e := range l.Entries {
		credential := e.Kind == inventory.KindKey || e.Kind == inventory.KindCert || e.Kind == inventory.KindPart
		if credential && strings.HasPrefix(path, layout.Kubernetes+"/") && path != layout.CACert {
			secrets = append(secrets, path)
		}
	}
	if err := h.store.RemoveFiles(ctx, secrets); err != nil {
		return err
	}
	if err := etcddata.RemoveKeyCopies(); err != nil {
		return err
	}
	if err := h.store.DropSavedKeys(); err != nil {
		return err
	}
	for _, name := range []string{inventory.AppliedRecord, inventory.MembershipRecord, inventory.UpgradeRecord, inventory.QueueRecord, inventory.HistoryRecord, inventory.IssuedRecord} {
		if err := h.store.RemoveRecord(name); err != nil {
			return err
		}
	}
	return h.store.SetIdentity(ctx, identity)
}
