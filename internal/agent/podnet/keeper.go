package podnet

import (
	"errors"
	"fmt"
	"log/slog"
	"net/netip"
	"os"
	"sync/atomic"

	"github.com/slipway-k8s/slipway/internal/agent/sysctl"
	"github.com/slipway-k8s/slipway/internal/model/agentapi"
	"github.com/slipway-k8s/slipway/internal/model/daemon"
)

// keeper makes the host's links, routes and CNI configuration match the latest known Nodes.
type keeper struct {
	*service

	// planned is the state of nodes that plans and ends were made from.
	planned summary
	// plans has one for each family. It is nil until there is an answer.
	plans []plan
	ends  map[string]farEnd
	// silent has the nodes that there is no use in probing.
	silent map[string]bool
	bridge bridge
	// vantage is what paths are tried from. It is nil until the host has its part of the network.
	vantage atomic.Pointer[vantage]
}

func (k *keeper) pass() bool {
	k.replan()
	names, problems := k.converge()
	k.health.setNames(names)
	k.health.set(routing, problems...)
	return errors.Join(problems...) == nil
}

func (k *keeper) replan() {
	now := k.nodes.summary()
	if now == k.planned {
		return
	}
	nodes, _ := k.nodes.snapshot()
	k.planned, k.plans, k.ends, k.silent = now, nil, farEnds(k.config, nodes), map[string]bool{}
	for _, config := range families(k.config) {
		k.plans = append(k.plans, makePlan(config, nodes))
	}
	for _, n := range nodes {
		k.silent[n.Name] = n.Silent
	}
}

// converge makes one pass over all that the host should have, and writes only
// what differs. One part's failure does not hold back the others. Some of the problems may be nil.
func (k *keeper) converge() (names []string, problems []error) {
	note := func(errs ...error) { problems = append(problems, errs...) }
	if k.plans == nil {
		// Without an answer no route can be called stale.
		return nil, []error{waitingFor(nodeKind.name)}
	}
	own, names, problems := merge(k.plans)
	whole := len(own) == len(k.plans)
	if whole {
		// This comes before the routes: the old range may now be another node's.
		note(dropStaleAddresses(bridgeName, own, k.log))
		note(unannounced(k.config, k.nodes.get(k.config.Node).Tunnel))
	}
	have, others, err := listRoutes()
	if err != nil {
		return nil, append(problems, err)
	}
	ways := chooseWays(k.plans, k.ends, others)
	note(ways.problems...)
	uplink, err := uplinkOf(k.config.Address)
	if err != nil {
		return names, append(append(problems, err), ensureRoutes(have, ways.routes, k.log)...)
	}
	mtu, tunnelMTU := uplink.MTU, uplink.MTU-overhead(k.config.Address)
	// A host that has no use for the tunnel can do without one.
	if err := (tunnel{k.config.Address, tunnelMTU, own, ways.peers}).ensure(k.log); ways.tunnels() {
		mtu = tunnelMTU
		note(err)
	}
	note(ensureRoutes(have, ways.routes, k.log)...)
	note(ensureForwarding(k.config, uplink.Name, k.log))
	if whole {
		note(k.hostPods(own, mtu, samplePeers(k.config.Node, ways, k.ends, k.silent)))
	}
	return names, problems
}

// merge returns the ranges of all families, the nodes that every family covers, and all problems.
func merge(plans []plan) (own []netip.Prefix, names []string, problems []error) {
	covered := map[string]int{}
	for _, p := range plans {
		if problems = append(problems, p.problems...); p.own.IsValid() {
			own = append(own, p.own)
		}
		for _, name := range p.names {
			if covered[name]++; covered[name] == len(plans) {
				names = append(names, name)
			}
		}
	}
	return own, names, problems
}

// hostPods comes last in a pass, because it lets pods start.
func (k *keeper) hostPods(own []netip.Prefix, mtu int, peers []peer) error {
	if k.config.Yield && hasOtherNetwork(k.config.CNIConfig) {
		return os.RemoveAll(k.config.CNIConfig)
	}
	if err := k.bridge.ensure(own, mtu, k.log); err != nil {
		return err
	}
	// The configuration keeps new pods off the probe's address, so the probe follows it.
	if err := k.ensureCNI(own, mtu); err != nil || k.config.Yield {
		return err
	}
	probe, err := k.bridge.ensureProbe(k.config, own, mtu)
	if err == nil {
		k.vantage.Store(&vantage{probe, own, mtu, peers})
	}
	return err
}

func (k *keeper) ensureCNI(pods []netip.Prefix, mtu int) error {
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

// ensureForwarding undoes what a hardening file or a tool has turned off since the boot.
func ensureForwarding(config daemon.PodNetworkConfig, uplink string, log *slog.Logger) error {
	settings := map[string]string{}
	for _, family := range families(config) {
		if family.Address.Is6() {
			settings[agentapi.IPv6Forwarding], settings["net.bridge.bridge-nf-call-ip6tables"] = "1", "1"
			continue
		}
		settings[agentapi.IPv4Forwarding], settings["net.bridge.bridge-nf-call-iptables"] = "1", "1"
		// IPv4 goes by the setting of the link that a packet came in through.
		for _, link := range []string{uplink, bridgeName, tunnelName} {
			if key := sysctl.OfLink("ipv4", link, "forwarding"); sysctl.Get(key) != "" {
				settings[key] = "1"
			}
		}
	}
	changed, err := sysctl.Ensure(settings)
	if len(changed) > 0 {
		log.Info("turned on", "sysctls", changed)
	}
	return err
}
