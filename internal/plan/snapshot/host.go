package snapshot

import (
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"

	"github.com/slipway-k8s/slipway/internal/component"
	"github.com/slipway-k8s/slipway/internal/lib/lists"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile"
	"github.com/slipway-k8s/slipway/internal/model/layout"
	"github.com/slipway-k8s/slipway/internal/model/release"
	"github.com/slipway-k8s/slipway/internal/model/state"
	"github.com/slipway-k8s/slipway/internal/plan"
	"github.com/slipway-k8s/slipway/internal/plan/action"
)

// Host is a node of the file with what is known about it.
type Host struct {
	*clusterfile.Node
	// Facts is nil for a host that could not be observed, and Cause then says why.
	Facts *state.Host
	Cause error
	// Unrecorded stands in for facts on a host that has lost its inventory, and is nil on any other.
	Unrecorded *state.Host
	// Removed says that the membership keeps it out.
	Removed bool
	// Leaves says that this run is to remove it.
	Leaves bool
	// Lost says that the operator has confirmed it to be off.
	Lost bool
	// Wanted says that this run is meant for the host, and Managed that the run may also touch it.
	Wanted, Managed bool
	// Index is its place among the snapshot's hosts.
	Index int
}

func newHost(n *clusterfile.Node, fact state.Fact[state.Host]) *Host {
	if facts := fact.Get(); facts != nil && facts.Remains != nil {
		return &Host{Node: n, Unrecorded: facts}
	}
	return &Host{Node: n, Facts: fact.Get(), Cause: fact.Cause()}
}

// IP is the node's first address. Unlike the node's own method, it does not copy the node.
func (h *Host) IP() netip.Addr { return h.Address.First() }

// IsControlPlane says that the file gives it that role.
func (h *Host) IsControlPlane() bool { return h.Role == clusterfile.ControlPlane }

// outranks says that the host's identity has newer keys than another, or is the better source for them. A removed host
// never wins by its serial, since it may have made a stage of a rotation that no other host has heard of.
func (h *Host) outranks(other *state.Identity) bool {
	switch id := h.Facts.Identity; {
	case id.Generation != other.Generation:
		return id.Generation > other.Generation
	case id.ControlPlane != other.ControlPlane:
		return id.ControlPlane
	default:
		return id.Serial > other.Serial && !h.Removed
	}
}

// Member is the host's name and address, as etcd and the records have them.
func (h *Host) Member() state.Member { return state.Member{Name: h.Name, Address: h.IP()} }

// Serves says that a process passes its health check.
func (h *Host) Serves(process string) bool {
	return h.Facts != nil && h.Facts.Processes[process].Healthy
}

// KubeletMinor is that of a reachable host's kubelet, or zero if it has none.
func (h *Host) KubeletMinor() int {
	return release.MinorOf(h.Facts.Processes[component.Kubelet].Artifact.Version)
}

// APIServerMinor is that of a reachable host's API server, or zero if it has none.
func (h *Host) APIServerMinor() int {
	return release.MinorOf(h.Facts.Processes[component.APIServer].Artifact.Version)
}

// Installed says that a reachable host has a process, whether or not that runs.
func (h *Host) Installed(process string) bool {
	_, has := h.Facts.Processes[process]
	return has
}

// Retiring says that the host is of the control plane, and the file no longer
// wants it there.
func (h *Host) Retiring() bool {
	return !h.IsControlPlane() && h.Facts.Identity != nil && h.Facts.Identity.ControlPlane
}

// RunsControlPlane says that a host has pods or data of the control plane.
func (h *Host) RunsControlPlane() bool {
	return h.Facts.EtcdData || slices.ContainsFunc(AllPods, h.Installed)
}

// Processes are the host's, whether or not it has been claimed.
func (h *Host) Processes() map[string]state.Process {
	if h.Facts.Kubeadm != nil {
		return h.Facts.Kubeadm.Claimed.Processes
	}
	return h.Facts.Processes
}

// Inherits says that some process on a reachable host is still as kubeadm set it up.
func (h *Host) Inherits() bool {
	for _, p := range h.Processes() {
		if p.Inherited {
			return true
		}
	}
	return false
}

// HasFile says that a reachable host has some version of a file.
func (h *Host) HasFile(f component.File) bool {
	_, has := h.Facts.Files[f.Path]
	return has
}

// PKICertificates are those that a reachable host has under layout.PKI, in the order of their paths.
func (h *Host) PKICertificates() (certs []state.Certificate) {
	for _, path := range slices.Sorted(maps.Keys(h.Facts.Credentials)) {
		if strings.HasPrefix(path, layout.PKI+"/") {
			certs = append(certs, h.Facts.Credentials[path].Certificate)
		}
	}
	return certs
}

// IsSameMachine says that two reachable hosts are one machine. It compares their addresses too, since clones share a machine ID.
func (h *Host) IsSameMachine(other *Host) bool {
	a, b := &h.Facts.System, &other.Facts.System
	return a.MachineID == b.MachineID && slices.Equal(a.Addresses, b.Addresses)
}

// SharesSubnet says that an address is on the link on which the host has its own.
func (h *Host) SharesSubnet(addr netip.Addr) bool {
	return slices.ContainsFunc(h.Facts.OnLink, func(p netip.Prefix) bool { return p.Contains(addr) && p.Contains(h.Address.Like(addr)) })
}

// CustomisesControllers says that the file gives the controller manager something that Slipway has not been tested with.
func (h *Host) CustomisesControllers() bool {
	user := h.Components.ControllerManager
	return len(user.Args)+len(user.Env)+len(user.Files)+len(user.Mounts) > 0 || user.Image != ""
}

// DiskMargin is the least that Slipway leaves free on any disk.
const DiskMargin = 256 << 20

// LacksRoom says why a copy of the database would fill a folder's disk, or "".
func (h *Host) LacksRoom(folder string, size int64) string {
	if disk, known := h.Facts.Disks[folder]; known && disk.Free < size+DiskMargin {
		const format = "%s has %d MiB free, and a copy of etcd's database takes %d MiB and must leave %d MiB"
		return fmt.Sprintf(format, folder, disk.Free>>20, size>>20, DiskMargin>>20)
	}
	return ""
}

// Step makes a harmless step on the host.
func (h *Host) Step(kind plan.Kind, reason string, actions ...action.Action) plan.Step {
	return plan.Step{Node: h.Name, Host: h.IP(), Kind: kind, Reason: reason, Impact: plan.None, Actions: actions}
}

// StepOn makes a harmless step on one of the host's components.
func (h *Host) StepOn(name, reason string, actions ...action.Action) plan.Step {
	step := h.Step(plan.KindComponents, reason, actions...)
	step.Names = []string{name}
	return step
}

// NodeStep makes a harmless step on the host's Node in the API, and not on the host.
func (h *Host) NodeStep(kind plan.Kind, reason string, actions ...action.Action) plan.Step {
	return plan.Step{Node: h.Name, Kind: kind, Reason: reason, Impact: plan.None, Actions: actions}
}

// SnapshotStep saves the data of the host's etcd.
func (h *Host) SnapshotStep(s state.Snapshot) plan.Step {
	return h.Step(plan.KindSnapshot, "save and verify etcd's data, with the keys, as "+s.Name, action.TakeSnapshot(s))
}

// Rolled has a step wait its turn at the gate, like a restart on its host.
func (h *Host) Rolled(step plan.Step) plan.Step {
	step.Impact, step.Disruption = plan.Restart, plan.Disruption{Class: plan.ClassWorker, Stops: map[string]bool{}}
	if h.Facts.Identity != nil && h.Facts.Identity.ControlPlane {
		step.Disruption.Class = plan.ClassControlPlane
	}
	return step
}

// AwaitRestart waits for a restart that an earlier run left on the host.
func (h *Host) AwaitRestart() plan.Step {
	step := h.Step(plan.KindEarlierRestart, "wait for an earlier run's restart of "+strings.Join(h.Facts.Restarting, ", "))
	step.Until = action.Settled{}
	return step
}

// NodeName is the name in the file, or else the one that the host goes by.
func NodeName(n clusterfile.Node, facts *state.Host, membership *state.Membership) string {
	switch {
	case n.Name != "":
		return n.Name
	case facts != nil && facts.Identity != nil:
		return facts.Identity.Node // a host that is renamed stays the same Node
	case facts != nil && facts.Kubeadm != nil:
		return facts.Kubeadm.Node
	}
	if membership != nil {
		if i := slices.IndexFunc(membership.Nodes, func(r state.MembershipNode) bool { return r.Address == n.IP() }); i >= 0 {
			return membership.Nodes[i].Name
		}
	}
	if facts == nil {
		return n.IP().String()
	}
	return strings.ToLower(facts.System.Hostname)
}

// NamesOf returns the hosts' names, in their order.
func NamesOf(hosts []*Host) []string { return lists.Map(hosts, func(h *Host) string { return h.Name }) }

// IsObserved says that a host answers, whether or not it has its records.
func IsObserved(h *Host) bool { return h.Facts != nil || h.Unrecorded != nil }

// APIPods are the static pods that need their host's etcd. They get a new version together.
var APIPods = component.Names(func(d *component.Definition) bool { return d.UpgradeStage() == state.ControlPlaneStage })

// AllPods are the static pods of the control plane.
var AllPods = release.StaticPods()
