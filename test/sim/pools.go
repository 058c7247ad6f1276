package sim

import (
	"errors"
	"maps"
	"net/netip"
	"slices"
	"time"

	"github.com/slipway-k8s/slipway/internal/lib/lists"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile"
	"github.com/slipway-k8s/slipway/internal/model/state"
	"github.com/slipway-k8s/slipway/internal/plan"
	"github.com/slipway-k8s/slipway/internal/plan/catalog"
	"github.com/slipway-k8s/slipway/internal/plan/op/pool"
	"github.com/slipway-k8s/slipway/internal/plan/planner"
)

// The promises of pools.
var (
	ErrChoice      = errors.New("a pool keeps its nodes, and takes no more than it asks for")
	ErrReplacement = errors.New("serve replaces one node at a time, and only as its own file says")
)

const (
	classLabel   = "example.com/class"
	replaceAfter = 10 * time.Minute
)

// pools are the file's two, each of which takes the machines of one class. A machine's entry.controlPlane is then its
// class, and entry.listed says that the last command has chosen it.
type pools struct {
	controlPlanes, workers int
	// replaces gives both a replaceAfter.
	replaces bool
}

func withPools(f *file) { f.pooled = true }

func roleOf(m *machine) clusterfile.Role {
	if m.entry.controlPlane {
		return clusterfile.ControlPlane
	}
	return clusterfile.Worker
}

func (p pools) count(role clusterfile.Role) int {
	if role == clusterfile.ControlPlane {
		return p.controlPlanes
	}
	return p.workers
}

// offerSpares sizes the pools to the machines that there are, and adds more.
func (w *world) offerSpares() {
	controlPlanes := len(w.all(isControlPlane))
	w.file.autoRepair, w.file.pools = true, pools{controlPlanes, len(w.machines) - controlPlanes, true}
	w.tell("+ pools %+v", w.file.pools)
	for _, controlPlane := range []bool{true, false, w.oneIn(2)} {
		w.addMachine(controlPlane)
	}
}

// addPools gives a file the pools, and the source's hosts in any order.
func (w *world) addPools(text object) {
	var hosts, asked []object
	for _, i := range w.rand.Perm(len(w.machines)) {
		if m := w.machines[i]; !m.entry.hidden {
			line := m.line()
			delete(line, "role")
			line["retired"], line["labels"] = m.entry.retired, object{classLabel: roleOf(m)}
			if m.entry.tier != "" {
				line["labels"].(object)[tierLabel] = m.entry.tier
			}
			hosts = append(hosts, line)
		}
	}
	for _, role := range []clusterfile.Role{clusterfile.Worker, clusterfile.ControlPlane} {
		p := object{"name": role, "role": role, "count": w.file.pools.count(role), "selector": classLabel + "=" + string(role)}
		if w.file.pools.replaces {
			p["replaceAfter"] = replaceAfter.String()
		}
		if w.file.pools.count(role) > 0 {
			asked = append(asked, p)
		}
	}
	text["nodes"], text["pools"] = hosts, asked
}

// glance observes some hosts, outside any run.
func (w *world) glance(nodes []clusterfile.Node) map[netip.Addr]state.Fact[state.Host] {
	r := &run{world: w, command: &command{}, connected: map[*machine]bool{}}
	for _, n := range nodes {
		r.connect(w.at(n.IP()))
	}
	return r.observeHosts(r.contacted...)
}

// choose lets the pools choose, as each command does before it takes the lock.
func (w *world) choose(file *clusterfile.Cluster, rejoin []netip.Addr) *clusterfile.Cluster {
	seen := state.Cluster{Hosts: map[netip.Addr]state.Fact[state.Host]{}}
	for nodes := pool.ToSurvey(file, seen); len(nodes) > 0; nodes = pool.ToSurvey(file, seen) {
		maps.Copy(seen.Hosts, w.glance(nodes))
	}
	chosen := must(pool.Choose(file, seen, lists.Map(rejoin, netip.Addr.String)))
	w.list(chosen)
	if _, recorded := seen.Records(clusterName); recorded != nil {
		w.checkChoice(*recorded, chosen.Choice().Members)
	}
	return chosen
}

func (w *world) list(c *clusterfile.Cluster) {
	for _, m := range w.machines {
		m.entry.listed = slices.ContainsFunc(c.Nodes, func(n clusterfile.Node) bool { return n.Name == m.name })
	}
}

func (w *world) checkChoice(recorded state.Membership, members map[string]string) {
	sizes := map[clusterfile.Role]int{}
	for _, m := range w.machines {
		if members[m.name] != "" {
			sizes[roleOf(m)]++
		}
	}
	for _, m := range w.machines {
		switch r, chosen := lists.Find(recorded.Nodes, func(r state.MembershipNode) bool { return r.Name == m.name }), members[m.name] != ""; {
		case r.Pool != "" && !r.Removed && !chosen:
			w.breach(ErrChoice, "%s has lost its place", m)
		case r.Name != "" || !chosen || m.disk.Identity != nil:
		case m.entry.retired || !m.reachable():
			w.breach(ErrChoice, "%s is chosen, and is retired or cannot be reached", m)
		case sizes[roleOf(m)] > w.file.pools.count(roleOf(m)):
			w.breach(ErrChoice, "%s is chosen for a pool that is full", m)
		}
	}
}

// onRecord are the machines that the newest record has in the cluster.
func (w *world) onRecord() []*machine {
	nodes := w.newestMembership().Nodes
	return w.all(func(m *machine) bool {
		return slices.ContainsFunc(nodes, func(r state.MembershipNode) bool { return r.Name == m.name && !r.Removed })
	})
}

// poolStory has nodes fail or retire under serve -f.
func (w *world) poolStory() {
	if !w.file.pooled { // Its nodes have had roles of their own so far.
		w.file.pooled = true
		w.offerSpares()
		w.tell("> apply")
		_ = w.perform(&command{killOdds: pick(w, 0, 3)}) // Whatever it leaves is what serve finds.
	}
	w.onlyOutages = true
	if w.oneIn(2) {
		w.loseOneNode()
	} else {
		w.loseNodes()
	}
	w.noteRemovals()
	w.file.pools.replaces = false
	for _, m := range w.machines {
		m.entry.hidden, m.entry.retired = false, false
	}
	for _, m := range w.all(func(m *machine) bool { return m.removal != notRemoved }) {
		w.addMachine(m.entry.controlPlane)
	}
}

// loseOneNode has a single fault, which serve must put right however often it is killed.
func (w *world) loseOneNode() {
	members := w.onRecord()
	old, healthy := pick(w, members...), lists.All(members, w.isWell)
	if survives := !old.entry.controlPlane || w.file.pools.controlPlanes >= 3; survives && w.oneIn(2) {
		w.strike(w.powerCut, old)
	} else {
		w.tell("+ %s is retired", old)
		old.entry.retired = true
	}
	hasSpare := w.any(func(m *machine) bool { return m.disk.Identity == nil && m.reachable() && roleOf(m) == roleOf(old) }) != nil
	hasSecondFault := w.any(func(m *machine) bool { return m.blocked && roleOf(m) == roleOf(old) }) != nil
	for round := range 12 {
		kills := 0
		if round < 6 {
			kills = pick(w, 0, 3, 10)
		}
		w.servePools(command{killOdds: kills})
	}
	now := w.onRecord()
	replaced := !slices.Contains(now, old) && len(now) == len(members) && lists.All(now, w.isWell)
	if replaceable := healthy && hasSpare && !hasSecondFault; replaceable && !replaced {
		w.breach(ErrConvergence, "serve was to replace %s, and has left %v", old, now)
	}
}

// isWell goes by the hosts alone, whatever the last command has chosen.
func (w *world) isWell(m *machine) bool {
	node := w.api.nodes[m.name]
	return m.reachable() && node != nil && node.Ready && !node.CordonedBySlipway && (!m.entry.controlPlane || w.servesAPI(m))
}

// loseNodes has any faults, also of the source, and an operator who steps in.
func (w *world) loseNodes() {
	w.file.pools.replaces = !w.oneIn(8)
	for round := range 8 {
		m := pick(w, w.onRecord()...)
		switch dice := w.rand.IntN(16); {
		case round == 0 && dice < 10, dice == 0:
			w.strike(w.powerCut, m)
		case round == 0, dice == 1:
			m.entry.retired = !m.entry.retired
			w.tell("+ %s is retired: %v", m, m.entry.retired)
		case dice == 2 && !m.entry.controlPlane:
			m.entry.hidden = !m.entry.hidden
			w.tell("+ the source leaves out %s: %v", m, m.entry.hidden)
		case dice == 3:
			w.fault()
		case dice == 4:
			w.heal()
		case dice == 5:
			w.tell("> apply")
			_ = w.perform(w.newCommand()) // It may be refused or fail, as long as it keeps the promises.
		}
		w.servePools(command{killOdds: pick(w, 0, 0, 10), trouble: w.oneIn(6)})
	}
}

// servePools is a round of serve -f: the duties that any serve has, and then a stage of a replacement.
func (w *world) servePools(mood command) {
	w.now = w.now.Add(replaceAfter / 2)
	keeper := &command{}
	if w.serve(keeper, 1); keeper.recorded == nil || w.broken != nil {
		return
	}
	var due *pool.Replacement
	keeper.errand = &errand{work: func(r *run) error {
		if !r.followsRecord() {
			return nil
		}
		var notes []plan.Note
		if due, notes = pool.Due(w.parse(), r.goal, r.state); due != nil && due.Spare.Name == "" {
			maps.Copy(r.state.Hosts, w.glance(due.Candidates(r.state)))
			due.Spare = lists.Find(due.Spares(r.state), func(clusterfile.Node) bool { return true })
		}
		for _, note := range notes {
			w.tell("  %s", note.Message)
		}
		return nil
	}}
	if _ = w.perform(keeper); due != nil && due.Spare.Name != "" {
		w.runStage(mood, *due, keeper.goal)
	}
}

func (w *world) runStage(c command, due pool.Replacement, applied plan.Goal) {
	w.tell("> serve replaces %s with %s, as %q: %s", due.Old.Name, due.Spare.Name, due.Reason, due.Stage)
	operation := catalog.ForJoining(due)
	c.abandoned, c.spare, c.goal = true, w.at(due.Spare.IP()), plan.Goal{Cluster: due.Cluster(), Catalog: allBundles}
	c.goal.Applied = must(plan.NewApplied(c.goal.Cluster, applied.Applied.Artifacts))
	c.recorded = map[*machine]clusterfile.Node{}
	if due.Stage == pool.Leave {
		operation, c.goal, c.remove = catalog.ForLeaving(due), applied, w.at(due.Old.IP())
		c.recorded[c.remove] = due.Old
		w.checkMayLeave(c.remove, c.spare)
	}
	for _, node := range c.goal.Cluster.Nodes {
		c.recorded[w.at(node.IP())] = node
	}
	w.list(c.goal.Cluster)
	c.errand = &errand{settle: func(*run) planner.Operation { return operation }, check: func(r *run) {
		if r.remove != nil && r.leftOf(r.remove) != "" {
			r.breach(ErrTruth, "%s: %s", r.remove, r.leftOf(r.remove))
		} else if r.remove == nil && !r.isWell(r.spare) {
			r.breach(ErrTruth, "the spare %s does not work", r.spare)
		}
	}}
	if _ = w.perform(&c); c.remove != nil { // A daemon has no result.
		c.remove.lingers = false
	}
	underWay := lists.Filter(w.newestMembership().Nodes, func(r state.MembershipNode) bool { return r.Replaces != "" })
	if len(underWay) > 1 {
		w.breach(ErrReplacement, "%v are all under way", underWay)
	}
}

// checkMayLeave holds a removal that is about to begin against what is true in the world.
func (w *world) checkMayLeave(old, spare *machine) {
	members := w.onRecord()
	isDown := func(m *machine) bool { return m != spare && (w.api.nodes[m.name] == nil || !w.api.nodes[m.name].Ready) }
	node, repair := w.api.nodes[old.name], w.newestQueue().Find(old.name)
	longDown := isDown(old) && (node == nil || w.now.Sub(node.Since) >= replaceAfter)
	switch failed := longDown && repair != nil && repair.Stage == state.GivenUp; {
	case !w.file.pools.replaces:
		w.breach(ErrReplacement, "%s leaves a pool without replaceAfter", old)
	case !slices.Contains(members, old): // It is on record, and only has to be finished.
	case slices.ContainsFunc(members, func(m *machine) bool { return m.entry.hidden }):
		w.breach(ErrReplacement, "%s leaves while the source has shrunk", old)
	case !failed && !old.entry.retired:
		w.breach(ErrReplacement, "%s leaves, and has neither failed nor retired", old)
	case len(lists.Filter(members, isDown)) > 1:
		w.breach(ErrReplacement, "%s leaves while %v are down", old, lists.Filter(members, isDown))
	case !isDown(old) && (!w.isWell(spare) || !old.reachable()):
		w.breach(ErrReplacement, "%s is at work, and leaves unseen or before %s works", old, spare)
	}
}
