//go:build bench

package main

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/slipway-k8s/slipway/internal/lab"
	"github.com/slipway-k8s/slipway/internal/lib/wait"
)

// probeSilence is the longest that a running probe prints nothing: twice its
// timeout for a write.
const probeSilence = 10 * time.Second

// startProbe runs `workload write` on the first worker, and returns once a write
// has succeeded.
func (r *rig) startProbe(ctx context.Context) error {
	worker := r.hosts(lab.Worker)[0]
	if err := r.importWorkload(ctx, worker); err != nil {
		return err
	}
	objects, err := render("probe.yaml", worker.Name)
	if err != nil {
		return err
	}
	if _, err := r.kubectlUntilDone(ctx, objects, "apply", "--filename=-"); err != nil {
		return err
	}
	return wait.For(ctx, 500*time.Millisecond, 2*time.Minute, func(string) {}, func(ctx context.Context) (string, error) {
		last, err := r.probeLog(ctx, "--tail=1")
		if err != nil || strings.HasPrefix(last, "ok ") {
			return "", err
		}
		return fmt.Sprintf("a successful write of the probe, whose last line is %q", last), nil
	})
}

func (r *rig) probeLog(ctx context.Context, flags ...string) (string, error) {
	return r.kubectlUntilDone(ctx, nil, append([]string{"logs", "daemonset/write-probe"}, flags...)...)
}

type writeCount struct{ failed, tried int }

// countWrites counts the probe's writes from a moment until now.
func (r *rig) countWrites(ctx context.Context, from time.Time) (writeCount, error) {
	until := time.Now()
	lines, err := r.probeLog(ctx)
	if err != nil {
		return writeCount{}, err
	}
	return parseProbeLog(lines, from, until)
}

// parseProbeLog refuses a log that does not span the whole time, in which
// failures could be missing.
func parseProbeLog(lines string, from, until time.Time) (count writeCount, err error) {
	var first, last time.Time
	for line := range strings.Lines(lines) {
		var result string
		var millis int64
		if _, err := fmt.Sscan(line, &result, &millis); err != nil {
			return count, fmt.Errorf("the probe printed %q: %w", line, err)
		}
		if last = time.UnixMilli(millis); first.IsZero() {
			first = last
		}
		if last.Before(from) || last.After(until) {
			continue
		}
		if count.tried++; result != "ok" {
			count.failed++
		}
	}
	if first.After(from) || until.Sub(last) > probeSilence {
		return count, errors.New("the probe did not run all the time")
	}
	return count, nil
}
