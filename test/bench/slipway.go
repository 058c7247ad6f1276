//go:build bench

package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"runtime/debug"
	"strconv"
	"syscall"

	"github.com/slipway-k8s/slipway/internal/component"
	"github.com/slipway-k8s/slipway/internal/lab"
)

const slipwayProgram = "bin/slipway"

// outcome is what a run of the CLI left.
type outcome struct {
	output string
	// peakMiB is its peak resident memory, or this process's if that is higher.
	peakMiB float64
}

func (r *rig) slipway(ctx context.Context, args ...string) (outcome, error) {
	cmd := exec.CommandContext(ctx, slipwayProgram, args...)
	if args[0] != "lab" { // which finds its cache there
		cmd.Env = append(cmd.Environ(), "HOME="+r.work) // the user's ~/.ssh/config must not shape the figures
	}
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	output, err := r.narrator().run(slipwayTool, cmd)
	if err != nil {
		return outcome{}, err
	}
	return outcome{output, float64(cmd.ProcessState.SysUsage().(*syscall.Rusage).Maxrss) / 1024}, nil
}

// apply runs `slipway apply` on the lab's cluster file.
func (r *rig) apply(ctx context.Context, flags ...string) (outcome, error) {
	return r.slipway(ctx, append([]string{"apply", "-f", r.lab.Path(lab.ClusterFile), "--yes"}, flags...)...)
}

// forgetOwnPeak lowers this process's peak of memory to what it needs now. The
// kernel starts a child's peak at its parent's.
func forgetOwnPeak() error {
	debug.FreeOSMemory()
	return os.WriteFile("/proc/self/clear_refs", []byte("5"), 0)
}

// daemonAgents are the units in which slipway-node stays on a host.
var daemonAgents = []string{component.Balancer, component.PodNetwork}

// agentPeakMiB is the highest peak of resident memory that a unit has on any host.
func (r *rig) agentPeakMiB(ctx context.Context, unit string) (float64, error) {
	var highest float64
	for _, h := range r.lab.Hosts {
		pid, err := r.exec(ctx, h, nil, "systemctl", "show", "--property=MainPID", "--value", unit)
		if err != nil {
			return 0, err
		}
		status, err := r.exec(ctx, h, nil, "cat", "/proc/"+pid+"/status")
		if err != nil {
			return 0, fmt.Errorf("%s is not running: %w", unit, err)
		}
		kib, err := strconv.ParseFloat(procNumber(status, "VmHWM"), 64)
		if err != nil {
			return 0, fmt.Errorf("%s: VmHWM of %s: %w", h.Name, unit, err)
		}
		highest = max(highest, kib/1024)
	}
	return highest, nil
}
