//go:build bench

package main

import (
	"context"
	"fmt"
	"log"
	"time"

	"github.com/slipway-k8s/slipway/internal/model/release"
)

// upgradeFrom is the minor before the lab's own.
var upgradeFrom = release.Version{Major: 1, Minor: 33, Patch: 4}

// upgrader is a tool's way to build a cluster of the old release, and to upgrade it.
type upgrader struct {
	tool             string
	install, upgrade func(context.Context) error
	// failed and tried count the probe's writes.
	failed, tried *samples
}

// measureUpgrade times an upgrade by one minor, under the write probe. Each run
// starts from a cluster that the same tool has just built.
func measureUpgrade(ctx context.Context, r *rig) ([]figure, error) {
	oldBundle, err := r.openBundle(ctx, upgradeFrom)
	if err != nil {
		return nil, err
	}
	defer oldBundle.Close()
	old, err := newKubeadm(ctx, r, oldBundle)
	if err != nil {
		return nil, err
	}
	next, err := newKubeadm(ctx, r, r.bundle)
	if err != nil {
		return nil, err
	}
	failed := figure{title: "Probe writes that failed in the upgrade", unit: writes, peerName: kubeadmTool}
	tried := figure{title: "Probe writes tried in the upgrade", unit: writes, peerName: kubeadmTool}
	times, err := r.race(ctx, race{
		name: "upgrade", title: fmt.Sprintf("Upgrade from %s to %s", upgradeFrom, r.bundle.Kubernetes),
		target: 0.22, load: probedClusterLoad, goals: upgradedTo(r.bundle),
		slipway: r.upgradeEntry(upgrader{
			tool: slipwayTool, failed: &failed.slipway, tried: &tried.slipway,
			install: func(ctx context.Context) error {
				_, err := r.applyVersion(ctx, upgradeFrom)
				return err
			},
			upgrade: r.upgrade,
		}),
		kubeadm: r.upgradeEntry(upgrader{
			tool: kubeadmTool, failed: &failed.peer, tried: &tried.peer,
			install: old.stageAndInstall,
			upgrade: func(ctx context.Context) error { return next.upgrade(ctx, old) },
		}),
	})
	// The cluster on the hosts is not a newly installed one.
	r.standing = ""
	// etcd's leader changes once, which can drop the write that is in flight.
	worst := figure{title: "Slipway's failed writes in one upgrade", unit: writes, slipway: failed.slipway, target: 2}
	return append(times, failed, worst, tried), err
}

// upgrade always shows Slipway's output, which says where the time went.
func (r *rig) upgrade(ctx context.Context) error {
	result, err := r.applyVersion(ctx, r.bundle.Kubernetes, "--timings")
	if err == nil && !r.verbose {
		log.Print(result.output)
	}
	return err
}

func (r *rig) upgradeEntry(u upgrader) entry {
	var began time.Time
	return entry{
		prepare: func(ctx context.Context) error {
			log.Printf("upgrade: building %s's cluster at %s", u.tool, upgradeFrom)
			// Without checkWorkload, whose pods have no controller and would stop a drain.
			if _, err := r.timeToReady(ctx, u.install, idleHostsLoad); err != nil {
				return fmt.Errorf("build the cluster: %w", err)
			}
			return r.startProbe(ctx)
		},
		timed: func(ctx context.Context) error {
			began = time.Now()
			return u.upgrade(ctx)
		},
		inspect: func(ctx context.Context) error {
			count, err := r.countWrites(ctx, began)
			if err != nil {
				return err
			}
			log.Printf("upgrade: %d of %d writes failed with %s", count.failed, count.tried, u.tool)
			*u.failed, *u.tried = append(*u.failed, float64(count.failed)), append(*u.tried, float64(count.tried))
			return r.awaitControlPlaneImages(ctx, r.bundle)
		},
	}
}
