//go:build bench

package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"time"
)

// runTimeout bounds one tool's run, with its preparation and its checks.
const runTimeout = 20 * time.Minute

// race is a job that both tools do, from wiped hosts to a ready cluster.
type race struct {
	name, title string
	// target is the most of kubeadm's time that Slipway may take.
	target float64
	// load is what the machine settles to before the clock starts.
	load             float64
	slipway, kubeadm entry
	// goals must be met too before the clock stops.
	goals []goal
}

// entry is a tool's way through a race. Only timed is required.
type entry struct {
	// prepare gets blank hosts, before the clock starts.
	prepare func(context.Context) error
	timed   func(context.Context) error
	// inspect gets the working cluster, after the clock has stopped.
	inspect func(context.Context) error
}

// race runs the two tools in turn, as often as the options say. It returns their times, and their CPU times.
func (r *rig) race(ctx context.Context, c race) ([]figure, error) {
	f := figure{title: c.title, unit: seconds, peerName: kubeadmTool, target: c.target}
	cpu := figure{title: "CPU time of that", unit: seconds, peerName: kubeadmTool}
	sides := []struct {
		tool       string
		entry      entry
		times, cpu *samples
	}{{slipwayTool, c.slipway, &f.slipway, &cpu.slipway}, {kubeadmTool, c.kubeadm, &f.peer, &cpu.peer}}
	for run := 1; run <= r.runs; run++ {
		for _, side := range sides {
			if r.tool != "" && r.tool != side.tool {
				continue
			}
			took, err := r.runEntry(ctx, side.entry, c.load, c.goals...)
			if err != nil {
				return []figure{f, cpu}, fmt.Errorf("%s, run %d: %w", side.tool, run, err)
			}
			log.Printf("%s %d/%d: %s ready after %.1f s (it returned after %.1f s)",
				c.name, run, r.runs, side.tool, took.ready.Seconds(), took.returned.Seconds())
			*side.times, *side.cpu = append(*side.times, took.ready.Seconds()), append(*side.cpu, took.cpu.Seconds())
			r.standing = side.tool
		}
	}
	return []figure{f, cpu}, nil
}

// lap is how long a tool took to return, and its cluster to be ready, and the machine's CPU time until then.
type lap struct{ returned, ready, cpu time.Duration }

func (r *rig) runEntry(ctx context.Context, e entry, load float64, goals ...goal) (lap, error) {
	ctx, cancel := context.WithTimeout(ctx, runTimeout)
	defer cancel()
	if err := r.wipe(ctx); err != nil {
		return lap{}, err
	}
	if e.prepare != nil {
		if err := e.prepare(ctx); err != nil {
			return lap{}, err
		}
	}
	took, err := r.timeToReady(ctx, e.timed, load, goals...)
	if err != nil {
		return lap{}, err
	}
	if err := r.checkWorkload(ctx); err != nil {
		return lap{}, fmt.Errorf("the cluster was ready after %.1f s but does not work: %w", took.ready.Seconds(), err)
	}
	if e.inspect != nil {
		if err := e.inspect(ctx); err != nil {
			return lap{}, fmt.Errorf("inspect the cluster, which was ready after %.1f s: %w", took.ready.Seconds(), err)
		}
	}
	return took, nil
}

// timeToReady times a tool until its goals are met and the cluster is ready.
func (r *rig) timeToReady(ctx context.Context, tool func(context.Context) error, load float64, goals ...goal) (lap, error) {
	j, err := newJudge(r)
	if err != nil {
		return lap{}, err
	}
	defer j.close()
	if err := r.settle(ctx, load); err != nil {
		return lap{}, err
	}
	before, err := readCPUTicks()
	if err != nil {
		return lap{}, err
	}
	clock := r.narrator()
	if err := tool(ctx); err != nil {
		return lap{}, err
	}
	returned := time.Since(clock.began)
	err = j.awaitReady(ctx, goals, func(missing string) { clock.say("judge", missing) })
	after, unread := readCPUTicks()
	return lap{returned, time.Since(clock.began), time.Duration(after.working-before.working) * cpuTick}, errors.Join(err, unread)
}
