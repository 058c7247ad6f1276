//go:build bench

package main

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"slices"

	"github.com/klauspost/compress/zstd"
	"golang.org/x/sync/errgroup"

	"github.com/slipway-k8s/slipway/internal/artifact/bundle"
	"github.com/slipway-k8s/slipway/internal/model/layout"
	"github.com/slipway-k8s/slipway/internal/model/release"
)

// importImage reads an OCI archive from stdin, as Slipway has containerd do.
var importImage = []string{"ctr", "--namespace=k8s.io", "images", "import", "--local", "-"}

// artifact finds one that newKubeadmSettings has seen to be there.
func artifact(b *bundle.Bundle, name string) release.Artifact {
	a, _ := b.Artifacts.Find(name, runtime.GOARCH)
	return a
}

// compressKubeadm packs kubeadm as a bundle packs a binary, and returns the file.
func compressKubeadm(r *rig, b *bundle.Bundle) (string, error) {
	plain, err := os.Open(filepath.Join(r.binaries(b), kubeadmTool))
	if err != nil {
		return "", err
	}
	defer plain.Close()
	packed, err := os.Create(filepath.Join(r.work, "kubeadm-"+b.Kubernetes.String()+".zst"))
	if err != nil {
		return "", err
	}
	encoder, err := zstd.NewWriter(packed, zstd.WithWindowSize(4<<20), zstd.WithEncoderCRC(false))
	if err == nil {
		_, err = io.Copy(encoder, plain)
		err = errors.Join(err, encoder.Close())
	}
	return packed.Name(), errors.Join(err, packed.Close())
}

// stage takes a blank host to where kubeadm can start. The images follow
// containerd, while the other binaries arrive beside them. Unlike Slipway, it
// checks no digest and syncs no file.
func (k *kubeadm) stage(ctx context.Context, c *connection) error {
	config, err := k.settings.hostFiles(c.Host)
	if err != nil {
		return err
	}
	if err := c.run(ctx, config, "tar", "--extract", "--touch", "--directory=/"); err != nil {
		return err
	}
	binaries := append([]string{kubeadmTool, release.Kubelet, release.ContainerdShim, release.Runc}, release.CNIPlugins()...)
	images := []string{release.KubeProxy, release.CoreDNS, release.Pause}
	if isControlPlane(c.Host) {
		binaries = append(binaries, release.Kubectl)
		images = append(images, release.APIServer, release.ControllerManager, release.Scheduler, release.Etcd)
	}
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return k.sendBinaries(ctx, c, kubeadmBin, binaries) })
	group.Go(func() error {
		if err := c.run(ctx, nil, "sysctl", "--quiet", "--load="+kubeadmSysctls); err != nil {
			return err
		}
		return c.run(ctx, nil, "nft", "--file", kubeadmNFTables)
	})
	group.Go(func() error {
		if err := k.sendBinaries(ctx, c, kubeadmBin, []string{release.Containerd, release.Ctr}); err != nil {
			return err
		}
		// The kubelet waits for kubeadm to start it.
		if err := c.run(ctx, nil, "systemctl", "enable", "--quiet", "--no-reload", "containerd", "kubelet"); err != nil {
			return err
		}
		if err := c.run(ctx, nil, "systemctl", "start", "containerd"); err != nil {
			return err
		}
		return k.sendImages(ctx, c, images)
	})
	if err := group.Wait(); err != nil {
		return err
	}
	c.narrator.say(c.Name, "staged")
	return nil
}

// sendBinaries puts CNI plugins in their own folder, and other programs in dir.
func (k *kubeadm) sendBinaries(ctx context.Context, c *connection, dir string, names []string) error {
	chmod := []string{"chmod", "755"}
	for _, name := range names {
		path := dir + "/" + name
		if slices.Contains(release.CNIPlugins(), name) {
			path = layout.CNIBin + "/" + name
		}
		if err := k.send(ctx, c, name, "zstd", "--decompress", "--quiet", "-o", path); err != nil {
			return err
		}
		chmod = append(chmod, path)
	}
	return c.run(ctx, nil, chmod...)
}

func (k *kubeadm) sendImages(ctx context.Context, c *connection, names []string) error {
	group, ctx := errgroup.WithContext(ctx)
	// sshd allows ten sessions on a connection, and the rest of staging holds three.
	group.SetLimit(4)
	for _, name := range names {
		group.Go(func() error { return k.send(ctx, c, name, importImage...) })
	}
	return group.Wait()
}

// send streams an artifact's stored bytes into a command on the host.
func (k *kubeadm) send(ctx context.Context, c *connection, name string, argv ...string) error {
	if name == kubeadmTool {
		program, err := os.Open(k.program)
		if err != nil {
			return err
		}
		defer program.Close()
		return c.run(ctx, program, argv...)
	}
	blob, err := k.bundle.Blob(artifact(k.bundle, name))
	if err != nil {
		return err
	}
	return c.run(ctx, blob, argv...)
}
