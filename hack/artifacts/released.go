package main

import (
	"context"
	"path/filepath"
)

// releasedCommit is the last release, whose clusters and files the tests hand to the current build.
const releasedCommit = "88ad1d4"

// gatherReleased builds that release from this repository's history.
func gatherReleased(ctx context.Context, c *cache) error {
	return c.install(ctx, part{
		name: "released", inputs: []string{releasedCommit}, files: []string{"slipway", "slipway-node"},
		make: func(ctx context.Context, dir, work string) error {
			archive := filepath.Join(work, "source.tar")
			version := "-X github.com/slipway-k8s/slipway/internal/release.slipwayVersion=" + releasedCommit
			for _, step := range []command{
				{args: []string{"git", "archive", "--output", archive, releasedCommit}},
				{dir: work, args: []string{"tar", "--extract", "--file", archive}},
				{dir: work, env: []string{"CGO_ENABLED=0"}, args: []string{"go", "build", "-ldflags", "-s -w " + version, "-o", dir, "./cmd/..."}},
			} {
				if err := step.run(ctx); err != nil {
					return err
				}
			}
			return nil
		},
	}, "released")
}
