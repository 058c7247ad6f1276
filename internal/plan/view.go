package plan

import (
	"cmp"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/slipway-k8s/slipway/internal/component"
	"github.com/slipway-k8s/slipway/internal/layout"
	"github.com/slipway-k8s/slipway/internal/spec"
	"github.com/slipway-k8s/slipway/internal/state"
)

const caPath = layout.CACert

// view is one round's picture of the cluster, for the rules to read.
type view struct {
	*Planner
	state state.Cluster
	run   Run
	busy  map[Key]bool
	// disrupted hosts have a disruptive step at work, and get no other.
	disrupted map[netip.Addr]bool

	// hosts are in order of role and name, whatever their order in the file.
	hosts     []*host
	reachable []*host
	// managed hosts are those that this run brings in line.
	managed []*host
	// controlPlane are those that the file gives that role, unless removed.
	controlPlane []*host
	// target is the host to remove, or nil.
	target *host

	// cluster is the identity of a host with the newest keys; nil while all are blank.
	cluster      *state.Identity
	generation   int
	bootstrapped bool
	// applied and roster are the newest records on any host, or nil.
	applied *state.Applied
	roster  *state.Roster
	// removals has the names that the roster keeps out.
	removals map[string]bool
	// queue is the newest too, and underWay has its entries that disrupt their node now.
	queue    state.Queue
	underWay map[string]state.QueueEntry

	// course is what hosts are rendered from: recordedCourse, or for a new cluster the goal.
	course         state.Course
	recordedCourse *state.Course
	// due is a hop that the goal calls for and the course does not have yet, or nil.
	due *state.Hop
	// offCourse says why no hop leads to the goal, or is nil.
	offCourse *Refusal
	// paused says that the course stands still for a step that is set aside.
	paused bool

	// These are filled in on first use.
	shared      *sharedInput
	knownVoters []state.Member
	knownDown   []string
	knownBroken map[string][]string
	byName      map[string][]*host
}

// host is a node of the file with what is known about it.
type host struct {
	*spec.Node
	// facts is nil for a host that could not be observed, and cause says why.
	facts *state.Host
	cause error
	// unrecorded stands in for facts on a host that has lost its ledger, and is nil on any other.
	unrecorded *state.Host
	// removed says that the roster keeps it out.
	removed bool
	// lost says that the operator has confirmed it to be off.
	lost bool
	// wanted says that this run is meant for it, and managed that it can be, too.
	wanted, managed bool
	// rendering is filled in on first use.
	rendering *rendering
}

func newHost(n *spec.Node, fact state.Fact[state.Host]) *host {
	if facts := fact.Get(); facts != nil && facts.Remains != nil {
		return &host{Node: n, unrecorded: facts}
	}
	return &host{Node: n, facts: fact.Get(), cause: fact.Cause()}
}

// IP spares a copy of the node.
func (h *host) IP() netip.Addr { return h.Address.First() }

func (h *host) isControlPlane() bool { return h.Role == spec.ControlPlane }

// outranks says that a host's word on the keys counts for more than another identity.
// A removed host may have made a stage that no other has heard of.
func (h *host) outranks(other *state.Identity) bool {
	switch id := h.facts.Identity; {
	case id.Generation != other.Generation:
		return id.Generation > other.Generation
	case id.ControlPlane != other.ControlPlane:
		return id.ControlPlane
	default:
		return id.Serial > other.Serial && !h.removed
	}
}

func (h *host) member() state.Member { return state.Member{Name: h.Name, Address: h.IP()} }

func (h *host) serves(process string) bool {
	return h.facts != nil && h.facts.Processes[process].Healthy
}

func (h *host) step(component, reason string, actions ...Action) Step {
	return Step{Node: h.Name, Host: h.IP(), Component: component, Reason: reason, Impact: None, Actions: actions}
}

// NodeName is the name in the file, or else the one that the host goes by.
func NodeName(n spec.Node, facts *state.Host, roster *state.Roster) string {
	switch {
	case n.Name != "":
		return n.Name
	case facts != nil && facts.Identity != nil:
		return facts.Identity.Node // a host that is renamed stays the same Node
	case facts != nil && facts.Kubeadm != nil:
		return facts.Kubeadm.Node
	}
	if roster != nil {
		if i := slices.IndexFunc(roster.Nodes, func(r state.RosterNode) bool { return r.Address == n.IP() }); i >= 0 {
			return roster.Nodes[i].Name
		}
	}
	if facts == nil {
		return n.IP().String()
	}
	return strings.ToLower(facts.System.Hostname)
}

func (p *Planner) newView(s state.Cluster, run Run) *view {
	v := &view{Planner: p, state: s, run: run, busy: map[Key]bool{}, disrupted: map[netip.Addr]bool{}, knownBroken: map[string][]string{}}
	for _, step := range run.Running {
		v.busy[step.Key()] = true
		if step.Disruptive() {
			v.disrupted[step.Host] = true
		}
	}
	v.applied, v.roster = s.Records(p.goal.Cluster.Name)
	v.generation = s.Generation(p.goal.Cluster.Name)
	v.queue, v.underWay = s.Queue(p.goal.Cluster.Name), map[string]state.QueueEntry{}
	for _, e := range v.queue.Entries {
		if e.UnderWay() {
			v.underWay[e.Node] = e
		}
	}
	v.addHosts()
	for _, h := range v.hosts {
		if h.isControlPlane() && !h.removed && !h.lost {
			v.controlPlane = append(v.controlPlane, h)
		}
		if h.facts == nil {
			continue
		}
		v.reachable = append(v.reachable, h)
		if _, seen := p.began[h.IP()]; !seen {
			p.began[h.IP()], p.nodeless[h.IP()] = h.facts.Now, v.lacksNode(h)
		}
		if h.managed {
			v.managed = append(v.managed, h)
		}
		name := p.goal.Cluster.Name
		if id := h.facts.Identity; id != nil && (!h.removed || id.Cluster == name) {
			if v.cluster == nil || v.cluster.Cluster != name && id.Cluster == name || id.Cluster == name && h.outranks(v.cluster) {
				v.cluster = id
			}
			v.bootstrapped = v.bootstrapped || id.Bootstrapped
		}
	}
	v.explainLostLedgers()
	v.plot()
	v.paused = slices.ContainsFunc(run.Failed, v.pausesUpgrade)
	return v
}

func (v *view) addHosts() {
	file, gone := v.goal.Cluster, map[netip.Addr]bool{}
	removed := map[string]bool{}
	for _, r := range v.recorded().Nodes {
		if r.Removed {
			removed[r.Name] = true
		}
	}
	v.removals = removed
	for i := range file.Nodes {
		n := &file.Nodes[i]
		h := newHost(n, v.state.Hosts[n.IP()])
		if n.Name == "" {
			h.Node = new(*n)
			h.Name = NodeName(*n, h.facts, v.roster)
		}
		if h.removed = removed[h.Name] && !slices.Contains(v.goal.Rejoin, n.IP()); h.removed {
			gone[n.IP()] = true
		}
		if target := v.goal.Remove; target != nil && n.IP() == target.IP() && h.Name == target.Name {
			v.target = h
		}
		v.hosts = append(v.hosts, h)
	}
	if target := v.goal.Remove; target != nil && v.target == nil {
		v.target = newHost(target, v.state.Hosts[target.IP()])
		v.target.removed = removed[target.Name]
		if heir := v.heirOf(v.target); heir != nil {
			v.target.facts, v.target.unrecorded, v.target.cause = nil, nil, fmt.Errorf("its address now belongs to %s", heir.Name)
		}
		v.hosts = append(v.hosts, v.target)
	}
	slices.SortFunc(v.hosts, func(a, b *host) int {
		return cmp.Or(cmp.Compare(a.Role, b.Role), cmp.Compare(a.Name, b.Name), a.IP().Compare(b.IP()))
	})

	// The same pointer for the same nodes, so that renderings stay cached.
	if v.members == nil || !maps.Equal(v.gone, gone) {
		members := *file
		members.Nodes = slices.DeleteFunc(slices.Clone(file.Nodes), func(n spec.Node) bool { return gone[n.IP()] })
		v.members, v.gone = &members, gone
	}
	for _, h := range v.hosts {
		h.lost = v.goal.Restore != nil && h.facts == nil && slices.Contains(v.goal.Restore.Lost, h.Name)
		h.wanted = !h.removed && !h.lost && !h.InMaintenance() && h != v.target && v.selects(h)
		setUp := h.facts != nil && h.facts.Identity != nil && h.facts.Identity.Generation == v.generation
		h.managed = h.wanted && h.facts != nil && (setUp || !v.goal.narrow() && !v.goal.Unattended) && (!v.goal.Unattended || !v.underWay[h.Name].UnderWay())
	}
}

// heirOf returns the node that the file lists at an unlisted node's address, or nil.
func (v *view) heirOf(h *host) *host {
	if i := slices.IndexFunc(v.hosts, func(other *host) bool { return other != h && other.IP() == h.IP() }); i >= 0 {
		return v.hosts[i]
	}
	return nil
}

func (v *view) selects(h *host) bool {
	if v.goal.Restart != nil {
		return slices.Contains(v.goal.Restart.Hosts, h.IP())
	}
	if v.goal.Selector == nil {
		return true
	}
	return !h.isControlPlane() && (h.facts == nil || !h.retiring()) && v.goal.Selector.Matches(v.labelsOf(h))
}

// labelsOf has those of the file and of the Node.
func (v *view) labelsOf(h *host) labels.Set {
	var system state.System
	if h.facts != nil {
		system = h.facts.System
	}
	have := Remark(v.node(h).Marks, component.NodeMarks(v.members, *h.Node, system)).Labels
	have[corev1.LabelHostname] = h.Name
	return have
}

// node returns the zero value for a Node that is not there, or not known.
func (v *view) node(h *host) state.Node {
	if api := v.state.API.Get(); api != nil {
		return api.Nodes[h.Name]
	}
	return state.Node{}
}

// holds says that a host can be seen to have this cluster's identity.
func (v *view) holds(h *host) bool {
	return h.facts != nil && h.facts.Identity != nil && v.cluster != nil && h.facts.Identity.ClusterID == v.cluster.ClusterID
}

// isCurrent says that a host has the identity of the cluster as it is since the last restore.
func (v *view) isCurrent(h *host) bool {
	return v.holds(h) && h.facts.Identity.Generation == v.generation
}

func (v *view) recorded() state.Roster {
	if v.roster == nil {
		return state.Roster{}
	}
	return *v.roster
}

// recordedRemoved says that the roster has a host's removal, even if it is to rejoin.
func (v *view) recordedRemoved(h *host) bool {
	return v.removals[h.Name]
}

// founders are the members that the cluster was, or will be, bootstrapped with.
func (v *view) founders() []state.Member {
	if v.cluster != nil {
		return v.cluster.Founders
	}
	var members []state.Member
	for _, h := range v.controlPlane {
		if !h.InMaintenance() {
			members = append(members, h.member())
		}
	}
	return members
}

func (v *view) founderHosts() []*host {
	return slices.DeleteFunc(slices.Clone(v.controlPlane), func(h *host) bool { return !slices.Contains(v.founders(), h.member()) })
}

// voters are etcd's own word, or while it is down the last that was recorded. The
// file has no say: a line deleted from it is still a member.
func (v *view) voters() []state.Member {
	etcd := v.state.Etcd.Get()
	switch {
	case etcd == nil && v.roster != nil:
		return v.roster.Voters
	case etcd == nil || !v.bootstrapped && slices.ContainsFunc(etcd.Members, func(m state.EtcdMember) bool { return m.Name == "" }):
		return v.founders() // a founder that has not started yet has no name
	}
	if v.knownVoters == nil {
		for _, m := range etcd.Members {
			if !m.Learner {
				v.knownVoters = append(v.knownVoters, m.Member)
			}
		}
	}
	return slices.Clip(v.knownVoters)
}

func (v *view) isVoter(h *host) bool {
	return slices.ContainsFunc(v.voters(), func(m state.Member) bool { return v.hostOf(m) == h })
}

func majority(voters int) int { return voters/2 + 1 }

// hostOf returns nil for a member that the file does not list. It goes by name,
// since an address can change, except for a member that has none yet.
func (v *view) hostOf(m state.Member) *host {
	if named := v.named(m.Name); named != nil {
		return named[0]
	}
	if m.Name != "" {
		return nil
	}
	for _, h := range v.hosts {
		if h.IP() == m.Address {
			return h
		}
	}
	return nil
}

// named has more than one host only for a file that is refused.
func (v *view) named(name string) []*host {
	if v.byName == nil {
		v.byName = make(map[string][]*host, len(v.hosts))
		for _, h := range v.hosts {
			v.byName[h.Name] = append(v.byName[h.Name], h)
		}
	}
	return v.byName[name]
}

func names(hosts []*host) []string {
	out := make([]string, len(hosts))
	for i, h := range hosts {
		out[i] = h.Name
	}
	return out
}
