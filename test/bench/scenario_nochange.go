//go:build bench

package main

import (
	"context"
	"fmt"
	"log"
	"os/exec"
	"strings"
	"time"

	"github.com/slipway-k8s/slipway/internal/lab"
)

const noChangeRounds = 15

// measureNoChange times an apply that has nothing to do, beside the least that
// any tool must spend: a new SSH login to every host.
func measureNoChange(ctx context.Context, r *rig) ([]figure, error) {
	install := entry{timed: func(ctx context.Context) error {
		_, err := r.apply(ctx)
		return err
	}}
	if _, err := r.runEntry(ctx, install, idleHostsLoad); err != nil {
		return nil, err
	}
	if err := r.settle(ctx, idleClusterLoad); err != nil {
		return nil, err
	}
	f, err := r.compareNoChange(ctx, "no-change", noChangeRounds)
	if err != nil {
		return nil, err
	}
	return []figure{f}, nil
}

func (r *rig) compareNoChange(ctx context.Context, name string, rounds int) (figure, error) {
	f := figure{title: "Apply with no change", unit: milliseconds, peerName: "parallel `ssh HOST true`", target: 3}
	for round := 1; round <= rounds; round++ {
		apply, err := millisecondsOf(ctx, r.applyNoChange)
		if err != nil {
			return f, err
		}
		login, err := millisecondsOf(ctx, r.logInEverywhere)
		if err != nil {
			return f, err
		}
		log.Printf("%s %d/%d: slipway %.0f ms, ssh %.0f ms", name, round, rounds, apply, login)
		f.slipway, f.peer = append(f.slipway, apply), append(f.peer, login)
	}
	return f, nil
}

func millisecondsOf(ctx context.Context, work func(context.Context) error) (float64, error) {
	began := time.Now()
	err := work(ctx)
	return 1000 * time.Since(began).Seconds(), err
}

func (r *rig) applyNoChange(ctx context.Context) error {
	result, err := r.apply(ctx)
	if err == nil && !strings.Contains(result.output, "Nothing to do") {
		return fmt.Errorf("apply found something to change:\n%s", result.output)
	}
	return err
}

func (r *rig) logInEverywhere(ctx context.Context) error {
	return inParallel(ctx, r.lab.Hosts, func(ctx context.Context, h lab.Host) error {
		_, err := r.narrator().run(h.Name, exec.CommandContext(ctx, "ssh", "-F", r.lab.Path(lab.SSHConfigFile), h.Name, "true"))
		return err
	})
}
