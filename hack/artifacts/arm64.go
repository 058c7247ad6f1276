package main

import (
	"context"
	"path/filepath"
	"slices"

	"github.com/slipway-k8s/slipway/internal/model/release"
)

const (
	arm64 = "arm64"
	// arm64Kubernetes is built from its module, since conda-forge's packages for arm64 are not served everywhere.
	arm64Kubernetes = "1.35.12"
)

// gatherARM64 cross-compiles what a bundle needs. It leaves out runc, which needs a C compiler for arm64, and the
// bundle itself, which can only be packed where its programs run. The virtual machine has Debian's runc, and packs it.
func gatherARM64(ctx context.Context, c *cache) error {
	v, err := release.ParseVersion(arm64Kubernetes)
	if err != nil {
		return err
	}
	with, err := companionsOf(v)
	if err != nil {
		return err
	}
	tools := slices.DeleteFunc(append(goTools(with), kubernetesFromSource(v)), func(t goTool) bool { return t.cgo })
	for _, tool := range tools {
		tool.arch = arm64
		p, err := tool.part()
		if err != nil {
			return err
		}
		if err := c.install(ctx, p, filepath.Join(arm64, "binaries")); err != nil {
			return err
		}
	}
	packer, err := sourceDigest("internal/artifact/bundle")
	if err != nil {
		return err
	}
	workload := workloadTool
	workload.arch = arm64
	image, err := imagePart(workload, workloadImage, packer)
	if err != nil {
		return err
	}
	return c.install(ctx, image, arm64)
}
