//go:build bench

package main

import (
	"context"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/slipway-k8s/slipway/internal/lib/wait"
	"github.com/slipway-k8s/slipway/internal/model/release"
)

// kubeadmNextBin holds a release's programs until their turn comes.
const kubeadmNextBin = "/usr/local/next"

// skipUpgradePhases leaves out the checks, as the install does, and CoreDNS.
// kubeadm fails on a CoreDNS that is newer than itself, and both bundles have
// the same one.
const skipUpgradePhases = "--skip-phases=preflight,addon/coredns"

// upgrade follows "Upgrading kubeadm clusters" on the cluster that old built:
// the control planes one at a time, then the kubelets one at a time.
func (k *kubeadm) upgrade(ctx context.Context, old *kubeadm) error {
	if from, to := old.settings.CoreDNS.Version, k.settings.CoreDNS.Version; from != to {
		return fmt.Errorf("the script does not upgrade CoreDNS, and the bundles have %s and %s", from, to)
	}
	return k.connected(ctx, k.rig.lab.Hosts, func(hosts []*connection) error {
		first := hosts[0]
		group, staging := errgroup.WithContext(ctx)
		group.Go(func() error { return k.upgradeFirst(staging, first, old) })
		group.Go(func() error { return inParallel(staging, hosts[1:], k.stageUpgrade) })
		if err := group.Wait(); err != nil {
			return err
		}
		// The last of these also starts the rollout of kube-proxy.
		for _, c := range hosts[1:] {
			if !isControlPlane(c.Host) {
				continue
			}
			if err := upgradeNode(ctx, c); err != nil {
				return err
			}
		}
		for _, c := range hosts {
			if !isControlPlane(c.Host) {
				if err := upgradeNode(ctx, c); err != nil {
					return err
				}
			}
			if err := replaceKubelet(ctx, c, first); err != nil {
				return err
			}
		}
		return nil
	})
}

// upgradeFirst does not wait for the other hosts to be staged.
func (k *kubeadm) upgradeFirst(ctx context.Context, c *connection, old *kubeadm) error {
	// The install pinned etcd's image, and kubeadm keeps to a pin.
	pinned := old.settings
	pinned.Etcd = k.settings.Etcd
	var group errgroup.Group
	group.Go(func() error { return pinned.updateConfigMap(ctx, c) })
	group.Go(func() error { return k.stageUpgrade(ctx, c) })
	if err := group.Wait(); err != nil {
		return err
	}
	return c.run(ctx, nil, "kubeadm", "upgrade", "apply", k.settings.Kubernetes, "--yes", skipUpgradePhases)
}

func upgradeNode(ctx context.Context, c *connection) error {
	return persist(ctx, c, "kubeadm", "upgrade", "node", skipUpgradePhases)
}

// nodePrograms are those that the procedure replaces while a node is drained.
func nodePrograms(c *connection) []string {
	if isControlPlane(c.Host) {
		return []string{release.Kubelet, release.Kubectl}
	}
	return []string{release.Kubelet}
}

// stageUpgrade sends only what the procedure uses, and installs the new kubeadm.
// containerd and its pause image stay as they are.
func (k *kubeadm) stageUpgrade(ctx context.Context, c *connection) error {
	images := []string{release.KubeProxy}
	if isControlPlane(c.Host) {
		images = append(images, release.APIServer, release.ControllerManager, release.Scheduler, release.Etcd)
	}
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return k.sendImages(ctx, c, images) })
	group.Go(func() error {
		if err := c.run(ctx, nil, "mkdir", "--parents", kubeadmNextBin); err != nil {
			return err
		}
		if err := k.sendBinaries(ctx, c, kubeadmNextBin, append(nodePrograms(c), kubeadmTool)); err != nil {
			return err
		}
		return installNext(ctx, c, kubeadmTool)
	})
	if err := group.Wait(); err != nil {
		return err
	}
	c.narrator.say(c.Name, "staged")
	return nil
}

// installNext renames staged programs over the old ones, which may be running.
func installNext(ctx context.Context, c *connection, names ...string) error {
	move := []string{"mv", "--force", "--target-directory=" + kubeadmBin}
	for _, name := range names {
		move = append(move, kubeadmNextBin+"/"+name)
	}
	return c.run(ctx, nil, move...)
}

// replaceKubelet runs kubectl on admin. Like the documented procedure, it does
// not wait for the new kubelet before it uncordons.
func replaceKubelet(ctx context.Context, c, admin *connection) error {
	if err := persistentKubectl(ctx, admin, "drain", c.Name, "--ignore-daemonsets"); err != nil {
		return err
	}
	if err := installNext(ctx, c, nodePrograms(c)...); err != nil {
		return err
	}
	if err := c.run(ctx, nil, "systemctl", "restart", "kubelet"); err != nil {
		return err
	}
	return persistentKubectl(ctx, admin, "uncordon", c.Name)
}

func persistentKubectl(ctx context.Context, c *connection, args ...string) error {
	return persist(ctx, c, slices.Concat([]string{"kubectl", "--kubeconfig=" + adminConf}, args)...)
}

// persist repeats a command that fails, as one may while the control plane settles.
func persist(ctx context.Context, c *connection, argv ...string) error {
	return wait.For(ctx, 200*time.Millisecond, 3*time.Minute, func(string) {}, func(ctx context.Context) (string, error) {
		if err := c.run(ctx, nil, argv...); err != nil {
			return err.Error(), nil
		}
		return "", nil
	})
}
