//go:build bench

package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/slipway-k8s/slipway/internal/lib/wait"
)

// The share of the processors' time below which the machine counts as settled.
const (
	idleHostsLoad   = 0.15
	idleClusterLoad = 0.40
	// probedClusterLoad leaves room for the write probe.
	probedClusterLoad = 0.55
)

// settle writes out dirty pages and waits for the load to fall, so that no
// measurement pays for what came before it. If the load stays, the report says so.
func (r *rig) settle(ctx context.Context, load float64) error {
	syscall.Sync()
	var before cpuTicks
	err := wait.For(ctx, time.Second, r.settleFor, func(string) {}, func(context.Context) (string, error) {
		now, err := readCPUTicks()
		since := before
		before = now
		if err != nil || since == (cpuTicks{}) {
			return "a second reading of the load", err
		}
		if busy := 1 - (now.idle-since.idle)/(now.all-since.all); busy > load {
			return fmt.Sprintf("the processors are %.0f%% busy", 100*busy), nil
		}
		return "", nil
	})
	if errors.Is(err, wait.ErrTimeout) {
		log.Println("warning: the machine did not settle:", err)
		r.disturbed++
	} else if err != nil {
		return err
	}
	return forgetOwnPeak()
}

// cpuTicks is the processors' time since boot. Waiting for the disk is not idle.
type cpuTicks struct{ idle, working, all float64 }

const cpuTick = 10 * time.Millisecond

func readCPUTicks() (cpuTicks, error) {
	stat, err := os.ReadFile("/proc/stat")
	if err != nil {
		return cpuTicks{}, err
	}
	var user, nice, system, idle, iowait, irq, softirq float64
	if _, err := fmt.Sscanf(string(stat), "cpu %f %f %f %f %f %f %f", &user, &nice, &system, &idle, &iowait, &irq, &softirq); err != nil {
		return cpuTicks{}, fmt.Errorf("read /proc/stat: %w", err)
	}
	working := user + nice + system + irq + softirq
	return cpuTicks{idle, working, working + idle + iowait}, nil
}

func describeMachine() string {
	// What cannot be read is left blank: the figures matter more.
	cpu, _ := os.ReadFile("/proc/cpuinfo")
	memory, _ := os.ReadFile("/proc/meminfo")
	kernel, _ := os.ReadFile("/proc/sys/kernel/osrelease")
	kib, _ := strconv.ParseFloat(procNumber(string(memory), "MemTotal"), 64)
	return fmt.Sprintf("%d cores (%s), %.0f GiB, Linux %s", runtime.NumCPU(),
		cmp.Or(procField(string(cpu), "model name"), runtime.GOARCH), kib/(1<<20), strings.TrimSpace(string(kernel)))
}

// procField finds a value in the "name: value" lines of a file of /proc.
func procField(text, name string) string {
	for line := range strings.Lines(text) {
		if key, value, _ := strings.Cut(line, ":"); strings.TrimSpace(key) == name {
			return strings.TrimSpace(value)
		}
	}
	return ""
}

// procNumber is procField without the unit.
func procNumber(text, name string) string {
	return strings.TrimSuffix(procField(text, name), " kB")
}
