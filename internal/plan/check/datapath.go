package check

import (
	"fmt"
	"slices"

	"github.com/slipway-k8s/slipway/internal/component"
	"github.com/slipway-k8s/slipway/internal/lib/lists"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile/networking"
	"github.com/slipway-k8s/slipway/internal/model/state"
	"github.com/slipway-k8s/slipway/internal/plan"
	"github.com/slipway-k8s/slipway/internal/plan/desired"
	"github.com/slipway-k8s/slipway/internal/plan/snapshot"
)

// DataPathOf returns the paths that were tried from a host. It drops the failures whose far end is down, since that end
// is reported by itself. It is nil for a host whose paths were not tried.
func DataPathOf(v *desired.View, h *snapshot.Host) *state.DataPath {
	if h.Facts == nil || h.Facts.DataPath == nil || v.Observed.API.Get() == nil {
		return nil
	}
	found := *h.Facts.DataPath
	found.Paths = lists.Filter(found.Paths, func(p state.Path) bool { return p.Works() || shouldWork(v, h, p) })
	return &found
}

func shouldWork(v *desired.View, from *snapshot.Host, p state.Path) bool {
	switch p.Kind {
	case state.ToPods:
		return slices.ContainsFunc(v.Named(p.Peer), func(h *snapshot.Host) bool { return answersProbes(v, h) })
	case state.ToService:
		// A CoreDNS that is ready has reached the API, which shows that the operator's own proxy is there.
		return v.Goal.Cluster.Network.KubeProxy != networking.None || dnsServes(v)
	default:
		return dnsServes(v) && !v.Node(from).AwaitsNetwork()
	}
}

// answersProbes goes by the Node alone for a host that this round has not looked at.
func answersProbes(v *desired.View, h *snapshot.Host) bool {
	if _, looked := v.Observed.Hosts[h.IP()]; !looked {
		return v.Node(h).Ready && !h.InMaintenance()
	}
	return !h.Removed && h.Facts != nil && h.Facts.DataPath != nil && !h.Facts.DataPath.FromHost
}

func dnsServes(v *desired.View) bool {
	return slices.ContainsFunc(v.Observed.API.Get().Pods, func(p state.Pod) bool { return p.App == component.DNSApp && p.Ready })
}

// BrokenPaths has the broken paths of each managed node that has any.
func BrokenPaths(v *desired.View) map[string][]state.Path {
	broken := map[string][]state.Path{}
	for _, h := range v.Managed {
		if found := DataPathOf(v, h); found != nil {
			if paths := slices.DeleteFunc(found.Paths, state.Path.Works); len(paths) > 0 {
				broken[h.Name] = paths
			}
		}
	}
	return broken
}

// DaemonsAnswer refuses to call a node done whose pod network passes its health check, and answers nothing else.
func DaemonsAnswer(v *desired.View) (refusals []plan.Refusal) {
	for _, h := range v.Managed {
		if h.Facts.DataPath.LacksProbe() && v.Goal.Cluster.Network.CNI != networking.None && v.Has(h, component.PodNetwork) {
			refusals = append(refusals, plan.Refuse(plan.CodeUnhealthy, h.Name,
				fmt.Sprintf("%s on %s does not answer on its socket, so no pod can start there", component.PodNetwork, h.Name),
				"slipway restart pod-network --nodes "+h.Name))
		}
	}
	return refusals
}

// PathNotes has a line for each node and kind of path. A node that reaches no other's pods
// is to blame for those that cannot reach its own, and they get no line for that.
func PathNotes(v *desired.View) []plan.Note {
	broken := BrokenPaths(v)
	cutOff := map[string]bool{}
	for _, h := range v.Managed {
		if toPods := func(p state.Path) bool { return p.Kind == state.ToPods }; slices.ContainsFunc(broken[h.Name], toPods) {
			cutOff[h.Name] = !slices.ContainsFunc(h.Facts.DataPath.Paths, func(p state.Path) bool { return toPods(p) && p.Works() })
		}
	}
	var lines []plan.Note
	for _, h := range v.Managed {
		own := slices.DeleteFunc(broken[h.Name], func(p state.Path) bool { return cutOff[p.Peer] && !cutOff[h.Name] })
		for _, kind := range state.PathKinds {
			if paths := lists.Filter(own, func(p state.Path) bool { return p.Kind == kind }); len(paths) > 0 {
				message := plan.Unreached(h.Name, h.Facts.DataPath.FromHost, paths...)
				lines = append(lines, plan.Note{Code: plan.CodePathBroken, Node: h.Name, Message: message})
			}
		}
	}
	return lines
}
