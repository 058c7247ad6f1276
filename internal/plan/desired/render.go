package desired

import (
	"bytes"
	"maps"
	"net/netip"
	"reflect"
	"slices"
	"time"

	"github.com/slipway-k8s/slipway/internal/component"
	"github.com/slipway-k8s/slipway/internal/lib/lists"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile/networking"
	"github.com/slipway-k8s/slipway/internal/model/release"
	"github.com/slipway-k8s/slipway/internal/model/state"
	"github.com/slipway-k8s/slipway/internal/plan/snapshot"
)

// Renderer says what hosts and the API should have. What it returns is only read,
// so one that serves many planners can keep it.
type Renderer interface {
	ForHost(component.Host) []component.Component
	ForAPI(component.API) []component.Addon
}

// direct is the Renderer that calls package component.
type direct struct{ last []component.Component }

// ForHost saves memory: a component or file that equals the previous host's, as most do, shares its storage.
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

// Rendering is a host's components, with the input that they were made from.
type Rendering struct {
	input      component.Host
	Components []component.Component
	began      time.Time
	// Files has each file of the components as it would be observed, by path.
	Files map[string]state.File
	// changes is the result of the last comparison, and facts is what that was made with. In most rounds only one host
	// has new facts.
	facts   *state.Host
	changes []*Change
	// SyncedMetadata is the last set of the Node's metadata that needed no change, or nil.
	SyncedMetadata *state.Metadata
	unreported     unreported
}

// Render keeps every rendering of the control plane, since a run goes through the inputs
// that its prediction went through. Of the workers, which may be thousands, it keeps the last.
func (p *Viewer) Render(input component.Host) *Rendering {
	addr := input.Node.IP()
	for _, r := range slices.Backward(p.rendered[addr]) {
		if sameInput(&r.input, &input) {
			return r
		}
	}
	r := &Rendering{
		input:      input,
		Components: p.renderer.ForHost(input),
		began:      p.Source.Began[addr],
		unreported: p.unreported,
		Files:      map[string]state.File{},
	}
	for _, c := range r.Components {
		for _, f := range c.Files {
			r.Files[f.Path] = f.Describe()
		}
	}
	if input.Node.Role == clusterfile.Worker {
		p.rendered[addr] = nil
	}
	p.rendered[addr] = append(p.rendered[addr], r)
	return r
}

// sameInput compares two inputs for one address, each round for each host. A
// node's settings follow from the file and its address.
func sameInput(a, b *component.Host) bool {
	sameNode := a.Cluster == b.Cluster && a.Node.Name == b.Node.Name && a.Released == b.Released && a.GenerationGroup == b.GenerationGroup
	sameVersions := a.ExtraImages == b.ExtraImages && a.Emulate == b.Emulate && a.Ahead == b.Ahead &&
		SameSet(a.Artifacts, b.Artifacts) && SameSet(a.Staged, b.Staged)
	sameJoin := a.Join.Bootstrap == b.Join.Bootstrap && a.Join.Token == b.Join.Token && slices.Equal(a.Join.Members, b.Join.Members)
	samePins := (a.Pinned == nil) == (b.Pinned == nil) && maps.Equal(a.Pinned, b.Pinned)
	sameServers := slices.Equal(a.APIServers, b.APIServers) && a.FormerEndpoint == b.FormerEndpoint
	sameNetwork := a.Yielding == b.Yielding && state.SameLines(a.Peers, b.Peers)
	sameKeys := a.Keys.Rotating == b.Keys.Rotating && a.Keys.InVault == b.Keys.InVault && maps.Equal(a.Keys.Reloads, b.Keys.Reloads)
	return sameNode && sameVersions && sameJoin && samePins && sameServers && sameNetwork && sameKeys && sameSystem(&a.System, &b.System)
}

// SameSet compares two sets of artifacts, which are often the very same slice.
func SameSet(a, b release.Set) bool {
	return len(a) == len(b) && (len(a) == 0 || &a[0] == &b[0] || slices.Equal(a, b))
}

func sameSystem(a, b *state.System) bool {
	return a.Hostname == b.Hostname && a.MachineID == b.MachineID && a.Arch == b.Arch && a.OS == b.OS && a.ResolvConf == b.ResolvConf &&
		a.Systemd == b.Systemd && a.CgroupV2 == b.CgroupV2 && a.HugeTLB == b.HugeTLB && a.CanLowerOOMScore == b.CanLowerOOMScore &&
		slices.Equal(a.Addresses, b.Addresses) && maps.Equal(a.Sources, b.Sources) && slices.Equal(a.TrustDirs, b.TrustDirs) &&
		a.Runtime == b.Runtime && slices.Equal(a.OSLike, b.OSLike) && slices.Equal(a.KubeletDropIns, b.KubeletDropIns)
}

// RenderingOf is that of a reachable host, compared with its facts.
func (v *View) RenderingOf(h *snapshot.Host) *Rendering {
	if v.renderings[h.Index] == nil {
		r := v.Render(v.HostInput(h))
		if r.facts != h.Facts {
			r.facts, r.changes = h.Facts, make([]*Change, len(r.Components))
			for i := range r.Components {
				r.changes[i] = r.Compare(&r.Components[i], h.Facts)
			}
		}
		v.renderings[h.Index] = r
	}
	return v.renderings[h.Index]
}

// Changes compares a reachable host with each of its components.
func (v *View) Changes(h *snapshot.Host) []*Change { return v.RenderingOf(h).changes }

// sharedInput is the same for every host of a round.
type sharedInput struct {
	apiServers []netip.Addr
	peers      []string
	staged     release.Set
}

// HostInput is what a reachable host's components are rendered from.
func (v *View) HostInput(h *snapshot.Host) component.Host {
	if v.shared == nil {
		v.shared = &sharedInput{v.apiServers(), v.peers(), v.ToStage()}
	}
	input := component.Host{
		Cluster: v.Members, Node: *h.Node, System: h.Facts.System,
		APIServers: v.serversFor(h, v.shared.apiServers), Peers: v.shared.peers,
		Join:     component.Join{Members: v.InitialMembers(), Bootstrap: !v.Bootstrapped},
		Released: v.Policy.HandsOver, ExtraImages: v.Goal.ExtraImages,
	}
	input.Yielding = h.Installed(component.PodNetwork) && v.Yielding()
	v.setVersions(&input, h)
	if v.Applied != nil && h.IsControlPlane() {
		input.FormerEndpoint = v.Applied.FormerEndpoint
	}
	if v.Identity != nil {
		input.Join.Token = v.Identity.ClusterID
	}
	if id := h.Facts.Identity; id != nil {
		input.GenerationGroup = id.GenerationGroup()
		if input.Keys = component.KeysOf(id.KeySet); id.Joined != nil {
			input.Join.Members = id.Joined
		}
	}
	if !h.IsControlPlane() {
		input.Join = component.Join{} // or each stage of a bootstrap would render it anew
	}
	// The settings that need a drain keep their running values, unless the node is drained or is about to be. Only a
	// restart applies them, so they also stay for a kubelet that is down.
	kubelet := h.Facts.Processes[component.Kubelet]
	// A host that leaves the control plane is drained afterwards, when that can be no outage.
	drainIsDue := v.Policy.Drain && v.Node(h).Ready && !h.Retiring() || v.Lags(h) && v.MayDrain(h) || v.goesAhead(h)
	if drained := v.Node(h).Drained || drainIsDue; !drained || !kubelet.Running {
		input.Pinned = kubelet.Pinned
	}
	return input
}

// Yielding says that the file has no pod network, and some host has, or may have, need of the built-in one.
func (v *View) Yielding() bool {
	network := v.Goal.Cluster.Network
	return network.CNI == networking.None && len(network.PodCIDRs) > 0 && slices.ContainsFunc(v.Hosts, func(h *snapshot.Host) bool {
		return !h.Removed && (h.Facts == nil || h.Facts.Bridged)
	})
}

// peers are the nodes that every host must have a route to.
func (v *View) peers() []string {
	if v.Scope.SkipsEdits || v.Goal.Cluster.Network.CNI == networking.None {
		return nil
	}
	// The same slice for the same nodes, so that no host's rendering compares them.
	if peers := snapshot.NamesOf(v.Managed); !slices.Equal(peers, v.lastPeers) {
		v.lastPeers = peers
	}
	return v.lastPeers
}

// apiServers are where an API server is, or is about to be. Balancers find out
// for themselves which of them are ready.
func (v *View) apiServers() []netip.Addr {
	addrs := v.voterAddresses()
	for _, h := range v.ControlPlane {
		if h.Managed && !v.Scope.SkipsEdits {
			addrs = append(addrs, h.IP())
		}
	}
	slices.SortFunc(addrs, netip.Addr.Compare)
	return slices.Compact(addrs)
}

func (v *View) voterAddresses() []netip.Addr {
	return lists.Map(v.Voters(), func(m state.Member) netip.Addr { return m.Address })
}

type addonRendering struct {
	input  component.API
	addons []component.Addon
}

// WantedAddons renders what the API should hold.
func (v *View) WantedAddons() []component.Addon { return v.addonsOf(v.APIRelease(), &v.renderedAddons) }

// addonsOf renders the API's objects for a release, unless the last rendering is for the same input.
func (v *View) addonsOf(r release.Release, last *addonRendering) []component.Addon {
	input := component.API{
		Cluster:    v.Members,
		Release:    r,
		CA:         v.KeyHolder().Facts.CA,
		Keys:       component.KeysOf(v.Identity.KeySet),
		APIServers: v.voterAddresses(),
	}
	slices.SortFunc(input.APIServers, netip.Addr.Compare)
	if !reflect.DeepEqual(last.input, input) {
		*last = addonRendering{input, v.renderer.ForAPI(input)}
	}
	return last.addons
}

// setVersions gives a host's rendering its artifacts.
func (v *View) setVersions(input *component.Host, h *snapshot.Host) {
	input.Artifacts, input.Staged, input.Ahead = v.artifactsOf(h), v.shared.staged, v.goesAhead(h) || v.isAhead(h)
	// Until its turn comes, a process is repaired at the version that it runs. If an upgrade was given up halfway, that
	// need not be the version that the cluster settled on.
	kept := append([]string{component.Kubelet}, snapshot.APIPods...)
	if v.Paused {
		kept = append(kept, component.Etcd)
	}
	for _, name := range kept {
		runs := h.Facts.Processes[name].Artifact
		want, _ := input.Artifacts.Find(name, h.Facts.System.Arch)
		if runs == want || runs.Version == "" || h.Facts.Processes[name].Inherited {
			continue
		}
		// A repair leaves a healthy API server as it is, and its clients must not pass it.
		api := h.Facts.Processes[component.APIServer]
		alone := slices.Contains(snapshot.APIPods, name) && api.Healthy && !h.Serves(name) && api.Artifact.Version == runs.Version
		awaitsTurn := v.Paused || v.awaitsTurn(h, name)
		awaitsDrain := name == component.Kubelet && v.Lags(h) && !v.MayDrain(h)
		if alone || awaitsTurn || awaitsDrain {
			input.Artifacts = input.Artifacts.With(release.Set{runs})
		}
	}
	mayEmulate := v.Upgrade.UpgradeStep != nil && !v.LeavesEmulation()
	if mayEmulate && release.MinorOf(input.Artifacts.Version(release.APIServer)) > v.Upgrade.OldestRollback {
		input.Emulate = v.Upgrade.OldestRollback
	}
}
