package plan

import (
	"bytes"
	"maps"
	"net/netip"
	"reflect"
	"slices"
	"time"

	"github.com/slipway-k8s/slipway/internal/component"
	"github.com/slipway-k8s/slipway/internal/release"
	"github.com/slipway-k8s/slipway/internal/spec"
	"github.com/slipway-k8s/slipway/internal/state"
)

// Renderer says what hosts and the API should have. What it returns is only read,
// so one that serves many planners can keep it.
type Renderer interface {
	ForHost(component.Host) []component.Component
	ForAPI(component.API) []component.Addon
}

type direct struct{ last []component.Component }

// ForHost has a host share each component and file that is as on the host before, which most are.
func (d *direct) ForHost(h component.Host) []component.Component {
	all := slices.Clone(component.ForHost(h))
	for i := range min(len(all), len(d.last)) {
		if reflect.DeepEqual(&all[i], &d.last[i]) {
			all[i] = d.last[i]
			continue
		}
		for j, f := range d.last[i].Files[:min(len(all[i].Files), len(d.last[i].Files))] {
			if bytes.Equal(all[i].Files[j].Content, f.Content) {
				all[i].Files[j].Content = f.Content
			}
		}
	}
	d.last = all
	return all
}

func (*direct) ForAPI(a component.API) []component.Addon { return component.ForAPI(a) }

// rendering is a host's components, with the input that they were made from.
type rendering struct {
	input      component.Host
	components []component.Component
	began      time.Time
	// files has each file of the components as it would be observed, by path.
	files map[string]state.File
	// changes is the last comparison, which was with facts. Most rounds have new
	// facts of one host only.
	facts   *state.Host
	changes []*Change
	// marked is the last set of the Node's marks that needed no change, or nil.
	marked     *state.Marks
	unreported unreported
}

// render keeps every rendering of the control plane, since a run goes through the inputs
// that its prediction went through. Of the workers, which may be thousands, it keeps the last.
func (p *Viewer) render(input component.Host) *rendering {
	addr := input.Node.IP()
	for _, r := range slices.Backward(p.rendered[addr]) {
		if sameInput(&r.input, &input) {
			return r
		}
	}
	r := &rendering{input: input, components: p.renderer.ForHost(input), began: p.source.began[addr], unreported: p.unreported, files: map[string]state.File{}}
	for _, c := range r.components {
		for _, f := range c.Files {
			r.files[f.Path] = f.Describe()
		}
	}
	if input.Node.Role == spec.Worker {
		p.rendered[addr] = nil
	}
	p.rendered[addr] = append(p.rendered[addr], r)
	return r
}

// sameInput compares two inputs for one address, each round for each host. A
// node's settings follow from the file and its address.
func sameInput(a, b *component.Host) bool {
	return a.Cluster == b.Cluster && a.Cargo == b.Cargo && a.Node.Name == b.Node.Name && a.Emulate == b.Emulate && a.Released == b.Released && a.Yielding == b.Yielding &&
		a.Join.Bootstrap == b.Join.Bootstrap && a.Join.Token == b.Join.Token && slices.Equal(a.Join.Members, b.Join.Members) &&
		a.GenerationGroup == b.GenerationGroup && (a.Pinned == nil) == (b.Pinned == nil) && maps.Equal(a.Pinned, b.Pinned) &&
		slices.Equal(a.APIServers, b.APIServers) && a.FormerEndpoint == b.FormerEndpoint && state.SameLines(a.Peers, b.Peers) &&
		a.Keys.Rotating == b.Keys.Rotating && a.Keys.InVault == b.Keys.InVault && maps.Equal(a.Keys.Reloads, b.Keys.Reloads) &&
		sameSet(a.Artifacts, b.Artifacts) && sameSet(a.Staged, b.Staged) && sameSystem(&a.System, &b.System)
}

func sameSet(a, b release.Set) bool {
	return len(a) == len(b) && (len(a) == 0 || &a[0] == &b[0] || slices.Equal(a, b))
}

func sameSystem(a, b *state.System) bool {
	return a.Hostname == b.Hostname && a.MachineID == b.MachineID && a.Arch == b.Arch && a.OS == b.OS && a.ResolvConf == b.ResolvConf &&
		a.Systemd == b.Systemd && a.CgroupV2 == b.CgroupV2 && a.HugeTLB == b.HugeTLB && a.CanLowerOOMScore == b.CanLowerOOMScore &&
		slices.Equal(a.Addresses, b.Addresses) && maps.Equal(a.Sources, b.Sources) && slices.Equal(a.TrustDirs, b.TrustDirs) &&
		a.Runtime == b.Runtime && slices.Equal(a.OSLike, b.OSLike) && slices.Equal(a.KubeletDropIns, b.KubeletDropIns)
}

// renderingOf is that of a reachable host, compared with its facts.
func (v *View) renderingOf(h *Host) *rendering {
	if v.renderings[h.index] == nil {
		r := v.render(v.hostInput(h))
		if r.facts != h.facts {
			r.facts, r.changes = h.facts, make([]*Change, len(r.components))
			for i := range r.components {
				r.changes[i] = r.compare(&r.components[i], h.facts)
			}
		}
		v.renderings[h.index] = r
	}
	return v.renderings[h.index]
}

// changes compares a reachable host with each of its components.
func (v *View) changes(h *Host) []*Change { return v.renderingOf(h).changes }

// sharedInput is the same for every host of a round.
type sharedInput struct {
	apiServers []netip.Addr
	peers      []string
	staged     release.Set
}

func (v *View) hostInput(h *Host) component.Host {
	if v.shared == nil {
		v.shared = &sharedInput{v.apiServers(), v.peers(), v.toStage()}
	}
	input := component.Host{
		Cluster: v.members, Node: *h.Node, System: h.facts.System,
		APIServers: v.shared.apiServers, Peers: v.shared.peers,
		Join: component.Join{Members: v.founders(), Bootstrap: !v.bootstrapped}, Released: v.policy.HandsOver, Cargo: v.goal.Cargo,
	}
	_, hasNetwork := h.facts.Processes[component.PodNetwork]
	input.Yielding = hasNetwork && v.yielding()
	v.setVersions(&input, h)
	if v.applied != nil && h.isControlPlane() {
		input.FormerEndpoint = v.applied.FormerEndpoint
	}
	if v.Identity != nil {
		input.Join.Token = v.Identity.ClusterID
	}
	if id := h.facts.Identity; id != nil {
		input.GenerationGroup = id.GenerationGroup()
		if input.Keys = component.KeysOf(id.KeySet); id.Joined != nil {
			input.Join.Members = id.Joined
		}
	}
	if !h.isControlPlane() {
		input.Join = component.Join{} // or each stage of a bootstrap would render it anew
	}
	// Only a swap applies pending settings, so only a running kubelet's are let go.
	kubelet := h.facts.Processes[component.Kubelet]
	if drained := v.node(h).Drained || v.policy.Drain && v.node(h).Ready || v.lags(h) && v.mayDrain(h); !drained || !kubelet.Running {
		input.Pinned = kubelet.Pinned
	}
	return input
}

// yielding says that the file has no pod network, and some host has, or may have, need of the built-in one.
func (v *View) yielding() bool {
	network := v.goal.Cluster.Network
	return network.CNI == spec.None && len(network.PodCIDRs) > 0 && slices.ContainsFunc(v.hosts, func(h *Host) bool {
		return !h.removed && (h.facts == nil || h.facts.Bridged)
	})
}

// peers are the nodes that every host must have a route to.
func (v *View) peers() []string {
	if v.scope.SkipsEdits || v.goal.Cluster.Network.CNI == spec.None {
		return nil
	}
	// The same slice for the same nodes, so that no host's rendering compares them.
	if peers := namesOf(v.managed); !slices.Equal(peers, v.lastPeers) {
		v.lastPeers = peers
	}
	return v.lastPeers
}

// apiServers are where an API server is, or is about to be. Balancers find out
// for themselves which of them are ready.
func (v *View) apiServers() []netip.Addr {
	var addrs []netip.Addr
	for _, m := range v.voters() {
		addrs = append(addrs, m.Address)
	}
	for _, h := range v.controlPlane {
		if h.managed && !v.scope.SkipsEdits {
			addrs = append(addrs, h.IP())
		}
	}
	slices.SortFunc(addrs, netip.Addr.Compare)
	return slices.Compact(addrs)
}

type addonRendering struct {
	input  component.API
	addons []component.Addon
}

// wantedAddons renders what the API should hold.
func (v *View) wantedAddons() []component.Addon {
	input := component.API{Cluster: v.members, Release: v.apiRelease(), CA: v.keyHolder().facts.CA, Keys: component.KeysOf(v.Identity.KeySet)}
	for _, m := range v.voters() {
		input.APIServers = append(input.APIServers, m.Address)
	}
	slices.SortFunc(input.APIServers, netip.Addr.Compare)
	if !reflect.DeepEqual(v.renderedAddons.input, input) {
		v.renderedAddons = addonRendering{input, v.renderer.ForAPI(input)}
	}
	return v.renderedAddons.addons
}
