//go:build bench

package main

import (
	"context"
	"fmt"
	"log"
	"time"
)

const (
	manyPolicies = 500
	changeRounds = 5
)

// measurePolicy times changes of policy between two real pods, and then compares their traffic with and without policies.
func measurePolicy(ctx context.Context, r *rig) ([]figure, error) {
	pair, err := r.startPodPair(ctx)
	if err != nil {
		return nil, err
	}
	defer pair.judge.close()
	changes, err := pair.timeChanges(ctx)
	if err != nil {
		return changes, err
	}
	traffic, err := pair.compareTraffic(ctx)
	return append(changes, traffic...), err
}

// policyChange is a pair of writes, of which one shuts the client out and the other lets it in again.
type policyChange struct {
	among      string
	prepare    func(context.Context) error
	shut, open func(context.Context) error
}

func (p *podPair) timeChanges(ctx context.Context) (figures []figure, _ error) {
	knocks, err := p.startKnocking(ctx)
	if err != nil {
		return nil, err
	}
	defer knocks.stop()
	const lone, admitting = 0, manyPolicies - 1
	creating := func(n int) func(context.Context) error {
		return func(ctx context.Context) error { return p.createPolicy(ctx, n) }
	}
	deleting := func(n int) func(context.Context) error {
		return func(ctx context.Context) error { return p.deletePolicy(ctx, n) }
	}
	for _, c := range []policyChange{
		{"as the only policy", p.removePolicies, creating(lone), deleting(lone)},
		{fmt.Sprintf("among %d policies", manyPolicies), p.imposePolicies, deleting(admitting), creating(admitting)},
	} {
		measured, err := p.timeChange(ctx, c, knocks)
		if figures = append(figures, measured...); err != nil {
			return figures, err
		}
	}
	// The knocks must not run beside the traffic that is measured next.
	_, err = p.kubectlUntilDone(ctx, nil, "delete", "pod", knockerPod, "--ignore-not-found")
	return figures, err
}

func (p *podPair) timeChange(ctx context.Context, c policyChange, knocks *knockLog) ([]figure, error) {
	if err := c.prepare(ctx); err != nil {
		return nil, err
	}
	if err := p.settle(ctx, probedClusterLoad); err != nil {
		return nil, err
	}
	figures := []figure{
		{title: "Policy change to the first refused connection, " + c.among, unit: milliseconds, target: 2000},
		{title: "Policy change to the first connection let through again, " + c.among, unit: milliseconds, target: 2000},
	}
	for round := 1; round <= changeRounds; round++ {
		refused, err := knocks.timeTurn(ctx, shut, c.shut)
		if err != nil {
			return figures, err
		}
		admitted, err := knocks.timeTurn(ctx, open, c.open)
		if err != nil {
			return figures, err
		}
		log.Printf("policy %d/%d, %s: refused after %.0f ms, let through after %.0f ms", round, changeRounds, c.among, refused, admitted)
		figures[0].slipway, figures[1].slipway = append(figures[0].slipway, refused), append(figures[1].slipway, admitted)
	}
	return figures, nil
}

// compareTraffic alternates between no policy and many. Only a connection's first packet
// goes through the policies, so the rate of new connections is shown too.
func (p *podPair) compareTraffic(ctx context.Context) ([]figure, error) {
	with := fmt.Sprintf(", with %d policies", manyPolicies)
	throughput := figure{title: "Pod-to-pod throughput" + with, unit: megabits, peerName: "none", target: 0.9, atLeast: true}
	connections := figure{title: "New connections, one after another" + with, unit: perSecond, peerName: "none"}
	sides := []struct {
		policies                int
		prepare                 func(context.Context) error
		throughput, connections *samples
	}{
		{manyPolicies, p.imposePolicies, &throughput.slipway, &connections.slipway},
		{0, p.removePolicies, &throughput.peer, &connections.peer},
	}
	rounds := 3 * p.runs
	for round := 1; round <= rounds; round++ {
		for _, side := range sides {
			streamed, connected, err := p.measureTraffic(ctx, side.prepare)
			if err != nil {
				return []figure{throughput, connections}, err
			}
			log.Printf("policy %d/%d: %.0f Mbit/s and %.0f connections a second with %d policies",
				round, rounds, streamed, connected, side.policies)
			*side.throughput, *side.connections = append(*side.throughput, streamed), append(*side.connections, connected)
		}
	}
	return []figure{throughput, connections}, nil
}

func (p *podPair) measureTraffic(ctx context.Context, prepare func(context.Context) error) (streamed, connected float64, err error) {
	if err := prepare(ctx); err != nil {
		return 0, 0, err
	}
	if err := p.settle(ctx, idleClusterLoad); err != nil {
		return 0, 0, err
	}
	if streamed, err = p.rate(ctx, "stream", 3*time.Second); err != nil {
		return 0, 0, err
	}
	connected, err = p.rate(ctx, "reconnect", time.Second)
	return streamed, connected, err
}
