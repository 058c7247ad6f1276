//go:build bench

package main

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/slipway-k8s/slipway/internal/lab"
	"github.com/slipway-k8s/slipway/internal/lib/wait"
)

const (
	knockerPod = "knocker"
	// The results of an attempt to connect, as the workload prints them.
	open, shut = "open", "shut"
	// steadyKnocks in a row must agree, so that a lost packet does not pass for a policy.
	steadyKnocks = 30
)

// knock is one attempt to connect. The lab's hosts have this machine's clock.
type knock struct {
	result string
	began  time.Time
}

// knockLog follows a pod that connects to the server a hundred times a second.
type knockLog struct {
	stop func()

	mu     sync.Mutex
	knocks []knock
	// broken says why no more can be expected.
	broken error
}

func (p *podPair) startKnocking(ctx context.Context) (*knockLog, error) {
	if _, err := p.startPod(ctx, knockerPod, lab.ControlPlane, "knock", p.serverAt(admittedPort)); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(ctx)
	var following sync.WaitGroup
	l := &knockLog{stop: func() {
		cancel()
		following.Wait()
	}}
	following.Go(func() {
		var complaint bytes.Buffer
		follow := kubectl("logs", "--follow", knockerPod)
		_, err := p.lab.Exec(ctx, p.hosts(lab.ControlPlane)[0].Name, follow, nil, &transcript{line: l.add}, &complaint)
		if err != nil {
			complaint.WriteString(err.Error())
		}
		l.mu.Lock()
		defer l.mu.Unlock()
		l.broken = fmt.Errorf("the knocker's log ended: %s", &complaint)
	})
	return l, nil
}

func (l *knockLog) add(line string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	var result string
	var millis int64
	if _, err := fmt.Sscan(line, &result, &millis); err != nil {
		l.broken = fmt.Errorf("the knocker printed %q: %w", line, err)
		return
	}
	l.knocks = append(l.knocks, knock{result, time.UnixMilli(millis)})
}

// timeTurn returns the milliseconds from the start of a write to the first knock that has the new result for good.
func (l *knockLog) timeTurn(ctx context.Context, to string, write func(context.Context) error) (float64, error) {
	from := map[string]string{open: shut, shut: open}[to]
	if _, err := l.awaitSteady(ctx, from, time.Now()); err != nil {
		return 0, fmt.Errorf("before the write: %w", err)
	}
	began := time.Now()
	if err := write(ctx); err != nil {
		return 0, err
	}
	turned, err := l.awaitSteady(ctx, to, began)
	return 1000 * turned.Sub(began).Seconds(), err
}

func (l *knockLog) awaitSteady(ctx context.Context, result string, since time.Time) (first time.Time, err error) {
	err = wait.For(ctx, 50*time.Millisecond, time.Minute, func(string) {}, func(context.Context) (string, error) {
		l.mu.Lock()
		defer l.mu.Unlock()
		var steady bool
		if first, steady = steadySince(l.knocks, result, since); steady {
			return "", l.broken
		}
		return "the server's port does not stay " + result, l.broken
	})
	return first, err
}

// steadySince returns when the closing run of knocks with a result began, and whether it is long enough. Earlier knocks do not count.
func steadySince(knocks []knock, result string, since time.Time) (first time.Time, steady bool) {
	run := 0
	for _, k := range slices.Backward(knocks) {
		if k.result != result || k.began.Before(since) {
			break
		}
		first, run = k.began, run+1
	}
	return first, run >= steadyKnocks
}
