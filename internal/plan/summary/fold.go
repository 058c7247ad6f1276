package summary

import (
	"maps"
	"slices"

	"github.com/slipway-k8s/slipway/internal/plan"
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

// A visit is work on one host. A disruptive one has all that the host goes through before the next has its turn.
type visit struct {
	// node is empty for work on the cluster.
	node       string
	disruptive bool
	queued     bool
	batch      int
	deeds      []Deed
}

func visits(steps []plan.Step, describe func(plan.Step) []Deed) []visit {
	var all []visit
	for _, step := range steps {
		deeds := describe(step)
		if len(deeds) == 0 {
			continue
		}
		if last := len(all) - 1; last >= 0 && all[last].continuesWith(step) {
			all[last].deeds = appendDeeds(all[last].deeds, deeds)
			continue
		}
		all = append(all, visit{step.Node, step.Disruptive(), step.OfQueue(), step.Batch(), deeds})
	}
	return all
}

// continuesWith says that a step finishes what a host's turn began, as a restart does a drain.
func (v visit) continuesWith(step plan.Step) bool {
	if !v.disruptive || v.node != step.Node {
		return false
	}
	onlyDrained := len(v.deeds) == 1 && v.deeds[0].Verb == drainVerb
	return step.Installs || step.Disruptive() && onlyDrained
}

// appendDeeds makes one deed of neighbours with the same verb.
func appendDeeds(deeds, more []Deed) []Deed {
	deeds = slices.Clone(deeds)
	for _, deed := range more {
		if last := len(deeds) - 1; last >= 0 && deeds[last].takesObjectsOf(deed) {
			deeds[last].Objects, deeds[last].Causes = union(deeds[last].Objects, deed.Objects), union(deeds[last].Causes, deed.Causes)
		} else {
			deeds = append(deeds, deed)
		}
	}
	return deeds
}

func (d Deed) takesObjectsOf(other Deed) bool {
	return d.Verb == other.Verb && d.Noun == other.Noun && len(d.Objects) > 0
}

func (d Deed) same(other Deed) bool {
	return d.Verb == other.Verb && d.Noun == other.Noun && slices.Equal(d.Objects, other.Objects)
}

// A group is a row in the making.
type group struct {
	nodes      []string
	disruptive bool
	queued     bool
	// batches counts the nodes in each.
	batches map[int]int
	deeds   []Deed
}

// fold gives equal visits one row, where that leaves the order true.
func fold(all []visit, census census) []Row {
	var groups []*group
	for _, v := range all {
		g := joinable(groups, v, census)
		if g == nil {
			g = &group{disruptive: v.disruptive, queued: v.queued, batches: map[int]int{}, deeds: slices.Clone(v.deeds)}
			groups = append(groups, g)
		} else {
			for i, deed := range v.deeds {
				g.deeds[i].Bytes, g.deeds[i].Causes = g.deeds[i].Bytes+deed.Bytes, union(g.deeds[i].Causes, deed.Causes)
			}
		}
		if g.nodes = union(g.nodes, []string{v.node}); v.batch != 0 {
			g.batches[v.batch]++
		}
	}
	var rows []Row
	for _, g := range joinNeighbours(groups) {
		row := Row{Mark: g.deeds[len(g.deeds)-1].mark, Hosts: census.hosts(g.nodes), Queued: g.queued && len(g.nodes) > 1, Deeds: g.deeds}
		if len(g.batches) > 0 && len(g.nodes) > 1 {
			row.AtOnce = slices.Max(slices.Collect(maps.Values(g.batches)))
		}
		rows = append(rows, row)
	}
	return rows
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

// union keeps the order.
func union(a, b []string) []string {
	all := slices.Clip(a)
	for _, item := range b {
		if !slices.Contains(all, item) {
			all = append(all, item)
		}
	}
	return all
}
