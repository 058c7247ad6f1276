package podnet

import (
	"context"
	"fmt"
	"log/slog"
	"net/netip"
	"os"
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

	// plans has one for each family. It is nil until there is an answer.
	plans []plan
	// ends has each node's primary address, at which its tunnel ends.
	ends map[string]netip.Addr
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
	nodes, known := k.nodes.snapshot()
	if !known {
		return
	}
	k.plans, k.ends = nil, make(map[string]netip.Addr, len(nodes))
	for _, config := range families(k.config) {
		k.plans = append(k.plans, makePlan(config, nodes))
	}
	for _, n := range nodes {
		k.ends[n.Name] = n.like(k.config.Address).Address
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
	for _, config := range families(k.config) {
		note(ensureMasquerade(config.PodCIDR, k.log))
	}
	if k.plans == nil {
		// Without an answer no route can be called stale.
		return nil, append(problems, errNoAnswer)
	}
	var own []netip.Prefix
	covered := map[string]int{}
	for _, p := range k.plans {
		if problems = append(problems, p.problems...); p.own.IsValid() {
			own = append(own, p.own)
		}
		for _, name := range p.names {
			if covered[name]++; covered[name] == len(k.plans) {
				names = append(names, name)
			}
		}
	}
	whole := len(own) == len(k.plans)
	if whole {
		// This comes before the routes: the old range may now be another node's.
		note(dropStaleAddresses(bridgeName, own, k.log))
	}
	have, others, err := listRoutes()
	if err != nil {
		return nil, append(problems, err)
	}
	ways := chooseWays(k.plans, k.ends, others)
	problems = append(problems, ways.problems...)
	mtu, mtuErr := mtuOf(k.config.Address)
	if note(mtuErr); len(ways.peers) > 0 {
		mtu -= overhead(k.config.Address)
	}
	if mtuErr == nil {
		note(tunnel{k.config.Address, mtu, own, ways.peers}.ensure(k.log))
	}
	problems = append(problems, ensureRoutes(have, ways.routes, k.log)...)
	if whole && mtuErr == nil {
		// This comes last, because it lets pods start.
		note(k.ensureCNI(own, mtu))
	}
	return names, problems
}

func (k *keeper) ensureCNI(pods []netip.Prefix, mtu int) error {
	if k.config.Yield && hasOtherNetwork(k.config.CNIConfig) {
		return os.RemoveAll(k.config.CNIConfig)
	}
	data, err := renderCNI(mtu, pods...)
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
