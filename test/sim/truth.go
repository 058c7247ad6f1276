package sim

import (
	"slices"
	"strconv"

	"github.com/slipway-k8s/slipway/internal/component"
	"github.com/slipway-k8s/slipway/internal/model/layout"
	"github.com/slipway-k8s/slipway/internal/model/state"
)

// checkDone holds a run that exits 0 to what the model says is running. It goes
// by the file's own values, and renders nothing.
func (r *run) checkDone() {
	r.checkAddonsDone()
	_, membership := r.state.Records(r.goal.Cluster.Name)
	for _, m := range r.machines {
		removed := membership != nil && slices.ContainsFunc(membership.Nodes, func(n state.MembershipNode) bool { return n.Name == m.name && n.Removed })
		lack := ""
		switch {
		case m == r.remove:
			lack = r.leftOf(m)
		case r.remove != nil || !m.entry.listed || m.entry.maintenance || slices.Contains(r.keptOff, m):
		case removed:
			if m.removal == removalDone && m.disk.Identity != nil && len(r.options.Rejoin) == 0 {
				lack = "it was removed, and is back"
			}
		case r.restart != nil:
			if name := r.restart.Process; m.processes[name] != nil && slices.Contains(r.restarting.Hosts, m.address()) {
				lack = r.processLacks(m, name)
			}
		case r.options.Selector == nil || !m.entry.controlPlane && m.entry.tier == "gold" && (m.disk.Identity == nil || !m.disk.Identity.ControlPlane):
			// A selector passes over a node that has yet to leave the control plane.
			lack = r.nodeLacks(m)
		}
		if lack != "" {
			r.breach(ErrTruth, "%s: %s", m, lack)
		}
	}
}

// leftOf says what remains of a node that was removed.
func (r *run) leftOf(m *machine) string {
	switch {
	case r.etcd.find(state.Member{Name: m.name, Address: m.address()}) != nil:
		return "it is still in etcd"
	case r.connected[m] && (m.disk.Identity != nil || len(m.processes) > 0):
		return "its host is not clean"
	case r.api.nodes[m.name] != nil && !m.runs(component.Kubelet): // a kubelet that is out of reach may register again
		return "its Node is still there"
	}
	return ""
}

func (r *run) nodeLacks(m *machine) string {
	for _, name := range processes {
		if !m.entry.controlPlane && slices.Contains(pods, name) {
			if m.runs(name) {
				return "a worker runs " + name
			}
		} else if lack := r.processLacks(m, name); lack != "" {
			return lack
		}
	}
	node, kubelet := r.api.nodes[m.name], m.processes[component.Kubelet]
	switch {
	case node == nil || !node.Ready || node.CordonedBySlipway && !r.queueHolds(m) || node.Address != m.address():
		return "its Node is not Ready at its address, or is cordoned"
	case node.Labels[tierLabel] != m.entry.tier || node.Labels[theirLabel] == "":
		return "its Node has the wrong labels"
	case kubelet.config.after("maxPods: ") != number(r.file.maxPods):
		return "its kubelet runs with another maxPods"
	case r.options.Drain && staticCPUs(kubelet.config) != r.file.staticCPUs:
		return "its kubelet runs with another CPU manager policy"
	case m.path != pathWorks:
		return "its pods do not reach Services"
	case r.upkeepLacks(m) != "":
		return r.upkeepLacks(m)
	case r.serviceLacks(m) != "":
		return r.serviceLacks(m)
	case r.options.Selector != nil:
		return ""
	case m.entry.controlPlane && (m.data.Address != m.address() || !m.disk.HoldsKeys()):
		return "its member has another address, or it lacks keys"
	case !m.entry.controlPlane && (m.disk.Keys[layout.PKI+"/ca.key"] != "" || r.etcd.find(state.Member{Name: m.name, Address: m.address()}) != nil):
		return "a worker has the CA's key, or is in etcd"
	}
	return ""
}

func (r *run) processLacks(m *machine, name string) string {
	p := m.processes[name]
	switch {
	case !r.healthy(m, name):
		return name + " is not healthy"
	case p.request.Open || m.transaction != nil && r.restart == nil:
		return name + " has a restart to come"
	case p.definition.after("--"+tunedFlag+"=") != number(r.file.tuned[name]) || r.file.poisoned == name:
		return name + " runs with other flags"
	case m.files[definitions[name]] == nil || m.files[definitions[name]].edited:
		return "the definition of " + name + " has drifted"
	case name == component.APIServer && r.file.secret > 0 && (p.token == nil || p.token.text != secretMark+"TOKEN_"+number(r.file.secret)):
		return name + " runs with another secret"
	}
	return r.versionLacks(m, name)
}

// number is "" for zero, which the file leaves out.
func number(n int) string {
	if n == 0 {
		return ""
	}
	return strconv.Itoa(n)
}
