package plan

import (
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"time"

	"github.com/slipway-k8s/slipway/internal/layout"
	"github.com/slipway-k8s/slipway/internal/pki"
	"github.com/slipway-k8s/slipway/internal/spec"
)

// The preflight's checks that hold hosts against each other.

// maxSkew keeps any two clocks within the time by which certificates are backdated.
const maxSkew = pki.MaxBackdate / 2

// skewedClocks trusts the clock that most others agree with, and among equals the workstation's.
func skewedClocks(hosts []*surveyed) []Refusal {
	clocks := []time.Duration{0}
	for _, h := range hosts {
		clocks = append(clocks, h.Ahead)
	}
	var right time.Duration
	most := 0
	for _, clock := range clocks {
		agreeing := 0
		for _, other := range clocks {
			if (other - clock).Abs() <= maxSkew {
				agreeing++
			}
		}
		if agreeing > most {
			right, most = clock, agreeing
		}
		if most == len(clocks) {
			break
		}
	}
	var refusals []Refusal
	judge := func(node, name string, clock time.Duration) {
		if off := clock - right; off.Abs() > maxSkew {
			direction := "ahead of"
			if off < 0 {
				direction = "behind"
			}
			refusals = append(refusals, Refusal{CodeUnfitHost, node,
				fmt.Sprintf("the clock of %s is %s %s the others, so certificates would not be valid everywhere", name, off.Abs().Round(time.Second), direction),
				"Set it, and keep it right: timedatectl set-ntp true"})
		}
	}
	judge("", "this workstation", 0)
	for _, h := range hosts {
		if h.managed || h.isControlPlane() {
			judge(h.Name, h.Name, h.Ahead)
		}
	}
	return refusals
}

// newPaths are the connections that a new host is at either end of.
func newPaths(peers []*Host, network spec.Network) []Path {
	hosts := slices.DeleteFunc(slices.Clone(peers), func(h *Host) bool { return !slices.Contains(h.facts.System.Addresses, h.IP()) })
	var paths []Path
	add := func(from, to *Host, port uint16) {
		if isNew(from) || isNew(to) {
			paths = append(paths, Path{from.IP(), netip.AddrPortFrom(to.IP(), port), isNew(to) || port == layout.TunnelPort})
		}
	}
	for _, cp := range hosts {
		if !cp.isControlPlane() {
			continue
		}
		for _, other := range hosts {
			if isSameMachine(other, cp) {
				continue
			}
			add(other, cp, layout.APIServerPort)
			add(cp, other, layout.KubeletPort)
			routed := len(other.facts.OnLink) > 0 && !sharesSubnet(other, cp.IP())
			if network.CNI != spec.None && (routed || network.Tunnel == spec.Always) {
				if add(other, cp, layout.TunnelPort); !other.isControlPlane() {
					add(cp, other, layout.TunnelPort)
				}
			}
			if other.isControlPlane() {
				add(other, cp, layout.EtcdPeerPort)
			}
		}
	}
	return paths
}

// blockedPaths has one finding for each port, with all the hosts that cannot reach it.
// A lost control plane must be able to come back while a worker is cut off from it.
func blockedPaths(v *View, paths []Path, blocked map[Path]string) (needed, dispensable []Refusal) {
	at := map[netip.Addr]*Host{}
	for _, h := range v.reachable {
		at[h.IP()] = h
	}
	spares := func(cp, worker *Host) bool {
		return !worker.isControlPlane() && !isNew(worker) && (v.policy.Revives || v.bootstrapped && v.isVoter(cp))
	}
	from, why := map[netip.AddrPort][]*Host{}, map[netip.AddrPort]string{}
	for _, path := range paths {
		if problem := blocked[path]; problem != "" {
			from[path.To], why[path.To] = append(from[path.To], at[path.From]), problem
		}
	}
	for _, port := range slices.SortedFunc(maps.Keys(from), netip.AddrPort.Compare) {
		to, protocol := at[port.Addr()], "TCP"
		if (Path{To: port}).Tunnel() {
			protocol = "UDP"
		}
		r := Refusal{CodeUnfitHost, to.Name,
			fmt.Sprintf("%s cannot be reached at %s from %s: %s", to.Name, port, baseNames(namesOf(from[port])), why[port]),
			fmt.Sprintf("Open %s port %d in the firewalls of these hosts, and between them", protocol, port.Port())}
		if slices.ContainsFunc(from[port], func(h *Host) bool { return !spares(h, to) && !spares(to, h) }) {
			needed = append(needed, r)
		} else {
			dispensable = append(dispensable, r)
		}
	}
	return needed, dispensable
}

// lopsidedZones finds a zone whose loss would cost the quorum, while other zones live on.
func lopsidedZones(v *View) []Refusal {
	zones, members := map[string]bool{}, map[string][]*Host{}
	for _, h := range v.hosts {
		if h.Zone != "" && !h.removed {
			zones[h.Zone] = true
		}
	}
	for _, h := range v.controlPlane {
		members[h.Zone] = append(members[h.Zone], h)
	}
	all := len(v.controlPlane)
	for zone := range zones { // at most one has a majority
		if len(zones) > 1 && all > 2 && len(members[zone]) >= majority(all) {
			return []Refusal{{
				Code:   CodeUnfitHost,
				Reason: fmt.Sprintf("zone %s has %d of etcd's %d members (%s), so its loss stops the API in every zone", zone, len(members[zone]), all, baseNames(namesOf(members[zone]))),
				Remedy: "Spread the control-plane nodes over three zones",
			}}
		}
	}
	return nil
}
