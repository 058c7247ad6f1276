package sim

import (
	"cmp"
	"encoding/json"
	"errors"
	"maps"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/slipway-k8s/slipway/internal/component"
	"github.com/slipway-k8s/slipway/internal/component/apiobject"
	"github.com/slipway-k8s/slipway/internal/model/state"
	"github.com/slipway-k8s/slipway/internal/plan/action"
)

// api is what the Kubernetes API holds.
type api struct {
	nodes   map[string]*state.Node
	objects map[state.ObjectRef]json.RawMessage
	// workloads has the fingerprint of each app's pods.
	workloads map[string]string
	leaders   map[string]*machine
	// newLeader says that the controller manager that leads has only just begun to.
	newLeader bool
	addons    map[string]installedAddon
	// writes stands for the users' own data. Each write makes it a number that it never was before.
	writes int
}

func newAPI() api {
	return api{
		nodes: map[string]*state.Node{}, objects: map[state.ObjectRef]json.RawMessage{}, workloads: map[string]string{},
		leaders: map[string]*machine{}, addons: map[string]installedAddon{},
	}
}

// clone returns a copy that later writes leave alone.
func (a api) clone() api {
	a.nodes, a.objects, a.workloads = maps.Clone(a.nodes), maps.Clone(a.objects), maps.Clone(a.workloads)
	a.leaders, a.addons = maps.Clone(a.leaders), maps.Clone(a.addons)
	for name, node := range a.nodes {
		a.nodes[name] = new(*node)
	}
	return a
}

// theirLabel is on every Node, and is not Slipway's.
const theirLabel = "example.com/theirs"

// reconcile is the work of kubelets and controllers that reach the API.
func (w *world) reconcile() {
	var backends []string
	servers := w.all(w.servesAPI)
	if len(servers) == 0 {
		return
	}
	for _, m := range servers {
		for _, addr := range m.addresses {
			backends = append(backends, addr.String()+":")
		}
	}
	var online []*machine
	for _, m := range w.machines {
		w.checkAhead(m, servers)
		config, node := m.files[balancerConfig], w.api.nodes[m.name]
		balanced := m.runs(component.Balancer) && config != nil && slices.ContainsFunc(backends, func(b string) bool { return strings.Contains(config.text, b) })
		reaches := func(name string) bool { return m.runs(name) && (balanced || m.processes[name].direct) }
		reports := reaches(component.Kubelet) && w.now.Before(m.processes[component.Kubelet].expires)
		if reports && node == nil && !m.processes[component.Kubelet].registered {
			node = &state.Node{Metadata: state.Metadata{Labels: map[string]string{theirLabel: "1"}}}
			w.api.nodes[m.name] = node
		}
		if reports && node != nil {
			m.processes[component.Kubelet].registered = true
			node.Address = netip.MustParseAddr(m.processes[component.Kubelet].definition.after("--node-ip="))
			node.BootID, node.Version, m.heard = m.bootID(), "v"+m.processes[component.Kubelet].version, w.now.Add(time.Second)
		}
		if reaches(component.PodNetwork) {
			online = append(online, m)
		}
		if node != nil {
			// The pod network leaves its configuration for the runtime when it first runs.
			network := m.processes[component.PodNetwork]
			ready := reports && m.runs(component.Containerd) && network != nil && network.definition != nil
			if ready != node.Ready || node.Since.IsZero() {
				node.Ready, node.Since = ready, w.now
			}
		}
	}
	routes := slices.Sorted(maps.Keys(w.api.nodes))
	for _, m := range online {
		m.processes[component.PodNetwork].routes = routes
	}
	for _, name := range []string{component.ControllerManager, component.Scheduler} {
		if leader := w.api.leaders[name]; leader == nil || !leader.runs(name) {
			w.api.leaders[name] = w.any(func(m *machine) bool { return m.runs(name) })
			w.api.newLeader = w.api.newLeader || name == component.ControllerManager && w.api.leaders[name] != nil
		}
	}
}

func (w *world) observeAPI() *state.API {
	seen := &state.API{Nodes: map[string]state.Node{}, Objects: maps.Clone(w.api.objects), Leaders: map[string]string{}, NewLeader: w.api.newLeader}
	apps := slices.Sorted(maps.Keys(w.api.workloads))
	for _, m := range w.machines {
		if w.servesAPI(m) {
			seen.Endpoints = append(seen.Endpoints, netip.MustParseAddr(m.processes[component.APIServer].definition.after("--advertise-address=")))
		}
		if m.lingers {
			seen.Endpoints = append(seen.Endpoints, m.address())
		}
		if node := w.api.nodes[m.name]; node != nil {
			seen.Nodes[m.name] = *node
			for _, app := range apps {
				seen.Pods = append(seen.Pods, state.Pod{Name: app, App: app, Node: m.name, Fingerprint: w.api.workloads[app], Ready: node.Ready})
			}
		}
	}
	for name, m := range w.api.leaders {
		if m != nil {
			seen.Leaders[name] = m.name + "_1"
		}
	}
	return seen
}

func (a *api) setMetadata(set action.SetNodeMetadata) error {
	node := a.nodes[set.Node]
	if node == nil {
		return errNotYet
	}
	node.Metadata = action.MergeMetadata(node.Metadata, set.Metadata)
	return nil
}

func (r *run) drain(name string) error {
	node := r.api.nodes[name]
	if node == nil {
		return errNotYet
	}
	if node.CordonedBySlipway = true; !node.Ready || r.trouble && r.oneIn(8) {
		return errEviction
	}
	node.Drained = true
	return nil
}

var errEviction = errors.New("a pod cannot be evicted")

func (a *api) uncordon(name string) {
	if node := a.nodes[name]; node != nil {
		node.CordonedBySlipway, node.Drained = false, false
	}
}

func (a *api) releaseLease(release action.ReleaseLease) {
	if m := a.leaders[release.Lease]; m != nil && m.name+"_1" == release.Holder {
		delete(a.leaders, release.Lease)
	}
}

func (a *api) awaitLeader(lease string) error {
	if a.leaders[lease] == nil {
		return errNotYet
	}
	a.newLeader = a.newLeader && lease != component.ControllerManager
	return nil
}

func (a *api) applyAll(objects []apiobject.Object) error {
	for _, object := range objects {
		if err := a.apply(object); err != nil {
			return err
		}
	}
	return nil
}

func (a *api) deleteObjects(gone action.DeleteObjects) {
	for _, ref := range gone.Refs {
		if delete(a.objects, ref); ref.Workload() {
			delete(a.workloads, gone.App)
		}
	}
}

func (a *api) apply(object apiobject.Object) error {
	a.objects[object.Ref] = object.JSON
	if !object.Ref.Workload() {
		return nil
	}
	var workload struct {
		Spec struct {
			Template struct{ Metadata state.Metadata }
		}
	}
	err := json.Unmarshal(object.JSON, &workload)
	pod := workload.Spec.Template.Metadata
	a.workloads[cmp.Or(pod.Labels[state.WorkloadLabel], pod.Labels[state.AppLabel])] = pod.Annotations[state.FingerprintAnnotation]
	return err
}
