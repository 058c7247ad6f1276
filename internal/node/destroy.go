//go:build linux

package node

import (
	"context"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/slipway-k8s/slipway/internal/layout"
	"github.com/slipway-k8s/slipway/internal/node/detour"
	"github.com/slipway-k8s/slipway/internal/node/podnet"
	"github.com/slipway-k8s/slipway/internal/release"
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
		if err := errors.Join(podnet.Remove(), detour.Remove(), removeDurably(layout.CNIConfig)); err != nil {
			return nil, err
		}
	}
	if err := removeDurably(layout.ForwardingSysctl); err != nil {
		return nil, err
	}
	// What the kubelet and containerd mounted is detached, never emptied: it
	// may be a volume's data.
	for _, dir := range []string{layout.KubeletData, layout.ContainerdState, layout.ContainerdData} {
		if e := l.Entries[l.dataDir(dir)]; e.Kind == kindData {
			if err := unmountBelow(dir, e.Kept); err != nil {
				return nil, err
			}
		}
	}
	trees, err := newTreeRemover()
	if err != nil {
		return nil, err
	}
	if err := l.undo(trees); err != nil {
		return nil, err
	}
	if len(l.Processes) > 0 {
		if err := h.units.reload(ctx); err != nil {
			return nil, err
		}
	}
	// The originals are back, and their copies are about to go. Another run must
	// not take them for Slipway's.
	err = h.store.update(func(l *Inventory) error {
		clear(l.Entries)
		clear(l.Processes)
		return nil
	}, func() error {
		return h.store.RemoveAllButInventory(trees)
	})
	for _, dir := range []string{layout.Bin, layout.Store, layout.Helpers, marks, h.store.records} {
		if err == nil {
			err = trees.remove(dir)
		}
	}
	_ = syscall.Rmdir(layout.Opt) // it stays if someone else has put something in it
	return trees.spared, err
}

func (h *agent) stopEverything(ctx context.Context, l *Inventory) error {
	if exists(filepath.Join(h.store.records, journalRecord)) {
		if err := h.units.stop(ctx, restartUnit); err != nil {
			return err
		}
	}
	for name, p := range l.Processes {
		if !p.Pod && name != release.Containerd {
			if err := h.units.stop(ctx, name+".service"); err != nil {
				return err
			}
			killCgroup(layout.ImageNamespace + "/" + name)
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
	if l.Runtime.Foreign() || exists(filepath.Join(layout.Units, unit)) && h.units.start(tidy, unit) == nil {
		_ = h.runtime.removeAll(tidy)
	}
	if l.Runtime.Cgroupfs {
		killCgroup("kubepods")
	}
	for _, unit := range units {
		// Shims outlive containerd by design, so a plain stop of its unit would spare them.
		if err := h.units.kill(ctx, unit); err != nil {
			return err
		}
	}
	return nil
}

// besideEtcd lists what in etcd's folder is not a member's data. Operators keep
// snapshots there, since it is the one folder that etcd's pod can write to.
// Mounts are left to trees, which spares and names them.
func (l *Inventory) besideEtcd(dir string, trees *treeRemover) []string {
	if dir != l.dataDir(layout.EtcdData) {
		return nil
	}
	children, _ := os.ReadDir(dir) // emptying it reports the same error
	var names []string
	for _, child := range children {
		if name := child.Name(); !ownEtcdFolder(name) && !trees.mounts[filepath.Join(dir, name)] {
			names = append(names, name)
		}
	}
	return names
}

func ownEtcdFolder(name string) bool {
	return name == etcdMember || name == formerEtcdMember || name == stagedFolder || strings.HasPrefix(name, asidePrefix)
}

// undo removes every entry, children before their folders.
func (l *Inventory) undo(trees *treeRemover) error {
	var errs []error
	for _, path := range slices.Backward(slices.Sorted(maps.Keys(l.Entries))) {
		e := l.Entries[path]
		if e.Kind != kindDir && e.Kind != kindData {
			errs = append(errs, withdraw(path, e))
			continue
		}
		if e.Kind == kindData {
			errs = append(errs, trees.empty(path, slices.Concat(e.Kept, l.besideEtcd(path, trees))))
		}
		if info, err := os.Lstat(path); err == nil && info.IsDir() && !e.Existed {
			_ = os.Remove(path) // it stays if someone else has put something in it
		}
	}
	return errors.Join(errs...)
}

// killCgroup ends all that runs in a cgroup which systemd knows nothing of, if there is one. That is
// for containers whose runtime could not be asked to.
func killCgroup(name string) {
	for _, root := range []string{"/sys/fs/cgroup/", "/sys/fs/cgroup/pids/"} {
		_ = filepath.WalkDir(root+name, func(dir string, _ fs.DirEntry, _ error) error {
			for field := range strings.FieldsSeq(readLine(dir + "/cgroup.procs")) {
				if pid, _ := strconv.Atoi(field); pid > 1 {
					_ = syscall.Kill(pid, syscall.SIGKILL) // it may have ended
				}
			}
			return nil
		})
	}
}
