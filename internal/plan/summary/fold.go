package summary

import (
	"slices"

	"github.com/slipway-k8s/slipway/internal/lib/lists"
)

// A Row is the same work on some hosts.
type Row struct {
	Mark  Mark
	Hosts Hosts
	// AtOnce is the most hosts that a rollout takes at a time. It is zero for work that is not rolled out.
	AtOnce int
	// Queued says that the queue decides when each host has its turn.
	Queued bool
	Deeds  []Deed
}

// A group is a row in the making.
type group struct {
	nodes      []string
	disruptive bool
	queued     bool
	atOnce     int
	deeds      []Deed
}

// fold gives equal visits one row, where that leaves the order true.
func fold(all []visit, census census) []Row {
	var groups []*group
	batched := slices.ContainsFunc(all, func(v visit) bool { return v.atOnce > 1 && census.isWorker(v.node) })
	for _, v := range all {
		g := joinable(groups, v, census)
		// The control plane goes one at a time, and must not seem to share the workers' pace.
		if g != nil && batched && v.disruptive && census.isWorker(v.node) != census.isWorker(g.nodes[0]) {
			g = nil
		}
		if g == nil {
			g = &group{disruptive: v.disruptive, queued: v.queued, deeds: slices.Clone(v.deeds)}
			groups = append(groups, g)
		} else {
			for i, deed := range v.deeds {
				g.deeds[i].Bytes += deed.Bytes
				g.deeds[i].Causes = lists.Distinct(slices.Concat(g.deeds[i].Causes, deed.Causes))
			}
		}
		if !slices.Contains(g.nodes, v.node) {
			g.nodes = append(g.nodes, v.node)
		}
		g.atOnce = max(g.atOnce, v.atOnce)
	}
	return lists.Map(joinNeighbours(groups), func(g *group) Row { return g.row(census) })
}

func (g *group) row(census census) Row {
	row := Row{Mark: g.deeds[len(g.deeds)-1].mark, Hosts: census.hosts(g.nodes), Deeds: g.deeds}
	if len(g.nodes) > 1 {
		row.Queued, row.AtOnce = g.queued, min(g.atOnce, len(g.nodes))
	}
	return row
}

// joinable returns the earlier group that a visit belongs to, or nil. Work that stops nothing runs side by
// side, and joins any such work since the last disruption. Workers that get different restarts take their
// turns in a mixed order, and join across each other. Everything else joins only the group right before it.
func joinable(groups []*group, v visit, census census) *group {
	for _, g := range slices.Backward(groups) {
		repeats := v.disruptive && slices.Contains(g.nodes, v.node)
		if g.disruptive != v.disruptive || repeats {
			return nil
		}
		if slices.EqualFunc(g.deeds, v.deeds, Deed.same) {
			return g
		}
		amongWorkers := census.isWorker(v.node) && census.isWorker(g.nodes[len(g.nodes)-1])
		if v.disruptive && !amongWorkers {
			return nil
		}
	}
	return nil
}

// joinNeighbours makes one group of "install containerd" and "install kubelet" on the same hosts.
func joinNeighbours(groups []*group) []*group {
	var joined []*group
	for _, g := range groups {
		if last := len(joined) - 1; last >= 0 && joined[last].takesDeedOf(g) {
			joined[last].deeds = appendDeeds(joined[last].deeds, g.deeds)
		} else {
			joined = append(joined, g)
		}
	}
	return joined
}

func (g *group) takesDeedOf(other *group) bool {
	simple := !g.disruptive && !other.disruptive && len(g.deeds) == 1 && len(other.deeds) == 1
	ownCauses := len(g.deeds[0].Causes)+len(other.deeds[0].Causes) > 0
	sameHosts := slices.Equal(slices.Sorted(slices.Values(g.nodes)), slices.Sorted(slices.Values(other.nodes)))
	return simple && !ownCauses && sameHosts && g.deeds[0].takesObjectsOf(other.deeds[0])
}
