//go:build bench

package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"syscall"

	"github.com/slipway-k8s/slipway/internal/cli"
	"github.com/slipway-k8s/slipway/internal/model/event"
	"github.com/slipway-k8s/slipway/test/sim/fleet"
)

const (
	fewSimulated, manySimulated = 500, 5000
	// driveCommand makes this program the workstation of simulated hosts.
	driveCommand = "drive-fleet"
)

// measureFleet keeps the hosts in this process, and has a child stand in for the CLI.
func measureFleet(ctx context.Context, r *rig) ([]figure, error) {
	row := func(title string, u unit) figure {
		title = fmt.Sprintf("%s, %d simulated hosts", title, manySimulated)
		return figure{title: title, unit: u, peerName: fmt.Sprintf("%d hosts", fewSimulated), target: 11}
	}
	times, cpu, memory := row("Install, apply again and roll", seconds), row("Processor time of that", seconds), row("Peak memory in that", mebibytes)
	for run := 1; run <= r.runs; run++ {
		for _, side := range []struct {
			hosts              int
			times, cpu, memory *samples
		}{{fewSimulated, &times.peer, &cpu.peer, &memory.peer}, {manySimulated, &times.slipway, &cpu.slipway, &memory.slipway}} {
			took, child, err := r.driveFleet(ctx, side.hosts)
			if err != nil {
				return nil, err
			}
			used, peak := (child.UserTime() + child.SystemTime()).Seconds(), float64(child.SysUsage().(*syscall.Rusage).Maxrss)/1024
			log.Printf("fleet %d/%d: %d hosts in %.1f s, with %.1f s of processor time and %.0f MiB", run, r.runs, side.hosts, took, used, peak)
			*side.times, *side.cpu, *side.memory = append(*side.times, took), append(*side.cpu, used), append(*side.memory, peak)
		}
	}
	return []figure{times, cpu, memory, {title: memory.title, unit: mebibytes, slipway: memory.slipway, target: 1024}}, nil
}

func (r *rig) driveFleet(ctx context.Context, hosts int) (took float64, _ *os.ProcessState, _ error) {
	self, err := os.Executable()
	if err != nil {
		return 0, nil, err
	}
	f, err := fleet.New()
	if err != nil {
		return 0, nil, err
	}
	defer f.Close()
	socket := "@" + filepath.Base(r.work)
	listener, err := net.Listen("unix", socket)
	if err != nil {
		return 0, nil, err
	}
	defer listener.Close()
	go func() { _ = f.Serve(ctx, listener) }() // the child fails if it ends early
	if err := r.settle(ctx, idleHostsLoad); err != nil {
		return 0, nil, err
	}
	child := exec.CommandContext(ctx, self, driveCommand, socket, strconv.Itoa(hosts))
	took, err = millisecondsOf(ctx, func(context.Context) error {
		_, err := r.narrator().run(slipwayTool, child)
		return err
	})
	return took / 1000, child.ProcessState, err
}

// drive is the child: it installs the hosts, finds nothing to do, and restarts every kubelet.
func drive(socket, count string) error {
	hosts, err := strconv.Atoi(count)
	if err != nil {
		return err
	}
	cli.LimitMemory()
	const change = "rollout: {maxUnavailable: 10%}\ncomponents: {kubelet: {config: {maxPods: 100}}}"
	for i, more := range []string{"", "", change} {
		steps, err := fleet.Apply(context.Background(), fleet.Socket(socket), fleet.File(hosts, more), func(event.Event) {})
		if idle := i == 1; err != nil || idle && steps > 0 || !idle && steps < hosts {
			return errors.Join(fmt.Errorf("apply %d had %d steps", i+1, steps), err)
		}
	}
	return nil
}
