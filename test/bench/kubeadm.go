//go:build bench

package main

import (
	"context"
	"os"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/slipway-k8s/slipway/internal/artifact/bundle"
	"github.com/slipway-k8s/slipway/internal/lab"
	"github.com/slipway-k8s/slipway/internal/model/layout"
)

// kubeadm is the peer: the script that an expert in a hurry would write around
// kubeadm. Every host goes on as soon as what it needs is there.
type kubeadm struct {
	rig *rig
	// bundle is the release that it puts on the hosts.
	bundle   *bundle.Bundle
	settings kubeadmSettings
	// program is the file with the compressed kubeadm binary.
	program string
}

// newKubeadm does what a script's author does once, before any run.
func newKubeadm(ctx context.Context, r *rig, b *bundle.Bundle) (k *kubeadm, err error) {
	k = &kubeadm{rig: r, bundle: b}
	if k.settings, err = newKubeadmSettings(ctx, r, b); err != nil {
		return nil, err
	}
	k.program, err = compressKubeadm(r, b)
	return k, err
}

func (k *kubeadm) stageOnly(ctx context.Context) error {
	return k.connected(ctx, k.rig.lab.Hosts, func(hosts []*connection) error { return inParallel(ctx, hosts, k.stage) })
}

func (k *kubeadm) installOnly(ctx context.Context) error {
	staged := func(context.Context, *connection) error { return nil }
	return k.connected(ctx, k.rig.lab.Hosts, func(hosts []*connection) error { return k.install(ctx, hosts, staged) })
}

func (k *kubeadm) stageAndInstall(ctx context.Context) error {
	return k.connected(ctx, k.rig.lab.Hosts, func(hosts []*connection) error { return k.install(ctx, hosts, k.stage) })
}

// connected calls work with a new connection to each of the targets, in their order.
func (k *kubeadm) connected(ctx context.Context, targets []lab.Host, work func([]*connection) error) error {
	n := k.rig.narrator()
	sockets, err := os.MkdirTemp("", "bench-ssh-") // a socket's path must be short
	if err != nil {
		return err
	}
	defer os.RemoveAll(sockets)
	hosts := make([]*connection, len(targets))
	defer func() {
		for _, c := range hosts {
			if c != nil {
				c.close()
			}
		}
	}()
	var logins errgroup.Group
	for i, h := range targets {
		logins.Go(func() (err error) {
			hosts[i], err = connect(ctx, k.rig.lab, h, sockets, n)
			return err
		})
	}
	if err := logins.Wait(); err != nil {
		return err
	}
	return work(hosts)
}

// install runs `kubeadm init` on the first host and then all joins at once.
// etcd admits one learner at a time, and kubeadm retries until its turn comes.
func (k *kubeadm) install(ctx context.Context, hosts []*connection, stage func(context.Context, *connection) error) error {
	group, ctx := errgroup.WithContext(ctx)
	first := hosts[0]
	// founded returns the cluster's CA certificate, once there is a cluster to join.
	founded := sync.OnceValues(func() ([]byte, error) {
		if err := stage(ctx, first); err != nil {
			return nil, err
		}
		if err := first.run(ctx, nil, "kubeadm", "init", "--config="+kubeadmConfig, "--upload-certs", "--skip-token-print", "--skip-certificate-key-print"); err != nil {
			return nil, err
		}
		return first.readFile(ctx, layout.CACert)
	})
	group.Go(func() error {
		if _, err := founded(); err != nil {
			return err
		}
		return connectPods(ctx, hosts)
	})
	for _, c := range hosts[1:] {
		group.Go(func() error {
			if err := stage(ctx, c); err != nil {
				return err
			}
			ca, err := founded()
			if err != nil {
				return err
			}
			return k.join(ctx, c, ca)
		})
	}
	return group.Wait()
}

// join discovers the cluster from a file. With a token alone, kubeadm would wait
// in steps of five seconds for the controller manager to sign cluster-info.
func (k *kubeadm) join(ctx context.Context, c *connection, ca []byte) error {
	discovery, err := k.settings.discovery(ca)
	if err != nil {
		return err
	}
	if err := c.writeFile(ctx, kubeadmDiscovery, discovery); err != nil {
		return err
	}
	return c.run(ctx, nil, "kubeadm", "join", "--config="+kubeadmConfig)
}

func isControlPlane(h lab.Host) bool { return h.Role == lab.ControlPlane }
