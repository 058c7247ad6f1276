package podnet

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"sync"

	"github.com/slipway-k8s/slipway/internal/agent/datapath"
	"github.com/slipway-k8s/slipway/internal/agent/firewall"
	"github.com/slipway-k8s/slipway/internal/agent/nft"
	"github.com/slipway-k8s/slipway/internal/agent/sysctl"
	"github.com/slipway-k8s/slipway/internal/model/agentapi"
	"github.com/slipway-k8s/slipway/internal/model/layout"
	"github.com/slipway-k8s/slipway/internal/model/state"
)

const (
	// sampleSize is how many nodes each one probes, so that the cost is linear in their number.
	sampleSize = 3
	// usualMTU stands in for that of a pod network which is not Slipway's.
	usualMTU = 1500
)

// peer is another node's pod range in one family.
type peer struct {
	name string
	pods netip.Prefix
	// end is where its tunnel ends, and tunnelled says that its pods are reached that way.
	end       netip.Addr
	tunnelled bool
}

// samplePeers takes the nodes that follow this one in order of name, round to the first, so
// each node is probed by as many as it probes. It adds the first of any way that those do not take.
func samplePeers(self string, w ways, ends map[string]farEnd, silent map[string]bool) []peer {
	var all []peer
	for r, name := range w.routes {
		if !silent[name] {
			all = append(all, peer{name, r.pods, ends[name].address, r.tunnel})
		}
	}
	slices.SortFunc(all, func(a, b peer) int { return cmp.Or(cmp.Compare(a.name, b.name), a.pods.Compare(b.pods)) })
	next, _ := slices.BinarySearchFunc(all, self, func(p peer, name string) int { return cmp.Compare(p.name, name) })
	var sample []peer
	chosen, taken := map[string]bool{}, map[bool]bool{}
	for _, p := range slices.Concat(all[next:], all[:next]) {
		if chosen[p.name] || len(chosen) < sampleSize || !taken[p.tunnelled] {
			sample, chosen[p.name], taken[p.tunnelled] = append(sample, p), true, true
		}
	}
	return sample
}

// vantage is what a node tries paths from.
type vantage struct {
	// probe is nil while a pod has its address.
	probe *datapath.Probe
	own   []netip.Prefix
	mtu   int
	peers []peer
}

// hasProbe takes a nil vantage.
func (v *vantage) hasProbe() bool { return v != nil && v.probe != nil }

func (v *vantage) reachesPods(ctx context.Context, p peer) error {
	return datapath.Echo(ctx, v.probe, netip.AddrPortFrom(datapath.ProbeAddress(p.pods), layout.ProbePort), v.mtu)
}

// TryPaths has the daemon try the node's paths now. Without a daemon, the host tries what it can.
func TryPaths(ctx context.Context, targets state.PathTargets) (*state.DataPath, error) {
	found := new(state.DataPath)
	err := askDaemon(ctx, pathsCall, targets, found)
	if errors.Is(err, errNoDaemon) {
		found, err = tryPaths(ctx, nil, targets, suspicions{}), nil
	}
	// What was cut short has not failed.
	return found, cmp.Or(context.Cause(ctx), err)
}

// tryPaths tries them all at once. v is nil on a node without the built-in network.
func tryPaths(ctx context.Context, v *vantage, targets state.PathTargets, known suspicions) *state.DataPath {
	found := &state.DataPath{FromHost: !v.hasProbe(), Displaced: v != nil && v.probe == nil}
	from, mtu := datapath.Source(datapath.Host{}), usualMTU
	var trials []trial
	if !found.FromHost {
		from, mtu = v.probe, v.mtu
		for _, p := range v.peers {
			path := state.Path{Kind: state.ToPods, Peer: p.name, To: datapath.ProbeAddress(p.pods)}
			trials = append(trials, trial{Path: path, tunnelled: p.tunnelled, try: func() error { return v.reachesPods(ctx, p) }})
		}
	}
	if api := targets.API; api.IsValid() {
		try := func() error { return datapath.API(ctx, from, api, mtu) }
		trials = append(trials, trial{Path: state.Path{Kind: state.ToService, To: api.Addr()}, try: try})
	}
	if dns := targets.DNS; dns.IsValid() {
		try := func() error { return datapath.DNS(ctx, from, dns, targets.Name, targets.API.Addr(), mtu) }
		trials = append(trials, trial{Path: state.Path{Kind: state.ToDNS, To: dns.Addr()}, try: try})
	}
	var running sync.WaitGroup
	for i := range trials {
		running.Go(func() { trials[i].failure = trials[i].try() })
	}
	running.Wait()
	suspect := sync.OnceValue(func() suspicions { return known.withHost(targets) })
	for _, t := range trials {
		if t.failure != nil {
			t.Problem, t.Cause = t.failure.Error(), suspect().likelyCause(t)
		}
		found.Paths = append(found.Paths, t.Path)
	}
	return found
}

// trial is a path that is being tried.
type trial struct {
	state.Path
	tunnelled bool
	try       func() error
	failure   error
}

// suspicions is what a node can see of itself that would break a path.
type suspicions struct {
	// incomplete says what the daemon has not got in place, and closed why it could not open the firewall.
	incomplete, closed string
	notForwarding      bool
	noProxyRules       bool
	// denying are the firewall's chains that drop certain packets.
	denying []string
}

// withHost adds what needs no daemon to see.
func (s suspicions) withHost(targets state.PathTargets) suspicions {
	s.notForwarding, s.denying = sysctl.Get(agentapi.IPv4Forwarding) == "0", firewall.Denying()
	if targets.Proxied {
		rules, err := firewall.FindProxyRules(nft.FamilyOf(targets.API.Addr()))
		s.noProxyRules = err == nil && rules.Missing()
	}
	return s
}

// likelyCause goes from what is certain to what is a guess.
func (s suspicions) likelyCause(t trial) string {
	switch answered := errors.As(t.failure, new(datapath.AnswerError)); {
	case answered && t.Kind == state.ToDNS:
		return "CoreDNS's configuration does not serve the cluster's names"
	case t.Kind != state.ToPods && s.noProxyRules:
		return "kube-proxy's rules are missing on this host, as after a reload of its firewall"
	case answered:
		return "another machine has that address, because the host's network overlaps the cluster's ranges"
	case errors.Is(t.failure, datapath.ErrTooBig):
		return "a link on the way has a smaller MTU than the nodes' interfaces"
	case s.notForwarding && t.To.Is4():
		return agentapi.IPv4Forwarding + " is 0 on this host"
	case s.incomplete != "":
		return "this host's pod network is incomplete: " + s.incomplete
	case s.closed != "":
		return "this host's firewall cannot be opened for the cluster: " + s.closed
	case len(s.denying) > 0:
		return "a firewall rule on this host, in " + strings.Join(s.denying, " or ")
	case t.Kind == state.ToService:
		return fmt.Sprintf("TCP port %d of the control plane is blocked, or the Service's rules on this host are out of date",
			layout.APIServerPort)
	case t.Kind == state.ToDNS:
		return "CoreDNS's pods cannot be reached, or the Service's rules on this host are out of date"
	case t.tunnelled:
		return fmt.Sprintf("UDP port %d, which the tunnel uses, is blocked between the hosts", layout.TunnelPort)
	}
	return fmt.Sprintf("the other host's firewall, or a network that drops both pod addresses and UDP port %d, which the tunnel needs",
		layout.TunnelPort)
}
