package plan

import (
	"cmp"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/slipway-k8s/slipway/internal/component"
	"github.com/slipway-k8s/slipway/internal/spec"
	"github.com/slipway-k8s/slipway/internal/state"
)

// Basis is what the snapshots of one run share.
type Basis struct {
	goal   Goal
	scope  Scope
	policy Policy
	// began has each host's time when it was first seen.
	began map[netip.Addr]time.Time
	// nodeless has the hosts that then had no Node.
	nodeless map[netip.Addr]bool
	// members is the file without its removed nodes, which are gone.
	members *spec.Cluster
	gone    map[netip.Addr]bool
}

// newBasis returns one that is not safe for concurrent use.
func newBasis(goal Goal, scope Scope, policy Policy) *Basis {
	return &Basis{goal: goal, scope: scope, policy: policy, began: map[netip.Addr]time.Time{}, nodeless: map[netip.Addr]bool{}}
}

// snapshotOf sorts out an observation for a command that changes nothing.
func snapshotOf(c *spec.Cluster, s state.Cluster) *Snapshot {
	return newBasis(Goal{Cluster: c}, Scope{}, Policy{}).newSnapshot(s, Run{})
}

// Snapshot is one observation of the cluster, sorted out by node and record.
type Snapshot struct {
	*Basis
	Observed state.Cluster
	run      Run
	// busy has what the running steps work on.
	busy map[Key]bool
	// disrupted hosts have a disruptive step at work, and get no other.
	disrupted map[netip.Addr]bool

	// hosts are in order of role and name, whatever their order in the file.
	hosts     []*Host
	reachable []*Host
	// managed hosts are those that this run brings in line.
	managed []*Host
	// controlPlane are those that the file gives that role, unless removed.
	controlPlane []*Host
	// Leaving is the host to remove, or nil.
	Leaving *Host

	// Identity is the identity of a host with the newest keys; nil while all are blank.
	Identity     *state.Identity
	generation   int
	bootstrapped bool
	// applied and roster are the newest records on any host, or nil.
	applied *state.Applied
	roster  *state.Roster
	// removals has the names that the roster keeps out.
	removals map[string]bool
	// Queued is the newest too, and underWay has its entries that disrupt their node now.
	Queued   state.Queue
	underWay map[string]state.QueueEntry

	// These are filled in on first use.
	knownVoters []state.Member
	knownDown   []string
	byName      map[string][]*Host
}

// Versions is a snapshot with the versions that the cluster runs, and the way to those of the goal.
type Versions struct {
	*Snapshot
	// course is what hosts are rendered from: recordedCourse, or for a new cluster the goal.
	course         state.Course
	recordedCourse *state.Course
	// due is a hop that the goal calls for and the course does not have yet, or nil.
	due *state.Hop
	// offCourse says why no hop leads to the goal, or is nil.
	offCourse *Refusal
	// paused says that the course stands still for a step that is set aside.
	paused bool
}

// newVersions works out the versions of a snapshot.
func newVersions(s *Snapshot) *Versions {
	v := &Versions{Snapshot: s}
	v.plot()
	v.paused = slices.ContainsFunc(v.run.Failed, v.pausesUpgrade)
	return v
}

// View is what rules read: a snapshot, its versions, and how each host differs from what it should have.
type View struct {
	*Versions
	*Viewer

	// These are filled in on first use.
	renderings  []*rendering
	shared      *sharedInput
	knownBroken map[string][]string
}

// Viewer makes the views of one run. It remembers what it has rendered, and the pods that the plan has named.
type Viewer struct {
	source         *Basis
	renderer       Renderer
	rendered       map[netip.Addr][]*rendering
	renderedAddons addonRendering
	// secrets is the digest of the file's, once it has been needed.
	secrets *string
	// contents holds each rendered file by digest, so that steps need not.
	contents map[string][]byte
	// prunes has, by node, the pods without a controller that the plan has named for its drains.
	prunes map[string][]string

	lastPeers  []string
	unreported unreported
}

// newViewer returns one that is not safe for concurrent use.
func newViewer(goal Goal, scope Scope, policy Policy) *Viewer {
	return &Viewer{
		source: newBasis(goal, scope, policy), renderer: &direct{}, rendered: map[netip.Addr][]*rendering{},
		contents: map[string][]byte{}, unreported: unreported{},
	}
}

// viewOf is the view of a plain apply.
func viewOf(goal Goal, s state.Cluster) *View {
	return newViewer(goal, Scope{}, Policy{}).newView(s, Run{})
}

// RenderWith has r render in place of the components themselves.
func (p *Viewer) RenderWith(r Renderer) { p.renderer = r }

// Content returns the bytes of a file that a step refers to.
func (p *Viewer) Content(digest string) []byte { return p.contents[digest] }

// newView looks at an observation. A host's facts must not be edited once they have been passed in: replace them.
func (p *Viewer) newView(s state.Cluster, run Run) *View {
	upgrade := newVersions(p.source.newSnapshot(s, run))
	return &View{Versions: upgrade, Viewer: p, renderings: make([]*rendering, len(upgrade.hosts)), knownBroken: map[string][]string{}}
}

// Host is a node of the file with what is known about it.
type Host struct {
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
	// index is its place among the snapshot's hosts.
	index int
}

func newHost(n *spec.Node, fact state.Fact[state.Host]) *Host {
	if facts := fact.Get(); facts != nil && facts.Remains != nil {
		return &Host{Node: n, unrecorded: facts}
	}
	return &Host{Node: n, facts: fact.Get(), cause: fact.Cause()}
}

// IP spares a copy of the node.
func (h *Host) IP() netip.Addr { return h.Address.First() }

func (h *Host) isControlPlane() bool { return h.Role == spec.ControlPlane }

// outranks says that a host's word on the keys counts for more than another identity.
// A removed host may have made a stage that no other has heard of.
func (h *Host) outranks(other *state.Identity) bool {
	switch id := h.facts.Identity; {
	case id.Generation != other.Generation:
		return id.Generation > other.Generation
	case id.ControlPlane != other.ControlPlane:
		return id.ControlPlane
	default:
		return id.Serial > other.Serial && !h.removed
	}
}

func (h *Host) member() state.Member { return state.Member{Name: h.Name, Address: h.IP()} }

func (h *Host) serves(process string) bool {
	return h.facts != nil && h.facts.Processes[process].Healthy
}

// step makes a harmless step on the host.
func (h *Host) step(kind Kind, reason string, actions ...Action) Step {
	return Step{Node: h.Name, Host: h.IP(), Kind: kind, Reason: reason, Impact: None, Actions: actions}
}

// stepOn makes a harmless step on one of the host's components.
func (h *Host) stepOn(name, reason string, actions ...Action) Step {
	step := h.step(KindComponents, reason, actions...)
	step.Names = []string{name}
	return step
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

// newSnapshot sorts out an observation.
func (p *Basis) newSnapshot(s state.Cluster, run Run) *Snapshot {
	v := &Snapshot{Basis: p, Observed: s, run: run, busy: map[Key]bool{}, disrupted: map[netip.Addr]bool{}}
	for _, step := range run.Running {
		v.busy[step.Key()] = true
		if step.Disruptive() {
			v.disrupted[step.Host] = true
		}
	}
	v.applied, v.roster = s.Records(p.goal.Cluster.Name)
	v.generation = s.Generation(p.goal.Cluster.Name)
	v.Queued, v.underWay = s.Queue(p.goal.Cluster.Name), map[string]state.QueueEntry{}
	for _, e := range v.Queued.Entries {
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
		v.hearIdentity(h)
	}
	v.explainLostLedgers()
	return v
}

// hearIdentity takes a host's identity for the cluster's, unless a better one is known.
func (v *Snapshot) hearIdentity(h *Host) {
	id, name := h.facts.Identity, v.goal.Cluster.Name
	if id == nil || h.removed && id.Cluster != name {
		return // a removed host is free to join another cluster
	}
	if v.Identity == nil || id.Cluster == name && (v.Identity.Cluster != name || h.outranks(v.Identity)) {
		v.Identity = id
	}
	v.bootstrapped = v.bootstrapped || id.Bootstrapped
}

func (v *Snapshot) addHosts() {
	file, gone := v.goal.Cluster, map[netip.Addr]bool{}
	removed := map[string]bool{}
	for _, r := range v.recordedRoster().Nodes {
		if r.Removed {
			removed[r.Name] = true
		}
	}
	v.removals = removed
	for i := range file.Nodes {
		n := &file.Nodes[i]
		h := newHost(n, v.Observed.Hosts[n.IP()])
		if n.Name == "" {
			h.Node = new(*n)
			h.Name = NodeName(*n, h.facts, v.roster)
		}
		if h.removed = removed[h.Name] && !slices.Contains(v.scope.Rejoin, n.IP()); h.removed {
			gone[n.IP()] = true
		}
		if target := v.scope.Leaving; target != nil && n.IP() == target.IP() && h.Name == target.Name {
			v.Leaving = h
		}
		v.hosts = append(v.hosts, h)
	}
	if target := v.scope.Leaving; target != nil && v.Leaving == nil {
		v.Leaving = newHost(target, v.Observed.Hosts[target.IP()])
		v.Leaving.removed = removed[target.Name]
		if heir := v.heirOf(v.Leaving); heir != nil {
			v.Leaving.facts, v.Leaving.unrecorded, v.Leaving.cause = nil, nil, fmt.Errorf("its address now belongs to %s", heir.Name)
		}
		v.hosts = append(v.hosts, v.Leaving)
	}
	slices.SortFunc(v.hosts, func(a, b *Host) int {
		return cmp.Or(cmp.Compare(a.Role, b.Role), cmp.Compare(a.Name, b.Name), a.IP().Compare(b.IP()))
	})

	// The same pointer for the same nodes, so that renderings stay cached.
	if v.members == nil || !maps.Equal(v.gone, gone) {
		members := *file
		members.Nodes = slices.DeleteFunc(slices.Clone(file.Nodes), func(n spec.Node) bool { return gone[n.IP()] })
		v.members, v.gone = &members, gone
	}
	for i, h := range v.hosts {
		h.index = i
		h.lost = h.facts == nil && slices.Contains(v.scope.Lost, h.Name)
		excluded := h.removed || h.lost || h.InMaintenance() || h == v.Leaving
		h.wanted = !excluded && v.selects(h)
		h.managed = v.manages(h)
	}
}

// manages says that the run may touch a host.
func (v *Snapshot) manages(h *Host) bool {
	switch {
	case !h.wanted, h.facts == nil:
		return false
	case h.facts.Identity == nil || h.facts.Identity.Generation != v.generation:
		return !v.scope.SkipsEdits && !v.policy.Unattended // only a person's apply installs a host
	default:
		return !v.policy.Unattended || !v.underWay[h.Name].UnderWay()
	}
}

// heirOf returns the node that the file lists at an unlisted node's address, or nil.
func (v *Snapshot) heirOf(h *Host) *Host {
	if i := slices.IndexFunc(v.hosts, func(other *Host) bool { return other != h && other.IP() == h.IP() }); i >= 0 {
		return v.hosts[i]
	}
	return nil
}

func (v *Snapshot) selects(h *Host) bool {
	switch {
	case v.scope.Hosts != nil:
		return v.scope.Hosts(h.IP())
	case v.scope.HasControlPlane():
		return true
	}
	isWorker := !h.isControlPlane() && (h.facts == nil || !h.retiring())
	return isWorker && v.scope.Workers.Matches(v.labelsOf(h))
}

// labelsOf has those of the file and of the Node.
func (v *Snapshot) labelsOf(h *Host) labels.Set {
	var system state.System
	if h.facts != nil {
		system = h.facts.System
	}
	have := Remark(v.node(h).Marks, component.NodeMarks(v.members, *h.Node, system)).Labels
	have[corev1.LabelHostname] = h.Name
	return have
}

// node returns the zero value for a Node that is not there, or not known.
func (v *Snapshot) node(h *Host) state.Node {
	if api := v.Observed.API.Get(); api != nil {
		return api.Nodes[h.Name]
	}
	return state.Node{}
}

// holds says that a host can be seen to have this cluster's identity.
func (v *Snapshot) holds(h *Host) bool {
	return h.facts != nil && h.facts.Identity != nil && v.Identity != nil && h.facts.Identity.ClusterID == v.Identity.ClusterID
}

// isCurrent says that a host has the identity of the cluster as it is since the last restore.
func (v *Snapshot) isCurrent(h *Host) bool {
	return v.holds(h) && h.facts.Identity.Generation == v.generation
}

func (v *Snapshot) recordedRoster() state.Roster {
	if v.roster == nil {
		return state.Roster{}
	}
	return *v.roster
}

// recordedRemoved says that the roster has a host's removal, even if it is to rejoin.
func (v *Snapshot) recordedRemoved(h *Host) bool {
	return v.removals[h.Name]
}

// founders are the members that the cluster was, or will be, bootstrapped with.
func (v *Snapshot) founders() []state.Member {
	if v.Identity != nil {
		return v.Identity.Founders
	}
	var members []state.Member
	for _, h := range v.controlPlane {
		if !h.InMaintenance() {
			members = append(members, h.member())
		}
	}
	return members
}

func (v *Snapshot) founderHosts() []*Host {
	return slices.DeleteFunc(slices.Clone(v.controlPlane), func(h *Host) bool { return !slices.Contains(v.founders(), h.member()) })
}

// voters are etcd's own word, or while it is down the last that was recorded. The
// file has no say: a line deleted from it is still a member.
func (v *Snapshot) voters() []state.Member {
	etcd := v.Observed.Etcd.Get()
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

func (v *Snapshot) isVoter(h *Host) bool {
	return slices.ContainsFunc(v.voters(), func(m state.Member) bool { return v.hostOf(m) == h })
}

func majority(voters int) int { return voters/2 + 1 }

// hostOf returns nil for a member that the file does not list. It goes by name,
// since an address can change, except for a member that has none yet.
func (v *Snapshot) hostOf(m state.Member) *Host {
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
func (v *Snapshot) named(name string) []*Host {
	if v.byName == nil {
		v.byName = make(map[string][]*Host, len(v.hosts))
		for _, h := range v.hosts {
			v.byName[h.Name] = append(v.byName[h.Name], h)
		}
	}
	return v.byName[name]
}

func namesOf(hosts []*Host) []string {
	out := make([]string, len(hosts))
	for i, h := range hosts {
		out[i] = h.Name
	}
	return out
}
