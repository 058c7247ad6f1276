package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"runtime"
	"strings"
	"syscall"

	downloads "github.com/slipway-k8s/slipway/internal/artifact/cache"
	"github.com/slipway-k8s/slipway/internal/model/release"
)

const (
	helm, helmPackage = "helm", "kubernetes-helm==4.2.0"
	tofu, tofuPackage = "tofu", "opentofu==1.11.5"
)

func main() {
	slipway := flag.String("slipway", "bin/slipway", "the `program` that packs the bundles")
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGINT, syscall.SIGTERM)
	err := run(ctx, *slipway, flag.Args())
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "artifacts:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, slipway string, args []string) error {
	var job func(*cache) error
	switch {
	case len(args) == 1 && args[0] == "linter":
		job = func(c *cache) error { return gatherLinter(ctx, c) }
	case len(args) == 1 && args[0] == vault:
		job = func(c *cache) error { return gatherVault(ctx, c) }
	case len(args) == 1 && args[0] == "s3":
		job = func(c *cache) error { return gatherS3(ctx, c) }
	case len(args) == 1 && args[0] == helm:
		job = func(c *cache) error { return gatherServer(ctx, c, helm, helmPackage) }
	case len(args) == 1 && args[0] == tofu:
		job = func(c *cache) error { return gatherServer(ctx, c, tofu, tofuPackage) }
	case len(args) == 1 && args[0] == "upstream-tests":
		job = func(c *cache) error { return gatherUpstreamTests(ctx, c) }
	case len(args) == 1 && args[0] == "addons":
		job = func(c *cache) error { return gatherAddons(ctx, c) }
	case len(args) == 1 && args[0] == "released":
		job = func(c *cache) error { return gatherReleased(ctx, c) }
	case len(args) == 1 && args[0] == arm64:
		job = func(c *cache) error { return gatherARM64(ctx, c) }
	case len(args) > 1 && args[0] == "gather":
		if runtime.GOOS != "linux" {
			return errors.New("the lab's artifacts can only be gathered on Linux")
		}
		versions, err := parseVersions(args[1:])
		if err != nil {
			return err
		}
		job = func(c *cache) error { return gather(ctx, c, slipway, versions) }
	default:
		return errors.New("usage: artifacts gather VERSION... | linter | vault | s3 | helm | tofu | upstream-tests | addons | released | arm64")
	}

	dir, err := downloads.Root()
	if err != nil {
		return err
	}
	c, err := openCache(ctx, dir, os.Stderr)
	if err != nil {
		return err
	}
	defer c.close()
	return job(c)
}

func parseVersions(args []string) ([]release.Version, error) {
	var versions []release.Version
	for _, arg := range args {
		v, err := release.ParseVersion(arg)
		if err == nil {
			_, err = companionsOf(v)
		}
		if err != nil {
			return nil, err
		}
		versions = append(versions, v)
	}
	return versions, nil
}

// command is a program to run, quietly unless it fails.
type command struct {
	dir  string
	env  []string
	args []string
}

func (c command) run(ctx context.Context) error {
	_, err := c.output(ctx)
	return err
}

// output returns what the program printed on its standard output.
func (c command) output(ctx context.Context) (string, error) {
	var stdout, stderr strings.Builder
	cmd := exec.CommandContext(ctx, c.args[0], c.args[1:]...)
	cmd.Dir, cmd.Env = c.dir, append(os.Environ(), c.env...)
	// An interrupt lets the program remove its own temporary files.
	cmd.Cancel = func() error { return cmd.Process.Signal(os.Interrupt) }
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	if err := cmd.Run(); err != nil {
		return "", fmt.Errorf("%s: %w\n%s%s", cmd, err, &stdout, &stderr)
	}
	return stdout.String(), nil
}
