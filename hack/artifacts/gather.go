package main

import (
	"cmp"
	"context"
	"errors"
	"os"
	"path/filepath"
	"runtime"

	"github.com/slipway-k8s/slipway/internal/artifact/bundle"
	"github.com/slipway-k8s/slipway/internal/model/release"
)

const (
	linter        = "golangci-lint"
	workloadImage = "slipway.test/workload:1"
)

func gatherLinter(ctx context.Context, c *cache) error {
	return c.install(ctx, chooseSupplier().linter(), "tools")
}

func gather(ctx context.Context, c *cache, slipway string, versions []release.Version) error {
	// A change to the code that packs is a reason to pack again.
	packer, err := sourceDigest("internal/artifact/bundle")
	if err != nil {
		return err
	}
	for _, v := range versions {
		if err := gatherRelease(ctx, c, v, slipway, packer); err != nil {
			return err
		}
	}
	workload, err := imagePart(workloadTool, workloadImage, packer)
	if err != nil {
		return err
	}
	return c.install(ctx, workload, "images")
}

func gatherRelease(ctx context.Context, c *cache, v release.Version, slipway, packer string) error {
	from := chooseSupplier()
	parts, err := binaryParts(from, v)
	if err != nil {
		return err
	}
	folder := filepath.Join("binaries", v.String())
	inputs := []string{packer}
	for _, p := range parts {
		if err := c.install(ctx, p, folder); err != nil {
			return err
		}
		inputs = append(inputs, p.id())
	}
	name := bundle.FileName(v)
	return c.install(ctx, part{
		name: "bundle-" + name, inputs: inputs, files: []string{name},
		make: func(ctx context.Context, dir, _ string) error {
			return from.pack(ctx, v, slipway, filepath.Join(c.dir, folder), filepath.Join(dir, name))
		},
	}, "bundles")
}

func binaryParts(from supplier, v release.Version) ([]part, error) {
	with, err := companionsOf(v)
	if err != nil {
		return nil, err
	}
	return from.programs(v, with)
}

func toolParts(tools []goTool) ([]part, error) {
	var parts []part
	for _, tool := range tools {
		p, err := tool.part()
		if err != nil {
			return nil, err
		}
		parts = append(parts, p)
	}
	return parts, nil
}

// imagePart makes an image that holds only the tool's one program, which has the tool's name.
func imagePart(tool goTool, ref, packer string) (part, error) {
	archive := tool.name + ".tar"
	program, err := tool.part()
	if err != nil {
		return part{}, err
	}
	return part{
		name: program.name, inputs: []string{packer, program.id(), ref}, files: []string{archive},
		make: func(ctx context.Context, dir, work string) error {
			if err := program.make(ctx, work, work); err != nil {
				return err
			}
			file, err := os.Create(filepath.Join(dir, archive))
			if err != nil {
				return err
			}
			_, err = bundle.Image{
				Ref: ref, Arch: cmp.Or(tool.arch, runtime.GOARCH), Entrypoint: []string{"/" + tool.name},
				Layers: [][]bundle.File{{{Path: "/" + tool.name, Source: filepath.Join(work, tool.name)}}},
			}.WriteArchive(ctx, file, work)
			return errors.Join(err, file.Close())
		},
	}, nil
}
