package plan

import (
	"cmp"
	"fmt"
	"maps"
	"net/netip"
	"reflect"
	"slices"
	"strings"

	"github.com/slipway-k8s/slipway/internal/component"
	"github.com/slipway-k8s/slipway/internal/layout"
	"github.com/slipway-k8s/slipway/internal/spec"
	"github.com/slipway-k8s/slipway/internal/state"
)

const caPath = layout.CACert

// view is one round's picture of the cluster, for the rules to read.
type view struct {
	*Planner
	state   state.Cluster
	running []Step
	busy    map[Key]bool

	// hosts are in order of role and name, whatever their order in the file.
	hosts        []*host
	reachable    []*host
	controlPlane []*host

	// cluster is the identity of some host; nil while all are blank.
	cluster      *state.Identity
	bootstrapped bool
	// applied is the newest record on any host, or nil.
	applied *state.Applied
}

// host is a node of the file with what is known about it.
type host struct {
	spec.Node
	// facts is nil for a host that could not be observed, and cause says why.
	facts *state.Host
	cause error
	// changes is filled in on first use.
	changes []change
}

func (h *host) isControlPlane() bool { return h.Role == spec.ControlPlane }

func (h *host) serves(process string) bool {
	return h.facts != nil && h.facts.Processes[process].Healthy
}

func (h *host) step(component, reason string, actions ...Action) Step {
	return Step{Node: h.Name, Host: h.IP(), Component: component, Reason: reason, Impact: None, Actions: actions}
}

// NodeName is the name in the file, or else the one that the host goes by.
func NodeName(n spec.Node, facts *state.Host) string {
	switch {
	case n.Name != "":
		return n.Name
	case facts == nil:
		return n.IP().String()
	case facts.Identity != nil:
		return facts.Identity.Node // a host that is renamed stays the same Node
	}
	return strings.ToLower(facts.System.Hostname)
}

func (p *Planner) newView(s state.Cluster, running []Step) *view {
	v := &view{Planner: p, state: s, running: running, busy: map[Key]bool{}}
	for _, step := range running {
		v.busy[step.Key()] = true
	}
	for _, n := range p.goal.Cluster.Nodes {
		h := &host{Node: n, facts: s.Hosts[n.IP()].Get(), cause: s.Hosts[n.IP()].Cause()}
		h.Name = NodeName(n, h.facts)
		v.hosts = append(v.hosts, h)
	}
	slices.SortFunc(v.hosts, func(a, b *host) int {
		return cmp.Or(cmp.Compare(a.Role, b.Role), cmp.Compare(a.Name, b.Name), a.IP().Compare(b.IP()))
	})
	for _, h := range v.hosts {
		if h.isControlPlane() {
			v.controlPlane = append(v.controlPlane, h)
		}
		if h.facts == nil {
			continue
		}
		v.reachable = append(v.reachable, h)
		if id := h.facts.Identity; id != nil {
			if v.cluster == nil || v.cluster.Cluster != p.goal.Cluster.Name && id.Cluster == p.goal.Cluster.Name {
				v.cluster = id
			}
			v.bootstrapped = v.bootstrapped || id.Bootstrapped
		}
	}
	v.applied = s.Applied()
	return v
}

// founders are the members that the cluster was, or will be, bootstrapped with.
func (v *view) founders() []state.Member {
	if v.cluster != nil {
		return v.cluster.Founders
	}
	var members []state.Member
	for _, h := range v.controlPlane {
		members = append(members, state.Member{Name: h.Name, Address: h.IP()})
	}
	return members
}

// voters are the recorded etcd members, and any others that etcd itself lists.
// The file has no say: a line deleted from it is still a member.
func (v *view) voters() []state.Member {
	voters := slices.Clone(v.founders())
	if etcd := v.state.Etcd.Get(); etcd != nil {
		for _, m := range etcd.Members {
			if !m.Learner && !hasMember(voters, m.Address) {
				voters = append(voters, m.Member)
			}
		}
	}
	return voters
}

func hasMember(members []state.Member, addr netip.Addr) bool {
	return slices.ContainsFunc(members, func(m state.Member) bool { return m.Address == addr })
}

func majority(voters int) int { return voters/2 + 1 }

// controlPlaneAt returns nil for an address that the file does not list.
func (v *view) controlPlaneAt(addr netip.Addr) *host {
	for _, h := range v.controlPlane {
		if h.IP() == addr {
			return h
		}
	}
	return nil
}

func (v *view) apiServers() []netip.Addr {
	var addrs []netip.Addr
	for _, m := range v.founders() {
		addrs = append(addrs, m.Address)
	}
	slices.SortFunc(addrs, netip.Addr.Compare)
	return addrs
}

func names(hosts []*host) []string {
	out := make([]string, len(hosts))
	for i, h := range hosts {
		out[i] = h.Name
	}
	return out
}

// rendering is a host's components, with the input that they were made from.
type rendering struct {
	input      component.Host
	components []component.Component
}

// components renders what a reachable host should have.
func (v *view) components(h *host) []component.Component {
	input := component.Host{
		Cluster: v.goal.Cluster, Node: h.Node, System: h.facts.System, Artifacts: v.goal.Applied.Artifacts,
		APIServers: v.apiServers(), Peers: names(v.reachable),
		Join: component.Join{Members: v.founders(), Bootstrap: !v.bootstrapped},
	}
	if v.cluster != nil {
		input.Join.Token = v.cluster.ClusterID
	}
	if last := v.rendered[h.IP()]; reflect.DeepEqual(last.input, input) {
		return last.components
	}
	components := component.ForHost(input)
	v.rendered[h.IP()] = rendering{input, components}
	return components
}

type addonRendering struct {
	input  component.API
	addons []component.Addon
}

// wantedAddons renders what the API should hold.
func (v *view) wantedAddons() []component.Addon {
	input := component.API{Cluster: v.goal.Cluster, Artifacts: v.goal.Applied.Artifacts, APIServers: v.apiServers(), CA: v.keyHolder().facts.CA}
	if !reflect.DeepEqual(v.addons.input, input) {
		v.addons = addonRendering{input, component.ForAPI(input)}
	}
	return v.addons.addons
}

func (v *view) notes() []Note {
	var notes []Note
	listed := map[string]bool{}
	for _, h := range v.hosts {
		listed[h.Name], listed[h.IP().String()] = true, true
		if h.facts == nil {
			notes = append(notes, Note{h.Name, fmt.Sprintf("%s is left alone: %v", h.Name, h.cause), true})
		}
	}
	if api := v.state.API.Get(); api != nil {
		for _, name := range slices.Sorted(maps.Keys(api.Nodes)) {
			if !listed[name] && !listed[api.Nodes[name].Address.String()] {
				notes = append(notes, Note{Node: name, Message: name + " is in the cluster and not in the file: it is left running"})
			}
		}
	}
	return notes
}
