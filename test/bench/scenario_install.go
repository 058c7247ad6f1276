//go:build bench

package main

import (
	"context"
	"slices"
)

// The limits of resident memory, in MiB.
const (
	cliMemoryLimit   = 300
	agentMemoryLimit = 40
)

// measureBlank times an install on blank hosts, and notes Slipway's memory in it.
func measureBlank(ctx context.Context, r *rig) ([]figure, error) {
	k, err := newKubeadm(ctx, r, r.bundle)
	if err != nil {
		return nil, err
	}
	cli := figure{title: "Peak memory of the CLI", unit: mebibytes, target: cliMemoryLimit}
	agents := make([]figure, len(daemonAgents))
	for i, name := range daemonAgents {
		agents[i] = figure{title: "Peak memory of " + name, unit: mebibytes, target: agentMemoryLimit}
	}
	times, err := r.race(ctx, race{
		name: "blank", title: "Blank hosts to ready", target: 0.8, load: idleHostsLoad,
		slipway: entry{
			timed: func(ctx context.Context) error {
				result, err := r.apply(ctx)
				if err == nil {
					cli.slipway = append(cli.slipway, result.peakMiB)
				}
				return err
			},
			inspect: func(ctx context.Context) error {
				for i, name := range daemonAgents {
					peak, err := r.agentPeakMiB(ctx, name)
					if err != nil {
						return err
					}
					agents[i].slipway = append(agents[i].slipway, peak)
				}
				return nil
			},
		},
		kubeadm: entry{timed: k.stageAndInstall},
	})
	return slices.Concat(times, []figure{cli}, agents), err
}

// measureStaged times an install on hosts that have the binaries, and a running
// containerd with the images.
func measureStaged(ctx context.Context, r *rig) ([]figure, error) {
	k, err := newKubeadm(ctx, r, r.bundle)
	if err != nil {
		return nil, err
	}
	apply := func(flags ...string) func(context.Context) error {
		return func(ctx context.Context) error {
			_, err := r.apply(ctx, flags...)
			return err
		}
	}
	return r.race(ctx, race{
		name: "staged", title: "Staged hosts to ready", target: 0.75, load: idleHostsLoad,
		slipway: entry{prepare: apply("--stage-only"), timed: apply()},
		kubeadm: entry{prepare: k.stageOnly, timed: k.installOnly},
	})
}
