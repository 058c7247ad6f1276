package preflight

import (
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"time"

	"github.com/slipway-k8s/slipway/internal/lib/lists"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile/networking"
	"github.com/slipway-k8s/slipway/internal/model/layout"
	"github.com/slipway-k8s/slipway/internal/model/pki"
	"github.com/slipway-k8s/slipway/internal/plan"
	"github.com/slipway-k8s/slipway/internal/plan/desired"
	"github.com/slipway-k8s/slipway/internal/plan/snapshot"
)

// The preflight's checks that compare hosts with each other.

// maxSkew keeps any two clocks within the time by which certificates are backdated.
const maxSkew = pki.MaxBackdate / 2

// skewedClocks trusts the clock that most others agree with, and among equals the workstation's.
func skewedClocks(hosts []*surveyed) []plan.Refusal {
	clocks := append([]time.Duration{0}, lists.Map(hosts, func(h *surveyed) time.Duration { return h.Ahead })...)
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
	var refusals []plan.Refusal
	judge := func(node, name string, clock time.Duration) {
		if off := clock - right; off.Abs() > maxSkew {
			direction := "ahead of"
			if off < 0 {
				direction = "behind"
			}
			skew := off.Abs().Round(time.Second)
			refusals = append(refusals, plan.Refuse(plan.CodeUnfitHost, node,
				fmt.Sprintf("the clock of %s is %s %s the others, so certificates would not be valid everywhere", name, skew, direction),
				"Set it, and keep it right: timedatectl set-ntp true"))
		}
	}
	judge("", "this workstation", 0)
	for _, h := range hosts {
		if h.Managed || h.IsControlPlane() {
			judge(h.Name, h.Name, h.Ahead)
		}
	}
	return refusals
}

// newPaths are the connections that a new host is at either end of.
func newPaths(peers []*snapshot.Host, c *clusterfile.Cluster) []plan.Path {
	hosts := lists.Filter(peers, func(h *snapshot.Host) bool { return slices.Contains(h.Facts.System.Addresses, h.IP()) })
	var paths []plan.Path
	add := func(from, to *snapshot.Host, port uint16) {
		if isNew(from) || isNew(to) {
			vacant := isNew(to) || port == layout.TunnelPort
			paths = append(paths, plan.Path{From: from.IP(), To: netip.AddrPortFrom(to.IP(), port), Vacant: vacant})
		}
	}
	for _, cp := range hosts {
		if !cp.IsControlPlane() {
			continue
		}
		for _, other := range hosts {
			if other.IsSameMachine(cp) {
				continue
			}
			add(other, cp, layout.APIServerPort)
			add(cp, other, layout.KubeletPort)
			if c.Upkeep.Runs() {
				add(cp, other, layout.ListenerPort)
			}
			routed := len(other.Facts.OnLink) > 0 && !other.SharesSubnet(cp.IP())
			if c.Network.CNI != networking.None && (routed || c.Network.Tunnel == networking.Always) {
				if add(other, cp, layout.TunnelPort); !other.IsControlPlane() {
					add(cp, other, layout.TunnelPort)
				}
			}
			if other.IsControlPlane() {
				add(other, cp, layout.EtcdPeerPort)
			}
		}
	}
	return paths
}

// blockedPaths has one finding for each port, with all the hosts that cannot reach it.
// A lost control plane must be able to come back while a worker is cut off from it.
func blockedPaths(v *desired.View, paths []plan.Path, blocked map[plan.Path]string) (needed, dispensable []plan.Refusal) {
	at := map[netip.Addr]*snapshot.Host{}
	for _, h := range v.Reachable {
		at[h.IP()] = h
	}
	spares := func(cp, worker *snapshot.Host) bool {
		return !worker.IsControlPlane() && !isNew(worker) && (v.Policy.Revives || v.Bootstrapped && v.IsVoter(cp))
	}
	from, why := map[netip.AddrPort][]*snapshot.Host{}, map[netip.AddrPort]string{}
	for _, path := range paths {
		if problem := blocked[path]; problem != "" {
			from[path.To], why[path.To] = append(from[path.To], at[path.From]), problem
		}
	}
	for _, port := range slices.SortedFunc(maps.Keys(from), netip.AddrPort.Compare) {
		to, protocol := at[port.Addr()], "TCP"
		if (plan.Path{To: port}).Tunnel() {
			protocol = "UDP"
		}
		r := plan.Refuse(plan.CodeUnfitHost, to.Name,
			fmt.Sprintf("%s cannot be reached at %s from %s: %s", to.Name, port, plan.BaseNames(snapshot.NamesOf(from[port])), why[port]),
			fmt.Sprintf("Open %s port %d in the firewalls of these hosts, and between them", protocol, port.Port()))
		if slices.ContainsFunc(from[port], func(h *snapshot.Host) bool { return !spares(h, to) && !spares(to, h) }) {
			needed = append(needed, r)
		} else {
			dispensable = append(dispensable, r)
		}
	}
	return needed, dispensable
}

// lopsidedZones finds a zone whose loss would cost the quorum, while other zones live on.
func lopsidedZones(v *desired.View) []plan.Refusal {
	zones, members := map[string]bool{}, map[string][]*snapshot.Host{}
	for _, h := range v.Hosts {
		if h.Zone != "" && !h.Removed {
			zones[h.Zone] = true
		}
	}
	for _, h := range v.ControlPlane {
		members[h.Zone] = append(members[h.Zone], h)
	}
	all := len(v.ControlPlane)
	for zone := range zones { // at most one has a majority
		if len(zones) > 1 && all > 2 && len(members[zone]) >= plan.Majority(all) {
			names := plan.BaseNames(snapshot.NamesOf(members[zone]))
			reason := fmt.Sprintf("zone %s has %d of etcd's %d members (%s)", zone, len(members[zone]), all, names)
			return []plan.Refusal{{
				Code:   plan.CodeUnfitHost,
				Reason: reason + ", so its loss stops the API in every zone",
				Remedy: "Spread the control-plane nodes over three zones",
			}}
		}
	}
	return nil
}
