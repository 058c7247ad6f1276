package snapshot

import (
	"cmp"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/slipway-k8s/slipway/internal/component"
	"github.com/slipway-k8s/slipway/internal/lib/lists"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile"
	"github.com/slipway-k8s/slipway/internal/model/state"
	"github.com/slipway-k8s/slipway/internal/plan"
	"github.com/slipway-k8s/slipway/internal/plan/action"
)

// Basis is what the snapshots of one run share.
type Basis struct {
	Goal   plan.Goal
	Scope  plan.Scope
	Policy plan.Policy
	// Began has each host's time when it was first seen.
	Began map[netip.Addr]time.Time
	// Nodeless has the hosts that then had no Node.
	Nodeless map[netip.Addr]bool
	// Members is the file without its removed nodes, and gone has their addresses.
	Members *clusterfile.Cluster
	gone    map[netip.Addr]bool
}

// NewBasis returns a Basis that is not safe for concurrent use.
func NewBasis(goal plan.Goal, scope plan.Scope, policy plan.Policy) *Basis {
	return &Basis{Goal: goal, Scope: scope, Policy: policy, Began: map[netip.Addr]time.Time{}, Nodeless: map[netip.Addr]bool{}}
}

// snapshotOf sorts out an observation for a command that changes nothing.
func snapshotOf(c *clusterfile.Cluster, s state.Cluster) *Snapshot {
	return NewBasis(plan.Goal{Cluster: c}, plan.Scope{}, plan.Policy{}).NewSnapshot(s, plan.Run{})
}

// Snapshot is one observation of the cluster, sorted out by node and record.
type Snapshot struct {
	*Basis
	Observed state.Cluster
	Run      plan.Run
	// Busy has what the running steps work on.
	Busy map[plan.Key]bool
	// Disrupted hosts have a disruptive step at work, and get no other.
	Disrupted map[netip.Addr]bool

	// Hosts are in order of role and name, whatever their order in the file.
	Hosts     []*Host
	Reachable []*Host
	// Managed hosts are those that this run brings up to date.
	Managed []*Host
	// ControlPlane are those that the file gives that role, unless removed.
	ControlPlane []*Host
	// Leaving are the hosts to remove.
	Leaving []*Host

	// Identity is the identity of a host with the newest keys; nil while all are blank.
	Identity     *state.Identity
	Generation   int
	Bootstrapped bool
	// Applied and Membership are the newest records on any host, or nil.
	Applied    *state.Applied
	Membership *state.Membership
	// removals has the names that the membership keeps out.
	removals map[string]bool
	// Queued is the newest queue, and UnderWay has its entries that disrupt their node now.
	Queued   state.Queue
	UnderWay map[string]state.QueueEntry

	// These are filled in on first use.
	knownVoters []state.Member
	knownDown   []string
	byName      map[string][]*Host
}

// NewSnapshot sorts out an observation.
func (p *Basis) NewSnapshot(s state.Cluster, run plan.Run) *Snapshot {
	v := &Snapshot{Basis: p, Observed: s, Run: run, Busy: map[plan.Key]bool{}, Disrupted: map[netip.Addr]bool{}}
	for _, step := range run.Running {
		v.Busy[step.Key()] = true
		if step.Disruptive() {
			v.Disrupted[step.Host] = true
		}
	}
	v.Applied, v.Membership = s.Records(p.Goal.Cluster.Name)
	v.Generation = s.Generation(p.Goal.Cluster.Name)
	v.Queued, v.UnderWay = s.Queue(p.Goal.Cluster.Name), map[string]state.QueueEntry{}
	for _, e := range v.Queued.Entries {
		if e.UnderWay() {
			v.UnderWay[e.Node] = e
		}
	}
	v.addHosts()
	for _, h := range v.Hosts {
		if h.IsControlPlane() && !h.Removed && !h.Lost {
			v.ControlPlane = append(v.ControlPlane, h)
		}
		if h.Facts == nil {
			continue
		}
		v.Reachable = append(v.Reachable, h)
		if _, seen := p.Began[h.IP()]; !seen {
			p.Began[h.IP()], p.Nodeless[h.IP()] = h.Facts.Now, v.LacksNode(h)
		}
		if h.Managed {
			v.Managed = append(v.Managed, h)
		}
		v.considerIdentity(h)
	}
	v.explainLostInventories()
	return v
}

// considerIdentity takes a host's identity for the cluster's, unless a better one is known.
func (v *Snapshot) considerIdentity(h *Host) {
	id, name := h.Facts.Identity, v.Goal.Cluster.Name
	if id == nil || h.Removed && id.Cluster != name {
		return // a removed host is free to join another cluster
	}
	if v.Identity == nil || id.Cluster == name && (v.Identity.Cluster != name || h.outranks(v.Identity)) {
		v.Identity = id
	}
	v.Bootstrapped = v.Bootstrapped || id.Bootstrapped
}

func (v *Snapshot) addHosts() {
	file, gone := v.Goal.Cluster, map[netip.Addr]bool{}
	v.removals = map[string]bool{}
	for _, r := range v.RecordedMembership().Nodes {
		if r.Removed {
			v.removals[r.Name] = true
		}
	}
	for i := range file.Nodes {
		n := &file.Nodes[i]
		h := newHost(n, v.Observed.Hosts[n.IP()])
		if n.Name == "" {
			h.Node = new(*n)
			h.Name = NodeName(*n, h.Facts, v.Membership)
		}
		if h.Removed = v.removals[h.Name] && !slices.Contains(v.Scope.Rejoin, n.IP()); h.Removed {
			gone[n.IP()] = true
		}
		v.Hosts = append(v.Hosts, h)
	}
	for i := range v.Scope.Leaving {
		v.markLeaving(&v.Scope.Leaving[i])
	}
	slices.SortFunc(v.Hosts, func(a, b *Host) int {
		return cmp.Or(cmp.Compare(a.Role, b.Role), cmp.Compare(a.Name, b.Name), a.IP().Compare(b.IP()))
	})

	// The same pointer for the same nodes, so that renderings stay cached.
	if v.Members == nil || !maps.Equal(v.gone, gone) {
		members := *file
		members.Nodes = lists.Without(file.Nodes, func(n clusterfile.Node) bool { return gone[n.IP()] })
		v.Members, v.gone = &members, gone
	}
	for i, h := range v.Hosts {
		h.Index = i
		h.Lost = h.Facts == nil && slices.Contains(v.Scope.Lost, h.Name)
		excluded := h.Removed || h.Lost || h.InMaintenance() || h.Leaves
		h.Wanted = !excluded && v.selects(h)
		h.Managed = v.manages(h)
	}
	v.Leaving = lists.Filter(v.Hosts, func(h *Host) bool { return h.Leaves })
}

// markLeaving marks the host of a node that goes, and adds one if the file does not list the node.
func (v *Snapshot) markLeaving(node *clusterfile.Node) {
	h := lists.Find(v.Hosts, func(h *Host) bool { return h.IP() == node.IP() && h.Name == node.Name })
	if h == nil {
		h = newHost(node, v.Observed.Hosts[node.IP()])
		h.Removed = v.removals[node.Name]
		if heir := v.HeirOf(h); heir != nil {
			h.Facts, h.Unrecorded, h.Cause = nil, nil, fmt.Errorf("its address now belongs to %s", heir.Name)
		}
		v.Hosts = append(v.Hosts, h)
	}
	h.Leaves = true
}

// manages says that the run may touch a host.
func (v *Snapshot) manages(h *Host) bool {
	switch {
	case !h.Wanted, h.Facts == nil:
		return false
	case h.Facts.Identity == nil || h.Facts.Identity.Generation != v.Generation:
		return !v.Scope.SkipsNewHosts
	default:
		return !v.Scope.SkipsQueuedHosts || !v.UnderWay[h.Name].UnderWay()
	}
}

// HeirOf returns the node that the file lists at an unlisted node's address, or nil.
func (v *Snapshot) HeirOf(h *Host) *Host {
	return lists.Find(v.Hosts, func(other *Host) bool { return other != h && other.IP() == h.IP() })
}

func (v *Snapshot) selects(h *Host) bool {
	switch {
	case v.Scope.Hosts != nil:
		return v.Scope.Hosts(h.IP())
	case v.Scope.HasControlPlane():
		return true
	}
	isWorker := !h.IsControlPlane() && (h.Facts == nil || !h.Retiring())
	return isWorker && v.Scope.Workers.Matches(v.LabelsOf(h))
}

// LabelsOf has those of the file and of the Node.
func (v *Snapshot) LabelsOf(h *Host) labels.Set {
	var system state.System
	if h.Facts != nil {
		system = h.Facts.System
	}
	have := action.MergeMetadata(v.Node(h).Metadata, component.NodeMetadata(v.Members, *h.Node, system)).Labels
	have[corev1.LabelHostname] = h.Name
	return have
}

// Nodes has the API's Nodes by name. It is nil if the API cannot be read.
func (v *Snapshot) Nodes() map[string]state.Node {
	if api := v.Observed.API.Get(); api != nil {
		return api.Nodes
	}
	return nil
}

// Node returns the zero value for a Node that is not there, or not known.
func (v *Snapshot) Node(h *Host) state.Node { return v.Nodes()[h.Name] }

// LacksNode says that the API can be read, and has no Node for a host.
func (v *Snapshot) LacksNode(h *Host) bool {
	_, registered := v.Nodes()[h.Name]
	return !registered && v.Observed.API.Get() != nil
}

// HostOf returns nil for a member that the file does not list. It goes by name,
// since an address can change, except for a member that has none yet.
func (v *Snapshot) HostOf(m state.Member) *Host {
	if m.Name != "" {
		return v.HostNamed(m.Name)
	}
	return lists.Find(v.Hosts, func(h *Host) bool { return h.IP() == m.Address })
}

// HostNamed returns nil for a node that the file does not list.
func (v *Snapshot) HostNamed(name string) *Host { return cmp.Or(v.Named(name)...) }

// HostAt returns the host that a step acts on, or nil.
func (v *Snapshot) HostAt(step plan.Step) *Host {
	return lists.Find(v.Named(step.Node), func(h *Host) bool { return h.IP() == step.Host })
}

// Named has more than one host only for a file that is refused.
func (v *Snapshot) Named(name string) []*Host {
	if v.byName == nil {
		v.byName = make(map[string][]*Host, len(v.Hosts))
		for _, h := range v.Hosts {
			v.byName[h.Name] = append(v.byName[h.Name], h)
		}
	}
	return v.byName[name]
}

// Unclaimed are the hosts of this run that belong to kubeadm, the control plane first.
func (v *Snapshot) Unclaimed() []*Host {
	return lists.Filter(v.Managed, func(h *Host) bool { return h.Facts.Kubeadm != nil })
}

// WasLookedAt says that the observation covers a host, or has skipped it on purpose.
func (v *Snapshot) WasLookedAt(h *Host) bool {
	_, looked := v.Observed.Hosts[h.IP()]
	return looked || h.InMaintenance()
}
