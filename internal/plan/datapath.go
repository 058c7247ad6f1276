package plan

import (
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"

	"github.com/slipway-k8s/slipway/internal/component"
	"github.com/slipway-k8s/slipway/internal/spec"
	"github.com/slipway-k8s/slipway/internal/state"
)

const (
	dataPathCheck spec.Check = "data-path"
)

// PathTargets returns the Services that every node of a cluster must reach, or nil if the file waives the check.
func PathTargets(c *spec.Cluster) *state.PathTargets {
	const httpsPort, dnsPort = 443, 53
	if slices.Contains(c.Preflight.Waive, dataPathCheck) {
		return nil
	}
	targets := &state.PathTargets{Proxied: c.Network.KubeProxy != spec.None}
	// With neither kube-proxy nor CoreDNS, nothing tells whether Services are meant to work yet.
	if targets.Proxied || c.DNS.Runs() {
		targets.API = netip.AddrPortFrom(c.Network.APIAddress(), httpsPort)
	}
	if c.DNS.Runs() {
		targets.DNS, targets.Name = netip.AddrPortFrom(c.Network.DNSAddress(), dnsPort), "kubernetes.default.svc."+c.Network.DNSDomain
	}
	return targets
}

// dataPathOf returns what was found on a host, without the failures whose far end is down: that is
// reported as what it is. It is nil for a host whose paths were not tried.
func dataPathOf(v *View, h *Host) *state.DataPath {
	if h.facts == nil || h.facts.DataPath == nil || v.Observed.API.Get() == nil {
		return nil
	}
	found := *h.facts.DataPath
	found.Paths = slices.DeleteFunc(slices.Clone(found.Paths), func(p state.Path) bool { return !p.Works() && !shouldWork(v, h, p) })
	return &found
}

func shouldWork(v *View, from *Host, p state.Path) bool {
	switch p.Kind {
	case state.ToPods:
		return slices.ContainsFunc(v.named(p.Peer), func(h *Host) bool { return answersProbes(v, h) })
	case state.ToService:
		// A CoreDNS that is ready has reached the API, which shows that the operator's own proxy is there.
		return v.goal.Cluster.Network.KubeProxy != spec.None || dnsServes(v)
	default:
		return dnsServes(v) && !v.node(from).AwaitsNetwork()
	}
}

// answersProbes goes by the Node alone for a host that this round has not looked at.
func answersProbes(v *View, h *Host) bool {
	if _, looked := v.Observed.Hosts[h.IP()]; !looked {
		return v.node(h).Ready && !h.InMaintenance()
	}
	return !h.removed && h.facts != nil && h.facts.DataPath != nil && !h.facts.DataPath.FromHost
}

func dnsServes(v *View) bool {
	return slices.ContainsFunc(v.Observed.API.Get().Pods, func(p state.Pod) bool { return p.App == component.DNSApp && p.Ready })
}

// brokenPaths has those of each managed node that has any.
func brokenPaths(v *View) map[string][]state.Path {
	broken := map[string][]state.Path{}
	for _, h := range v.managed {
		if found := dataPathOf(v, h); found != nil {
			if paths := slices.DeleteFunc(found.Paths, state.Path.Works); len(paths) > 0 {
				broken[h.Name] = paths
			}
		}
	}
	return broken
}

// awaitPaths is a run's very last step, so a broken path never holds back a change that may repair it.
func awaitPaths(v *View) Verdict {
	broken := brokenPaths(v)
	if len(broken) == 0 {
		return Verdict{}
	}
	until := Carrying{map[string]state.Reach{}}
	for node, paths := range broken {
		reach := state.Reach{FromHost: v.named(node)[0].facts.DataPath.FromHost}
		for _, p := range paths {
			reach.Addresses = append(reach.Addresses, p.To)
		}
		until.Paths[node] = reach
	}
	reason := "wait for pods, Services and DNS to be reached from " + baseNames(slices.Sorted(maps.Keys(broken)))
	return Verdict{steps: []Step{{Kind: KindDataPath, Reason: reason, Impact: None, Until: until}}}
}

// Carrying holds once nodes reach the addresses that they did not.
type Carrying struct{ Paths map[string]state.Reach }

func (Carrying) Predict(c *state.Cluster, _ *state.Host) {
	for addr, fact := range c.Hosts {
		if h := fact.Get(); h != nil && h.DataPath != nil {
			repaired := *h
			repaired.DataPath = nil
			c.Hosts[addr] = state.Observed(&repaired, nil)
		}
	}
}

// pathFindings has a line for each node and kind of path. A node that reaches no other's pods
// is to blame for those that cannot reach its own, and they get no line for that.
func pathFindings(v *View) []Note {
	broken := brokenPaths(v)
	cutOff := map[string]bool{}
	for _, h := range v.managed {
		if toPods := func(p state.Path) bool { return p.Kind == state.ToPods }; slices.ContainsFunc(broken[h.Name], toPods) {
			cutOff[h.Name] = !slices.ContainsFunc(h.facts.DataPath.Paths, func(p state.Path) bool { return toPods(p) && p.Works() })
		}
	}
	var lines []Note
	for _, h := range v.managed {
		own := slices.DeleteFunc(broken[h.Name], func(p state.Path) bool { return cutOff[p.Peer] && !cutOff[h.Name] })
		for _, kind := range state.PathKinds {
			if paths := slices.DeleteFunc(slices.Clone(own), func(p state.Path) bool { return p.Kind != kind }); len(paths) > 0 {
				lines = append(lines, Note{Code: CodePathBroken, Node: h.Name, Message: Unreached(h.Name, h.facts.DataPath.FromHost, paths...)})
			}
		}
	}
	return lines
}

// muteDaemons refuses to call a node done whose pod network passes its health check, and answers nothing else.
func muteDaemons(v *View) (refusals []Refusal) {
	for _, h := range v.managed {
		if h.facts.DataPath.LacksProbe() && v.goal.Cluster.Network.CNI != spec.None && v.has(h, component.PodNetwork) {
			refusals = append(refusals, Refusal{CodeUnhealthy, h.Name,
				fmt.Sprintf("%s on %s does not answer on its socket, so no pod can start there", component.PodNetwork, h.Name),
				"slipway restart pod-network --nodes " + h.Name})
		}
	}
	return refusals
}

// Unreached describes a node's broken paths of one kind.
func Unreached(node string, fromHost bool, paths ...state.Path) string {
	var peers []string
	for _, p := range paths {
		peers = append(peers, p.Peer)
	}
	first, source := paths[0], "pods on "+node
	if first.Peer = strings.Join(distinct(peers), ", "); fromHost {
		source = node
	}
	return fmt.Sprintf("%s cannot reach %s: %s", source, first.Target(), first.Explain())
}

// displacedNotes name the nodes whose pod traffic cannot be tried yet.
func displacedNotes(v *View) []Note {
	var notes []Note
	for _, h := range v.managed {
		if found := h.facts.DataPath; found != nil && found.Displaced {
			notes = append(notes, Note{Code: CodePathUntried, Node: h.Name, PutOff: true, Message: "a pod on " + h.Name + " has the last address of the node's range, " +
				"which the probe needs. Until that pod is replaced, only the host's own way to Services and DNS is checked"})
		}
	}
	return notes
}
