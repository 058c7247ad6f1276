//go:build bench

package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"slices"
)

// reconfigurer is a tool's way to build a cluster, and to change a flag in it.
type reconfigurer struct {
	tool    string
	install func(context.Context) error
	setFlag func(context.Context, serverFlag) error
	times   *samples
}

// measureFlag times a change of an API server flag on the three control-plane
// hosts. The tools do not alternate: each makes all its runs on one cluster, and
// the one whose cluster the last scenario left on the hosts goes first.
func measureFlag(ctx context.Context, r *rig) ([]figure, error) {
	k, err := newKubeadm(ctx, r, r.bundle)
	if err != nil {
		return nil, err
	}
	install := func(ctx context.Context) error {
		_, err := r.apply(ctx)
		return err
	}
	f := figure{title: "API server flag change", unit: seconds, peerName: kubeadmTool, target: 0.4}
	sides := []reconfigurer{
		{slipwayTool, install, r.setFlag, &f.slipway},
		{kubeadmTool, k.stageAndInstall, k.setFlag, &f.peer},
	}
	if r.standing == kubeadmTool {
		slices.Reverse(sides)
	}
	for _, side := range sides {
		if ctx.Err() != nil || r.tool != "" && r.tool != side.tool {
			continue
		}
		if failure := r.changeFlags(ctx, side); failure != nil {
			err = errors.Join(err, fmt.Errorf("%s: %w", side.tool, failure))
		}
	}
	return []figure{f}, err
}

// changeFlags makes all of one tool's runs.
func (r *rig) changeFlags(ctx context.Context, side reconfigurer) error {
	if r.standing != side.tool {
		log.Printf("flag: building %s's cluster", side.tool)
		if _, err := r.runEntry(ctx, entry{timed: side.install}, idleHostsLoad); err != nil {
			return fmt.Errorf("build the cluster: %w", err)
		}
	}
	r.standing = ""
	for run := 1; run <= r.runs; run++ {
		// The default is 60 minutes.
		f := serverFlag{"event-ttl", fmt.Sprintf("%dm", 60+run)}
		limited, cancel := context.WithTimeout(ctx, runTimeout)
		took, err := r.timeToReady(limited, func(ctx context.Context) error { return side.setFlag(ctx, f) }, idleClusterLoad, r.runsEverywhere(f))
		cancel()
		if err != nil {
			return fmt.Errorf("run %d: %w", run, err)
		}
		log.Printf("flag %d/%d: %s ready after %.1f s (it returned after %.1f s)",
			run, r.runs, side.tool, took.ready.Seconds(), took.returned.Seconds())
		*side.times = append(*side.times, took.ready.Seconds())
	}
	return nil
}
