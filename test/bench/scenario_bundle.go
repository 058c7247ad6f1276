//go:build bench

package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"slices"

	"github.com/slipway-k8s/slipway/internal/model/release"
)

// The bundles' versions, as `make bench` gathers them.
const bundleFrom, bundleTo = "1.33.4", "1.34.3"

// measureBundle needs no lab. Each of Slipway's commands runs beside tar, zstd and
// sha256sum on the same programs, in turn.
func measureBundle(ctx context.Context, r *rig) ([]figure, error) {
	binaries := func(version string) string { return filepath.Join(r.cache, "binaries", "v"+version) }
	out, cluster := filepath.Join(r.work, "bundle"), filepath.Join(r.work, "bundle.yaml")
	if err := os.WriteFile(cluster, fmt.Appendf(nil,
		"{apiVersion: slipway/v1, kind: Cluster, name: bench, kubernetes: %s, bundles: [%q, %q], nodes: [{address: 192.0.2.1, role: control-plane}]}",
		bundleTo, filepath.Join(r.cache, "bundles", "k8s-"+bundleFrom), filepath.Join(r.cache, "bundles", "k8s-"+bundleTo)), 0o600); err != nil {
		return nil, err
	}
	var figures []figure
	memory := figure{title: "Peak memory in packing and verifying", unit: mebibytes, target: cliMemoryLimit}
	for _, c := range []struct {
		title   string
		create  []string
		folders []string
	}{
		{"Pack and verify a bundle of binaries", []string{"--from-binaries", binaries(bundleTo)}, []string{binaries(bundleTo)}},
		{"Pack and verify an upgrade's bundle, from packed items", []string{"-f", cluster, "--upgrade-from", bundleFrom}, []string{binaries(bundleFrom), binaries(bundleTo)}},
	} {
		f := figure{title: c.title, unit: milliseconds, peerName: "`tar`, `zstd`, `sha256sum`", target: 2}
		for round := 0; round <= r.runs; round++ {
			if err := r.settle(ctx, idleHostsLoad); err != nil {
				return figures, err
			}
			own, ownErr := millisecondsOf(ctx, func(ctx context.Context) error {
				created, createErr := r.slipway(ctx, slices.Concat([]string{"bundle", "create", "--to", out}, c.create)...)
				verified, verifyErr := r.slipway(ctx, "bundle", "verify", out)
				memory.slipway = append(memory.slipway, max(created.peakMiB, verified.peakMiB))
				return errors.Join(createErr, verifyErr)
			})
			peer, peerErr := millisecondsOf(ctx, func(ctx context.Context) error { return tarZstdSum(ctx, c.folders) })
			if err := errors.Join(ownErr, peerErr, os.Remove(out)); err != nil {
				return figures, err
			}
			if round > 0 { // the first fills the page cache
				log.Printf("bundle %d/%d: slipway %.0f ms, the pipe %.0f ms", round, r.runs, own, peer)
				f.slipway, f.peer = append(f.slipway, own), append(f.peer, peer)
			}
		}
		figures = append(figures, f)
	}
	return append(figures, memory), nil
}

// tarZstdSum pipes the programs that a bundle has through zstd, on all cores, and sha256sum. It writes no file.
func tarZstdSum(ctx context.Context, folders []string) error {
	args := []string{"--create", "--dereference", "--file=-"}
	for _, folder := range folders {
		args = slices.Concat(args, []string{"--directory=" + folder, release.Etcdctl}, release.Binaries(), release.Images())
	}
	pipeline := []*exec.Cmd{exec.CommandContext(ctx, "tar", args...), exec.CommandContext(ctx, "zstd", "-T0"), exec.CommandContext(ctx, "sha256sum")}
	var errs []error
	for i, cmd := range pipeline[1:] {
		output, err := pipeline[i].StdoutPipe()
		cmd.Stdin, errs = output, append(errs, err)
	}
	for _, cmd := range pipeline {
		cmd.Stderr = os.Stderr
		if err := cmd.Start(); err != nil {
			return err
		}
	}
	for _, cmd := range slices.Backward(pipeline) {
		errs = append(errs, cmd.Wait())
	}
	return errors.Join(errs...)
}
