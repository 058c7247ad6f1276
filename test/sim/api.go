package sim

import (
	"encoding/json"
	"errors"
	"maps"
	"net/netip"
	"slices"
	"strings"

	"github.com/slipway-k8s/slipway/internal/component"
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
}

// theirLabel is on every Node, and is not Slipway's.
const theirLabel = "example.com/theirs"

// reconcile is the work of kubelets and controllers that reach the API.
func (w *world) reconcile() {
	var backends []string
	servers := w.all(func(m *machine) bool { return w.healthy(m, component.APIServer) })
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
		config, node := m.files[balancerConfig], w.api.nodes[m.name]
		reaches := m.runs(component.Balancer) && config != nil && slices.ContainsFunc(backends, func(b string) bool { return strings.Contains(config.text, b) })
		reports := reaches && m.runs(component.Kubelet) && w.now.Before(m.processes[component.Kubelet].expires)
		if reports && node == nil && !m.processes[component.Kubelet].registered {
			node = &state.Node{Metadata: state.Metadata{Labels: map[string]string{theirLabel: "1"}}}
			w.api.nodes[m.name] = node
		}
		if reports && node != nil {
			m.processes[component.Kubelet].registered = true
			node.Address = netip.MustParseAddr(m.processes[component.Kubelet].definition.after("--node-ip="))
		}
		if reaches && m.runs(component.PodNetwork) {
			online = append(online, m)
		}
		if node != nil {
			// The pod network leaves its configuration for the runtime when it first runs.
			network := m.processes[component.PodNetwork]
			node.Ready = reports && m.runs(component.Containerd) && network != nil && network.definition != nil
		}
	}
	routes := slices.Sorted(maps.Keys(w.api.nodes))
	for _, m := range online {
		m.processes[component.PodNetwork].routes = routes
	}
	for _, name := range []string{component.ControllerManager, component.Scheduler} {
		if leader := w.api.leaders[name]; leader == nil || !leader.runs(name) {
			w.api.leaders[name] = w.any(func(m *machine) bool { return m.runs(name) })
		}
	}
}

func (w *world) observeAPI() *state.API {
	seen := &state.API{Nodes: map[string]state.Node{}, Objects: maps.Clone(w.api.objects), Leaders: map[string]string{}}
	apps := slices.Sorted(maps.Keys(w.api.workloads))
	for _, m := range w.machines {
		if w.healthy(m, component.APIServer) {
			seen.Endpoints = append(seen.Endpoints, netip.MustParseAddr(m.processes[component.APIServer].definition.after("--advertise-address=")))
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

// actOnAPI returns errNotYet where the engine would try again.
func (r *run) actOnAPI(act action.Action) error {
	if !r.through(component.APIServer) {
		return errNotYet
	}
	switch a := act.(type) {
	case action.ApplyObjects:
		for _, object := range a.Objects {
			if err := r.api.apply(object); err != nil {
				return err
			}
		}
	case action.SetNodeMetadata:
		node := r.api.nodes[a.Node]
		if node == nil {
			return errNotYet
		}
		node.Metadata = action.MergeMetadata(node.Metadata, a.Metadata)
	case action.DrainNode:
		node := r.api.nodes[a.Node]
		if node == nil {
			return errNotYet
		}
		if node.CordonedBySlipway = true; !node.Ready || r.trouble && r.oneIn(8) {
			return errors.New("a pod cannot be evicted")
		}
		node.Drained = true
	case action.Uncordon:
		if node := r.api.nodes[a.Node]; node != nil {
			node.CordonedBySlipway, node.Drained = false, false
		}
	case action.DeleteNode:
		r.checkTarget(a.Node, "its Node is deleted")
		delete(r.api.nodes, a.Node)
	case action.ReleaseLease:
		if m := r.api.leaders[a.Lease]; m != nil && m.name+"_1" == a.Holder {
			delete(r.api.leaders, a.Lease)
		}
	}
	return nil
}

func (a *api) apply(object component.Object) error {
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
	a.workloads[pod.Labels[state.AppLabel]] = pod.Annotations[state.FingerprintAnnotation]
	return err
}
