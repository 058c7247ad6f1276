//go:build bench

package main

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sync/errgroup"
	"sigs.k8s.io/yaml"

	"github.com/slipway-k8s/slipway/internal/artifact/bundle"
	"github.com/slipway-k8s/slipway/internal/artifact/cache"
	"github.com/slipway-k8s/slipway/internal/lab"
	"github.com/slipway-k8s/slipway/internal/model/release"
)

// rig is the lab and the artifacts that all scenarios share.
type rig struct {
	options
	// cache is the folder that `make artifacts` fills.
	cache string
	// work holds the lab and scratch files.
	work    string
	lab     *lab.Lab
	cluster clusterFile
	bundle  *bundle.Bundle
	// labSize is noLab unless a lab has been begun.
	labSize labSize
	// disturbed counts the measurements that began on a busy machine.
	disturbed int
	// standing is the tool whose newly installed cluster is on the hosts, if any.
	standing string
}

// clusterFile is what kubeadm takes over from the lab's cluster file.
type clusterFile struct {
	Kubernetes release.Version `json:"kubernetes"`
	Components struct {
		Kubelet   embeddedConfig `json:"kubelet"`
		KubeProxy embeddedConfig `json:"kubeProxy"`
	} `json:"components"`
}

type embeddedConfig struct {
	Config json.RawMessage `json:"config"`
}

// open makes the working folder. Call close even if it fails.
func (r *rig) open() (err error) {
	if _, err := os.Stat(slipwayProgram); err != nil {
		return fmt.Errorf("%w; run `make bench` at the top of the checkout", err)
	}
	if r.cache, err = cache.Root(); err != nil {
		return err
	}
	// Not in the temporary folder, which may be memory and not a disk.
	if r.work, err = os.MkdirTemp(r.cache, "bench-"); err != nil {
		return fmt.Errorf("%w; run: make artifacts", err)
	}
	return nil
}

// useLab replaces the lab unless it has that size. For noLab it only takes it down.
func (r *rig) useLab(ctx context.Context, size labSize) (err error) {
	if r.lab != nil && size == r.labSize {
		return nil
	}
	if err := r.takeLabDown(ctx); err != nil || size == noLab {
		return err
	}
	r.labSize = size
	log.Println("Starting the lab in", r.labDir())
	controlPlanes, workers := strconv.Itoa(size.controlPlanes), strconv.Itoa(size.workers)
	if _, err := r.slipway(ctx, "lab", "up", "--dir", r.labDir(), "--control-planes", controlPlanes, "--workers", workers); err != nil {
		return err
	}
	if r.lab, err = lab.Open(r.labDir()); err != nil {
		return err
	}
	if err := r.readClusterFile(&r.cluster); err != nil {
		return err
	}
	if r.bundle == nil {
		r.bundle, err = r.openBundle(ctx, r.cluster.Kubernetes)
	}
	return err
}

func (r *rig) openBundle(ctx context.Context, v release.Version) (*bundle.Bundle, error) {
	b, err := bundle.Open(filepath.Join(r.cache, "bundles", bundle.FileName(v)))
	if err != nil {
		return nil, fmt.Errorf("%w; `make bench` gathers the bundles", err)
	}
	// Reading it also spares the first tool a cold page cache.
	if err := b.Verify(ctx); err != nil {
		b.Close()
		return nil, err
	}
	return b, nil
}

func (r *rig) close(ctx context.Context) error {
	if r.bundle != nil {
		r.bundle.Close()
	}
	if err := r.takeLabDown(ctx); err != nil {
		return err
	}
	return os.RemoveAll(r.work)
}

func (r *rig) takeLabDown(ctx context.Context) error {
	if r.labSize == noLab {
		return nil
	}
	down := exec.CommandContext(ctx, slipwayProgram, "lab", "down", "--dir", r.labDir())
	down.SysProcAttr = &syscall.SysProcAttr{Setpgid: true} // out of reach of a second Ctrl-C
	if output, err := down.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", down, err, output)
	}
	r.lab, r.labSize, r.standing = nil, noLab, ""
	return nil
}

func (r *rig) labDir() string { return filepath.Join(r.work, "lab") }

// binaries is the folder that a bundle was made from. It also holds kubeadm.
func (r *rig) binaries(b *bundle.Bundle) string {
	return filepath.Join(r.cache, "binaries", b.Kubernetes.String())
}

func (r *rig) readClusterFile(into any) error {
	data, err := os.ReadFile(r.lab.Path(lab.ClusterFile))
	if err != nil {
		return err
	}
	return yaml.Unmarshal(data, into)
}

func (r *rig) hosts(role lab.Role) []lab.Host {
	return slices.DeleteFunc(slices.Clone(r.lab.Hosts), func(h lab.Host) bool { return h.Role != role })
}

// wipe makes every host blank.
func (r *rig) wipe(ctx context.Context) error {
	r.standing = ""
	return inParallel(ctx, r.lab.Hosts, func(ctx context.Context, h lab.Host) error { return r.lab.Wipe(ctx, h.Name) })
}

// exec runs a command on a host, for work outside the clock, and returns its stdout.
func (r *rig) exec(ctx context.Context, h lab.Host, stdin io.Reader, argv ...string) (string, error) {
	var stdout, stderr bytes.Buffer
	status, err := r.lab.Exec(ctx, h.Name, argv, stdin, &stdout, &stderr)
	if err == nil && status != 0 {
		err = fmt.Errorf("%s: %s: exit status %d: %s", h.Name, strings.Join(argv, " "), status, bytes.TrimSpace(stderr.Bytes()))
	}
	return strings.TrimSpace(stdout.String()), err
}

// inParallel calls do for every item at once. The first error stops the rest.
func inParallel[T any](ctx context.Context, items []T, do func(context.Context, T) error) error {
	group, ctx := errgroup.WithContext(ctx)
	for _, item := range items {
		group.Go(func() error { return do(ctx, item) })
	}
	return group.Wait()
}
