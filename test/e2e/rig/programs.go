//go:build e2e

package rig

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"
	"testing"
)

// Kubernetes is the version that labs start with, and Previous one of the minor before.
const (
	Kubernetes = "v1.34.3"
	Previous   = "v1.33.4"
)

// programs is what the tests run. Main fills it in.
var programs struct {
	cache, slipway, kubectl, etcdctl, workload string
}

// interrupted ends at the first SIGINT or SIGTERM. Tests then fail, and so
// remove their labs.
var interrupted = context.Background()

// Main runs a package's tests and returns their exit code. They use a copy of
// the programs in $SLIPWAY_BIN or ../bin, so a rebuild does not disturb them.
func Main(m *testing.M) int {
	bin, err := os.MkdirTemp("", "slipway-e2e-bin-")
	if err == nil {
		defer os.RemoveAll(bin)
		err = errors.Join(copyProduct(bin), findArtifacts())
	}
	if err != nil {
		fmt.Fprintf(os.Stderr, "%v\nThe end-to-end tests need: make artifacts\n", err)
		return 1
	}
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGINT, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop) // a second signal ends the process at once
	interrupted = ctx
	defer recapFailures(os.Stdout)
	return m.Run()
}

// builtProduct is the path of something that make has built.
func builtProduct(name string) string {
	return filepath.Join(cmp.Or(os.Getenv("SLIPWAY_BIN"), filepath.Join("../..", "bin")), name)
}

func copyProduct(to string) error {
	for _, name := range []string{"slipway", "slipway-node", "slipway-upkeep"} {
		content, err := os.ReadFile(builtProduct(name))
		if err != nil {
			return err
		}
		if err := os.WriteFile(filepath.Join(to, name), content, 0o755); err != nil {
			return err
		}
	}
	programs.slipway = filepath.Join(to, "slipway")
	return nil
}

func findArtifacts() error {
	cache := os.Getenv("SLIPWAY_CACHE")
	if cache == "" {
		user, err := os.UserCacheDir()
		if err != nil {
			return err
		}
		cache = filepath.Join(user, "slipway")
	}
	cache, err := filepath.Abs(cache)
	errs := []error{err}
	find := func(elem ...string) string {
		path := filepath.Join(cache, filepath.Join(elem...))
		_, err := os.Stat(path)
		errs = append(errs, err)
		return path
	}
	programs.cache = cache
	programs.kubectl = find("binaries", Kubernetes, "kubectl")
	programs.etcdctl = find("binaries", Kubernetes, "etcdctl")
	find("binaries", Previous, "kubelet")
	programs.workload = find("images", "workload.tar")
	return errors.Join(errs...)
}

// Binaries returns the folder with a Kubernetes version's programs.
func Binaries(version string) string { return filepath.Join(programs.cache, "binaries", version) }

// Bundle returns the cached bundle of a Kubernetes version.
func Bundle(version string) string {
	return filepath.Join(programs.cache, "bundles", "k8s-"+version[1:])
}
