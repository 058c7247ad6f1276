package plan

import (
	"fmt"
	"slices"
	"strings"

	"github.com/slipway-k8s/slipway/internal/adopt"
	"github.com/slipway-k8s/slipway/internal/component"
	"github.com/slipway-k8s/slipway/internal/layout"
	"github.com/slipway-k8s/slipway/internal/state"
)

// An adoption only claims hosts. The ordinary rules then find processes that they did
// not start, and replace them through the gate.

// unclaimed are the hosts of this run that belong to kubeadm, the control plane first.
func (v *Snapshot) unclaimed() []*Host {
	var hosts []*Host
	for _, h := range v.managed {
		if h.facts.Kubeadm != nil {
			hosts = append(hosts, h)
		}
	}
	return hosts
}

// claiming says that some host has yet to be claimed.
func claiming(v *View) bool { return len(v.unclaimed()) > 0 }

// Claims takes over kubeadm's hosts. It remembers how each compares with the file. The zero value is ready.
type Claims struct {
	readings map[*state.Kubeadm]adopt.Reading
}

// reading holds an unclaimed host against the file.
func (c *Claims) reading(v *View, h *Host) adopt.Reading {
	if c.readings == nil {
		c.readings = map[*state.Kubeadm]adopt.Reading{}
	}
	r, known := c.readings[h.facts.Kubeadm]
	if !known {
		r = adopt.Read(v.goal.Cluster, *h.Node, h.facts.Kubeadm)
		c.readings[h.facts.Kubeadm] = r
	}
	return r
}

// Losses name what hosts have now, and no file can give them.
func (c *Claims) Losses(v *View) (notes []Note) {
	for _, h := range v.unclaimed() {
		for _, loss := range c.reading(v, h).NotCarried {
			notes = append(notes, Note{Code: CodeNotCarriedOver, Node: h.Name, Message: "not carried over on " + h.Name + ": " + loss})
		}
	}
	return notes
}

// processes are the host's, whether or not it has been claimed.
func (h *Host) processes() map[string]state.Process {
	if h.facts.Kubeadm != nil {
		return h.facts.Kubeadm.Claimed.Processes
	}
	return h.facts.Processes
}

// inherits says that some process on a reachable host is still as kubeadm set it up.
func (h *Host) inherits() bool {
	for _, p := range h.processes() {
		if p.Inherited {
			return true
		}
	}
	return false
}

func (v *Snapshot) inheritsKubelets() bool {
	return slices.ContainsFunc(v.managed, func(h *Host) bool { return h.facts.Processes[component.Kubelet].Inherited })
}

// adoptedKeys is the cluster's key set or, until it has one, that of the first host to claim.
func adoptedKeys(v *View) state.KeySet {
	if v.Identity != nil {
		return v.Identity.KeySet
	}
	k := v.unclaimed()[0].facts.Kubeadm
	// Runs that claim different hosts must come to the same ID.
	id := state.Digest([]byte(k.Claimed.Keys[layout.CACert]))[:26]
	return state.KeySet{ClusterID: id, Digests: k.Claimed.Keys, Plaintext: !k.Encrypts, Adopted: true}
}

// Claim gives each of kubeadm's hosts its identity. Workers come last, so that none
// belongs to a cluster whose keys no host has on record.
func (c *Claims) Claim(v *View) Verdict {
	hosts := v.unclaimed()
	var steps []Step
	for _, h := range hosts {
		if h.isControlPlane() != hosts[0].isControlPlane() {
			break
		}
		founders := v.voters()
		if v.Identity != nil {
			founders = v.Identity.Founders
		}
		reason := "take over from kubeadm"
		if dropped := c.reading(v, h).Unmentioned; len(dropped) > 0 {
			reason += ", without " + strings.Join(dropped, ", ")
		}
		steps = append(steps, h.step(KindAdoption, reason, Claim{
			Identity: state.Identity{
				KeySet: adoptedKeys(v), Cluster: v.goal.Cluster.Name, Node: h.Name, Address: h.IP(), ControlPlane: h.isControlPlane(),
				Founders: founders, Bootstrapped: true, Generation: v.generation,
			},
			KubeletVersion: strings.TrimPrefix(v.node(h).Version, "v"), Pinned: component.PinnedOf(c.reading(v, h).Components.Kubelet),
		}))
	}
	return Verdict{steps: steps, hold: true}
}

// awaitsAdoptionSnapshot says that every member still runs as kubeadm set it up, and has not been saved.
// A member that is down cannot be saved, and must not wait for that to be repaired.
func awaitsAdoptionSnapshot(v *View) bool {
	unfit := func(h *Host) bool {
		return !h.managed || !h.facts.Processes[component.Etcd].Inherited || !h.serves(component.Etcd)
	}
	return len(v.course.Snapshots) == 0 && v.Observed.Etcd.Get() != nil && !slices.ContainsFunc(v.controlPlane, unfit)
}

// adoptionSnapshot holds back every restart until each control-plane host has saved its data.
func adoptionSnapshot(v *View) Verdict {
	fits := v.course.Settled.Kubernetes
	snapshot := state.Snapshot{Name: fmt.Sprintf("%s-%d", fits, v.course.Serial), Kubernetes: fits}
	var steps []Step
	for _, h := range v.controlPlane {
		if h.facts.Snapshots[snapshot.Name].IsZero() {
			steps = append(steps, take(h, snapshot))
		}
	}
	if len(steps) > 0 {
		return Verdict{steps: steps, hold: true}
	}
	next := v.course
	next.Snapshots = []state.Snapshot{snapshot}
	return storeCourse(v, StoreCourse{Course: next}, "keep the snapshot "+snapshot.Name)
}
