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
	"github.com/slipway-k8s/slipway/internal/node/hostfs"
	"github.com/slipway-k8s/slipway/internal/node/inventory"
	"github.com/slipway-k8s/slipway/internal/release"
	"github.com/slipway-k8s/slipway/internal/state"
)

const (
	// fenceTimeout bounds one round of questions, and so what hosts that are off add to the start of a kubelet.
	fenceTimeout = time.Second
	fencePeriod  = 5 * time.Second
)

// WithholdReplacedControlPlane takes the control plane's manifests away before the kubelet
// starts, if the cluster has a newer generation than this host.
func WithholdReplacedControlPlane(ctx context.Context) error {
	h := newAgent()
	newer, err := h.newerGeneration(ctx)
	if newer == 0 {
		return err
	}
	return h.store.WhileOlderThan(newer, func() error {
		var errs []error
		for _, name := range release.StaticPods() {
			errs = append(errs, hostfs.RemoveDurably(layout.Manifest(name)))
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
	if !hostfs.Exists(state.EtcdCA.CertPath()) {
		return nil // a worker has no control plane to stop
	}
	newer, err := h.newerGeneration(ctx)
	if newer == 0 {
		return err
	}
	pods := h.runtime.List(ctx)
	mayServe := func(name string) bool { return pods.Static(name).Running || hostfs.Exists(layout.Manifest(name)) }
	if !slices.ContainsFunc(release.StaticPods(), mayServe) {
		return nil
	}
	// A kubelet that has not heard from the API since it started never lets go of a static pod. It is
	// stopped before the lock is taken, since its own start may be waiting for that lock.
	if err := h.units.Stop(ctx, release.Kubelet+".service"); err != nil {
		return err
	}
	err = h.store.WhileOlderThan(newer, func() error { return h.processes.StopKubeletAndPods(ctx, release.StaticPods(), func(string) {}) })
	return errors.Join(err, h.units.Restart(ctx, release.Kubelet))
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
	case l.Predates(l.Superseded):
		return l.Superseded, nil
	}
	ca, err := os.ReadFile(layout.CACert)
	if err != nil {
		return 0, err
	}
	// The identity names some hosts too, so a record that cannot be read only leaves fewer to ask.
	roster, _ := hostfs.ReadRecord[state.Roster](h.store.Records, inventory.MembershipRecord)
	applied, _ := hostfs.ReadRecord[state.Applied](h.store.Records, inventory.AppliedRecord)
	ctx, cancel := context.WithTimeout(ctx, fenceTimeout)
	defer cancel()
	cas := generation.CAs{Current: ca, Retired: []byte(hostfs.ReadLine(layout.RetiredCAs))}
	proof, found := generation.FindNewer(ctx, *l.Identity, cas, generation.Servers(*l.Identity, roster, applied))
	if !found {
		return 0, nil
	}
	fmt.Fprintf(os.Stderr, "slipway-node: %s is of generation %d, and this host of %d: its control plane was replaced, and stays stopped\n",
		proof.Server, proof.Generation, l.Identity.Generation)
	err = h.store.Update(func(l *inventory.Inventory) error {
		l.Superseded = proof.Generation
		return nil
	}, nil)
	if err != nil {
		// A full disk or a lost ledger must not keep the old data in service.
		fmt.Fprintln(os.Stderr, "slipway-node:", err)
	}
	return proof.Generation, nil
}

// WithholdEmptyEtcd takes etcd's manifest away before the kubelet starts, if the member's
// data is missing. A founder's would make a new, empty cluster.
func WithholdEmptyEtcd() error {
	l, err := newAgent().store.Inventory()
	if err != nil || l.Identity == nil || !l.Identity.Bootstrapped || inventory.HasEtcdData() {
		return err
	}
	return hostfs.RemoveDurably(layout.Manifest(release.Etcd))
}
