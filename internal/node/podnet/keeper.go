package podnet

import (
	"context"
	"fmt"
	"log/slog"
	"net/netip"
	"time"

	"github.com/slipway-k8s/slipway/internal/resident"
)

const (
	// checkPeriod is how long damage done by others can go unrepaired.
	checkPeriod = 5 * time.Second
	// firstRetry follows a pass that left problems, and doubles up to checkPeriod.
	firstRetry = 100 * time.Millisecond
)

// keeper makes the host match the latest known answer.
type keeper struct {
	config resident.PodNetworkConfig
	nodes  *nodeSet
	health *health
	log    *slog.Logger

	// plan is nil until there is an answer.
	plan *plan
}

func (k *keeper) run(ctx context.Context, changed <-chan struct{}) {
	k.replan()
	retry := firstRetry
	for {
		names, problems := k.converge()
		if reason, news := k.health.set(names, problems); news && reason == "" {
			k.log.Info("pod network is in place")
		} else if news {
			k.log.Warn("pod network is incomplete", "reason", reason)
		}
		wait := checkPeriod
		if len(problems) > 0 {
			wait, retry = retry, min(2*retry, checkPeriod)
		} else {
			retry = firstRetry
		}
		select {
		case <-ctx.Done():
			return
		case <-changed:
			k.replan()
		case <-time.After(wait):
		}
	}
}

func (k *keeper) replan() {
	if nodes, known := k.nodes.snapshot(); known {
		k.plan = new(makePlan(k.config, nodes))
	}
}

// converge makes one pass over all that the host should have, and writes only
// what differs. One part's failure does not hold back the others.
func (k *keeper) converge() (names []string, problems []error) {
	note := func(err error) {
		if err != nil {
			problems = append(problems, err)
		}
	}
	note(ensureMasquerade(k.config.PodCIDR, k.log))
	if k.plan == nil {
		// Without an answer no route can be called stale.
		return nil, append(problems, errNoAnswer)
	}
	problems = append(problems, k.plan.problems...)
	if k.plan.own.IsValid() {
		// This comes before the routes: the old range may now be another node's.
		note(dropStaleAddresses(k.plan.own, k.log))
	}
	problems = append(problems, ensureRoutes(k.plan.routes, k.log)...)
	if k.plan.own.IsValid() {
		// This comes last, because it lets pods start.
		note(k.ensureCNI(k.plan.own))
	}
	return k.plan.names, problems
}

func (k *keeper) ensureCNI(pods netip.Prefix) error {
	mtu, err := mtuOf(k.config.Address)
	if err != nil {
		return err
	}
	data, err := renderCNI(pods, mtu)
	if err != nil {
		return err
	}
	written, err := ensureFile(k.config.CNIConfig, data, 0o644)
	if err != nil {
		return fmt.Errorf("write the CNI configuration: %w", err)
	}
	if written {
		k.log.Info("CNI configuration written", "pods", pods, "mtu", mtu)
	}
	return nil
}
