//go:build linux

package node

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/slipway-k8s/slipway/internal/layout"
	"github.com/slipway-k8s/slipway/internal/node/generation"
	"github.com/slipway-k8s/slipway/internal/release"
	"github.com/slipway-k8s/slipway/internal/state"
)

const (
	// fenceTimeout bounds one round of questions, and so what hosts that are off add to the start of a kubelet.
	fenceTimeout = time.Second
	fencePeriod  = 5 * time.Second
)

// predates says that the host is of an older generation than the given one.
func (l *Inventory) predates(generation int) bool {
	return l.Identity != nil && l.Identity.Generation < generation
}

// InventoryToFence stands in for a lost ledger with one that has only the identity which the host's files show.
func (d *Store) InventoryToFence() (*Inventory, error) {
	l, err := d.Inventory()
	if !errors.Is(err, errLost) {
		return l, err
	}
	id, certain := shownIdentity(func(path string) string { return readLine(d.root + path) })
	if !certain {
		return nil, err
	}
	return &Inventory{Identity: &id}, nil
}

// WithholdReplacedControlPlane takes the control plane's manifests away before the kubelet
// starts, if the cluster has a newer generation than this host.
func WithholdReplacedControlPlane(ctx context.Context) error {
	h := newAgent()
	newer, err := h.newerGeneration(ctx)
	if newer == 0 {
		return err
	}
	return h.store.whileOlderThan(newer, func() error {
		var errs []error
		for _, name := range release.StaticPods() {
			errs = append(errs, removeDurably(layout.Manifest(name)))
		}
		return errors.Join(errs...)
	})
}

// StopReplacedControlPlane goes on asking until ctx ends, for a host that reaches the newer
// generation only after its boot.
func StopReplacedControlPlane(ctx context.Context, report func(error)) {
	h := newAgent()
	tick := time.NewTicker(fencePeriod)
	defer tick.Stop()
	reported := ""
	for {
		if err := h.stopIfReplaced(ctx); err != nil && err.Error() != reported {
			reported = err.Error()
			report(err)
		}
		select {
		case <-ctx.Done():
			return
		case <-tick.C:
		}
	}
}

func (h *agent) stopIfReplaced(ctx context.Context) error {
	if !exists(state.EtcdCA.CertPath()) {
		return nil // a worker has no control plane to stop
	}
	newer, err := h.newerGeneration(ctx)
	if newer == 0 {
		return err
	}
	pods := h.runtime.list(ctx)
	mayServe := func(name string) bool { return pods.static(name).Running || exists(layout.Manifest(name)) }
	if !slices.ContainsFunc(release.StaticPods(), mayServe) {
		return nil
	}
	// A kubelet that has not heard from the API since it started never lets go of a static pod. It is
	// stopped before the lock is taken, since its own start may be waiting for that lock.
	if err := h.units.stop(ctx, release.Kubelet+".service"); err != nil {
		return err
	}
	err = h.store.whileOlderThan(newer, func() error { return h.processes.stopKubeletAndPods(ctx, release.StaticPods(), func(string) {}) })
	return errors.Join(err, h.units.restart(ctx, release.Kubelet))
}

// newerGeneration returns the one that replaced this host's control plane, or 0. It records
// the answer, so that it still counts when no other host can be reached.
func (h *agent) newerGeneration(ctx context.Context) (int, error) {
	l, err := h.store.InventoryToFence()
	switch {
	case err != nil:
		return 0, err
	case l.Identity == nil || !l.Identity.ControlPlane:
		return 0, nil
	case l.predates(l.Superseded):
		return l.Superseded, nil
	}
	ca, err := os.ReadFile(layout.CACert)
	if err != nil {
		return 0, err
	}
	// The identity names some hosts too, so a record that cannot be read only leaves fewer to ask.
	roster, _ := readRecord[state.Roster](h.store.records, membershipRecord)
	applied, _ := readRecord[state.Applied](h.store.records, appliedRecord)
	ctx, cancel := context.WithTimeout(ctx, fenceTimeout)
	defer cancel()
	cas := generation.CAs{Current: ca, Retired: []byte(readLine(layout.RetiredCAs))}
	proof, found := generation.FindNewer(ctx, *l.Identity, cas, generation.Servers(*l.Identity, roster, applied))
	if !found {
		return 0, nil
	}
	fmt.Fprintf(os.Stderr, "slipway-node: %s is of generation %d, and this host of %d: its control plane was replaced, and stays stopped\n",
		proof.Server, proof.Generation, l.Identity.Generation)
	err = h.store.update(func(l *Inventory) error {
		l.Superseded = proof.Generation
		return nil
	}, nil)
	if err != nil {
		// A full disk or a lost ledger must not keep the old data in service.
		fmt.Fprintln(os.Stderr, "slipway-node:", err)
	}
	return proof.Generation, nil
}

// whileOlderThan holds the records' lock, so that a run cannot have the host join the newer generation during the work.
func (d *Store) whileOlderThan(generation int, work func() error) error {
	unlock, err := d.lock()
	if err != nil {
		return err
	}
	defer unlock()
	l, err := d.InventoryToFence()
	if err != nil || !l.predates(generation) {
		return err
	}
	return work()
}
