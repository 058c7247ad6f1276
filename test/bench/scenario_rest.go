//go:build bench

package main

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/slipway-k8s/slipway/internal/component"
	"github.com/slipway-k8s/slipway/internal/lab"
)

// restTime covers three rounds of each host's upkeep, once their pauses have reached the longest.
const (
	settleTime = 4 * time.Minute
	restTime   = 8 * time.Minute
)

// measureRest reads what the upkeep's two daemons take on the first control-plane host of a default cluster, with nothing due.
func measureRest(ctx context.Context, r *rig) ([]figure, error) {
	if err := r.wipe(ctx); err != nil {
		return nil, err
	}
	if _, err := r.apply(ctx); err != nil {
		return nil, err
	}
	var before, after [2]usage
	units, host := [2]string{component.Upkeep, component.Listener}, r.lab.Hosts[0]
	for _, reading := range []struct {
		wait time.Duration
		into *[2]usage
	}{{settleTime, &before}, {restTime, &after}} {
		select {
		case <-time.After(reading.wait):
		case <-ctx.Done():
			return nil, ctx.Err()
		}
		for i, unit := range units {
			var err error
			if reading.into[i], err = r.usageOf(ctx, host, unit); err != nil {
				return nil, err
			}
		}
	}
	var figures []figure
	var memory, cpu float64
	for i, unit := range units {
		share := 100 * (after[i].cpu - before[i].cpu).Seconds() / restTime.Seconds()
		title := "Memory of `" + unit + "` at rest"
		figures = append(figures, figure{title: title, unit: mebibytes, slipway: samples{after[i].residentMiB}, target: 60})
		memory, cpu = memory+after[i].residentMiB, cpu+share
	}
	return append(figures,
		figure{title: "Both together", unit: mebibytes, slipway: samples{memory}},
		figure{title: "CPU time of both", unit: percentOfCore, slipway: samples{cpu}, target: 1},
	), nil
}

var percentOfCore = unit{"% of a core", 2}

// usage is what a process holds now, and the CPU time that it and its children have had.
type usage struct {
	residentMiB float64
	cpu         time.Duration
}

func (r *rig) usageOf(ctx context.Context, h lab.Host, unit string) (u usage, _ error) {
	// It prints utime, stime, cutime and cstime, and the resident KiB.
	const script = `cd /proc/$(systemctl show --property=MainPID --value "$0") && cut -d' ' -f14-17 stat && awk '/VmRSS/ {print $2}' status`
	out, err := r.exec(ctx, h, nil, "sh", "-c", script, unit)
	fields := strings.Fields(out)
	if err != nil || len(fields) != 5 {
		return u, fmt.Errorf("read what %s takes: %q: %w", unit, out, err)
	}
	for i, field := range fields {
		n, err := strconv.Atoi(field)
		if err != nil {
			return u, err
		}
		if i < 4 {
			u.cpu += time.Duration(n) * cpuTick
		} else {
			u.residentMiB = float64(n) / 1024
		}
	}
	return u, nil
}
