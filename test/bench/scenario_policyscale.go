//go:build bench

package main

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"log"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"syscall"
)

const fewPods, manyPods = 500, 5000

// measurePolicyScale runs the real pod network's daemon as one node of a made-up cluster, at two sizes in turn.
func measurePolicyScale(ctx context.Context, r *rig) ([]figure, error) {
	var few, many nodeCosts
	for run := 1; run <= r.runs; run++ {
		for _, side := range []struct {
			pods  int
			costs *nodeCosts
		}{{fewPods, &few}, {manyPods, &many}} {
			c, err := r.measureLoneNode(ctx, side.pods)
			if err != nil {
				return policyScaleFigures(few, many), fmt.Errorf("%d pods, run %d: %w", side.pods, run, err)
			}
			log.Printf("policy-scale %d/%d: %d pods: updates in %s, amid changes in %s, with %.0f MiB", run, r.runs, side.pods,
				milliseconds.describe(c.Quiet), milliseconds.describe(c.Busy), slices.Max(c.PeakMiB))
			side.costs.add(c)
		}
	}
	return policyScaleFigures(few, many), nil
}

func policyScaleFigures(few, many nodeCosts) []figure {
	size := fmt.Sprintf(", %d pods and %d policies", manyPods, manyPolicies)
	beside := func(title string, u unit, large, small samples) figure {
		return figure{title: title + size, unit: u, slipway: large, peerName: fmt.Sprintf("%d pods", fewPods), peer: small, target: 12}
	}
	const update, memory = "A node's update", "Peak memory of the pod network"
	amid := fmt.Sprintf(", while %d pods a second are replaced", replacedPerSecond)
	return []figure{
		{title: update + size, unit: milliseconds, slipway: many.Quiet, target: 1000},
		{title: update + size + amid, unit: milliseconds, slipway: many.Busy, target: 1000},
		{title: memory + size, unit: mebibytes, slipway: many.PeakMiB, target: 100},
		beside(update, milliseconds, many.Quiet, few.Quiet),
		beside("Processor time of a start and the updates", seconds, many.Processor, few.Processor),
		beside(memory, mebibytes, many.PeakMiB, few.PeakMiB),
	}
}

// measureLoneNode has a child do the work, since only a whole process can be put in other namespaces.
func (r *rig) measureLoneNode(ctx context.Context, pods int) (costs nodeCosts, _ error) {
	self, err := os.Executable()
	if err != nil {
		return costs, err
	}
	dir, err := os.MkdirTemp(r.work, "node-")
	if err != nil {
		return costs, err
	}
	if err := r.settle(ctx, idleHostsLoad); err != nil {
		return costs, err
	}
	child := exec.CommandContext(ctx, self, loneNodeCommand, dir, strconv.Itoa(pods))
	child.SysProcAttr = &syscall.SysProcAttr{Unshareflags: syscall.CLONE_NEWNET | syscall.CLONE_NEWNS}
	child.Cancel = func() error { return child.Process.Signal(syscall.SIGTERM) }
	clock := r.narrator()
	var result bytes.Buffer
	said := &transcript{line: func(line string) { clock.say("node", line) }}
	child.Stdout, child.Stderr = &result, said
	if err := child.Run(); err != nil {
		return costs, fmt.Errorf("%w\n%s", err, said.all)
	}
	err = json.Unmarshal(result.Bytes(), &costs)
	return costs, err
}
