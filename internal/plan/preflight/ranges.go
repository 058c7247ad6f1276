package preflight

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/slipway-k8s/slipway/internal/model/clusterfile/networking"
	"github.com/slipway-k8s/slipway/internal/model/state"
	"github.com/slipway-k8s/slipway/internal/plan"
)

// clusterRange is one of the ranges that pods or Services get their addresses from.
type clusterRange struct {
	key string
	netip.Prefix
	ofServices bool
	// routedByOthers says that the operator's own pod network may have routes within it.
	routedByOthers bool
}

func clusterRanges(n networking.Network) []clusterRange {
	var ranges []clusterRange
	for _, p := range n.PodCIDRs {
		ranges = append(ranges, clusterRange{"network.podCIDRs", p, false, n.CNI == networking.None})
	}
	for _, p := range n.ServiceCIDRs {
		ranges = append(ranges, clusterRange{"network.serviceCIDRs", p, true, n.KubeProxy == networking.None})
	}
	return ranges
}

// overlaps finds what the host needs to reach, and could not once the cluster has its ranges. A route to far more than a
// range, as to all of 10.0.0.0/8, is only shadowed in part, and perhaps in none that is in use.
func overlaps(h *surveyed) (certain, possible []plan.Refusal) {
	for _, r := range clusterRanges(h.file.Network) {
		var hidden, shadowed []string
		for _, route := range h.Routes {
			switch {
			case !route.To.Overlaps(r.Prefix) || r.isMeant(route, isNew(h.Host)):
			case !route.Gateway:
				hidden = append(hidden, fmt.Sprintf("the network %s on %s", route.To, route.Link))
			case route.To.Bits() >= r.Bits():
				hidden = append(hidden, "a route to "+route.To.String())
			default:
				shadowed = append(shadowed, "a route to "+route.To.String())
			}
		}
		for _, server := range h.Nameservers {
			if r.Contains(server) && server != h.file.Network.DNSAddress() {
				hidden = append(hidden, "the name server "+server.String())
			}
		}
		certain, possible = append(certain, r.clash(h, hidden)...), append(possible, r.clash(h, shadowed)...)
	}
	return certain, possible
}

// isMeant says that a route is there for the cluster's sake.
func (r clusterRange) isMeant(route state.Route, newHost bool) bool {
	// A host without a default route needs one like this to reach Services.
	if route.To == r.Prefix && r.ofServices && !route.Connected {
		return true
	}
	inside := route.To.Bits() >= r.Bits()
	return r.routedByOthers && inside && (route.Gateway || !newHost)
}

func (r clusterRange) clash(h *surveyed, things []string) []plan.Refusal {
	if len(things) == 0 {
		return nil
	}
	const shown = 3
	things = slices.Compact(things)
	return []plan.Refusal{plan.Refuse(plan.CodeUnfitHost, h.Name,
		fmt.Sprintf("%s has %s, which %s (%s) overlaps", h.Name, strings.Join(things[:min(shown, len(things))], " and "), r.key, r.Prefix),
		"The cluster would take those addresses for its own. Choose another range before the first apply, or else renumber that network")}
}
