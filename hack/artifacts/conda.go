package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/slipway-k8s/slipway/internal/model/release"
)

// A supplier provides the programs of a release, and its bundle.
type supplier interface {
	programs(release.Version, companions) ([]part, error)
	// pack writes the bundle at path. The programs are in folder.
	pack(ctx context.Context, v release.Version, slipway, folder, path string) error
	linter() part
}

func chooseSupplier() supplier {
	if _, err := exec.LookPath("micromamba"); err == nil {
		return conda{}
	}
	return official{}
}

// conda supplies conda-forge's builds through micromamba, which checks them.
type conda struct{}

// newestCondaMinor is the last Kubernetes that conda-forge has.
const newestCondaMinor = 34

func (c conda) programs(v release.Version, with companions) ([]part, error) {
	kubernetes, err := c.kubernetes(v)
	if err != nil {
		return nil, err
	}
	built, err := toolParts(goTools(with))
	return append([]part{kubernetes}, built...), err
}

func (conda) pack(ctx context.Context, _ release.Version, slipway, folder, path string) error {
	return command{args: []string{slipway, "bundle", "create", "--from-binaries", folder, "--to", path}}.run(ctx)
}

// kubernetes builds a release that has a module under hack/tools, since conda-forge lacks those.
func (c conda) kubernetes(v release.Version) (part, error) {
	built, err := sourceVersions()
	switch {
	case err != nil:
		return part{}, err
	case slices.Contains(built, v):
		return kubernetesFromSource(v).part()
	case v.Minor > newestCondaMinor:
		return part{}, fmt.Errorf("cannot build Kubernetes %s: hack/tools has modules only for %v", v, built)
	}
	version := strings.TrimPrefix(v.String(), "v")
	return c.part("kubernetes-"+version, "bin", kubernetesBinaries,
		"kubernetes-server=="+version, "kubernetes-node=="+version, "kubernetes-client=="+version), nil
}

func (c conda) linter() part {
	return c.part(linter, "bin", []string{linter}, "golangci-lint=="+linterVersion)
}

// part takes files from a folder of an environment made of the packages.
func (conda) part(name, folder string, files []string, packages ...string) part {
	create := slices.Concat(
		[]string{"micromamba", "create", "--yes", "--quiet", "--no-deps", "--override-channels", "--channel", "conda-forge"},
		packages)
	return part{
		name: name, inputs: create, files: files,
		make: func(ctx context.Context, dir, work string) error {
			prefix := filepath.Join(work, "environment")
			if err := (command{args: slices.Concat(create, []string{"--prefix", prefix})}).run(ctx); err != nil {
				return err
			}
			for _, file := range files {
				if err := os.Rename(filepath.Join(prefix, folder, file), filepath.Join(dir, file)); err != nil {
					return err
				}
			}
			return nil
		},
	}
}
