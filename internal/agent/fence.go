package agent

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/slipway-k8s/slipway/internal/agent/generation"
	"github.com/slipway-k8s/slipway/internal/agent/hostfs"
	"github.com/slipway-k8s/slipway/internal/agent/inventory"
	"github.com/slipway-k8s/slipway/internal/model/layout"
	"github.com/slipway-k8s/slipway/internal/model/release"
	"github.com/slipway-k8s/slipway/internal/model/state"
)

// This file keeps a control plane that a restore or a recovery has replaced from serving, with no command run.

const (
	// fenceTimeout bounds one round of questions, and so what hosts that are off add to the start of a kubelet.
	fenceTimeout = time.Second
	fencePeriod  = 5 * time.Second
)

// WithholdReplacedControlPlane takes the control plane's manifests away before the kubelet
// starts, if the cluster has a newer generation than this host.
func WithholdReplacedControlPlane(ctx context.Context) error {
	a := newAgent()
	newer, err := a.newerGeneration(ctx)
	if newer == 0 {
		return err
	}
	return a.store.WhileOlderThan(newer, func() error {
		var errs []error
		for _, name := range release.StaticPods() {
			errs = append(errs, hostfs.RemoveDurably(layout.Manifest(name)))
		}
		return errors.Join(errs...)
	})
}

// StopReplacedControlPlane stops the control plane once the cluster has a newer generation than this host. It
// keeps asking until ctx ends, because a host may not reach the newer generation until after its boot.
func StopReplacedControlPlane(ctx context.Context, report func(error)) {
	a := newAgent()
	tick := time.Tick(fencePeriod)
	reported := ""
	for {
		if err := a.stopIfReplaced(ctx); err != nil && err.Error() != reported {
			reported = err.Error()
			report(err)
		}
		select {
		case <-ctx.Done():
			return
		case <-tick:
		}
	}
}

func (a *agent) stopIfReplaced(ctx context.Context) error {
	if !hostfs.Exists(state.EtcdCA.CertPath()) {
		return nil // a worker has no control plane to stop
	}
	newer, err := a.newerGeneration(ctx)
	if newer == 0 {
		return err
	}
	pods := a.runtime.List(ctx)
	mayServe := func(name string) bool { return pods.Static(name).Running || hostfs.Exists(layout.Manifest(name)) }
	if !slices.ContainsFunc(release.StaticPods(), mayServe) {
		return nil
	}
	// A kubelet that has not heard from the API since it started never lets go of a static pod. It is
	// stopped before the lock is taken, since its own start may be waiting for that lock.
	if err := a.units.Stop(ctx, release.Kubelet+".service"); err != nil {
		return err
	}
	err = a.store.WhileOlderThan(newer, func() error { return a.processes.StopKubeletAndPods(ctx, release.StaticPods(), func(string) {}) })
	return errors.Join(err, a.units.Restart(ctx, release.Kubelet))
}

// newerGeneration returns the generation that replaced this host's control plane, or 0. It records the answer, so
// that the answer still counts when no other host can be reached.
func (a *agent) newerGeneration(ctx context.Context) (int, error) {
	inv, err := a.store.InventoryToFence()
	switch {
	case err != nil:
		return 0, err
	case inv.Identity == nil || !inv.Identity.ControlPlane:
		return 0, nil
	case inv.Predates(inv.Superseded):
		return inv.Superseded, nil
	}
	ca, err := os.ReadFile(layout.CACert)
	if err != nil {
		return 0, err
	}
	// The identity names some hosts too, so some are asked even if a record cannot be read.
	membership, _ := hostfs.ReadRecord[state.Membership](a.store.Records, inventory.MembershipRecord)
	applied, _ := hostfs.ReadRecord[state.Applied](a.store.Records, inventory.AppliedRecord)
	ctx, cancel := context.WithTimeout(ctx, fenceTimeout)
	defer cancel()
	cas := slices.Concat(ca, []byte("\n"+hostfs.ReadLine(layout.RetiredCAs)))
	proof, found := generation.FindNewer(ctx, *inv.Identity, cas, generation.Servers(*inv.Identity, membership, applied))
	if !found {
		return 0, nil
	}
	fmt.Fprintf(os.Stderr, "slipway-node: %s is of generation %d, and this host of %d: its control plane was replaced, and stays stopped\n",
		proof.Server, proof.Generation, inv.Identity.Generation)
	err = a.store.Update(func(inv *inventory.Inventory) error {
		inv.Superseded = proof.Generation
		return nil
	}, nil)
	if err != nil {
		// A full disk or a lost inventory must not keep the old data in service.
		fmt.Fprintln(os.Stderr, "slipway-node:", err)
	}
	return proof.Generation, nil
}

// WithholdEmptyEtcd takes etcd's manifest away before the kubelet starts, if the member's data is missing. With
// the manifest of an initial member, etcd would otherwise start a new, empty cluster.
func WithholdEmptyEtcd() error {
	inv, err := newAgent().store.Inventory()
	if err != nil || inv.Identity == nil || !inv.Identity.Bootstrapped || inventory.HasEtcdData() {
		return err
	}
	return hostfs.RemoveDurably(layout.Manifest(release.Etcd))
}
