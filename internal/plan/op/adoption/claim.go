package adoption

import (
	"strings"

	"github.com/slipway-k8s/slipway/internal/component/kubeletconf"
	"github.com/slipway-k8s/slipway/internal/migrate/adopt"
	"github.com/slipway-k8s/slipway/internal/model/layout"
	"github.com/slipway-k8s/slipway/internal/model/state"
	"github.com/slipway-k8s/slipway/internal/plan"
	"github.com/slipway-k8s/slipway/internal/plan/action"
	"github.com/slipway-k8s/slipway/internal/plan/desired"
	"github.com/slipway-k8s/slipway/internal/plan/snapshot"
)

// Claiming says that some host has yet to be claimed.
func Claiming(v *desired.View) bool { return len(v.Unclaimed()) > 0 }

// Claims takes over kubeadm's hosts. It remembers how each compares with the file. The zero value is ready.
type Claims struct {
	readings map[*state.Kubeadm]adopt.Reading
}

// reading compares an unclaimed host with the file.
func (c *Claims) reading(v *desired.View, h *snapshot.Host) adopt.Reading {
	if c.readings == nil {
		c.readings = map[*state.Kubeadm]adopt.Reading{}
	}
	r, known := c.readings[h.Facts.Kubeadm]
	if !known {
		r = adopt.Read(v.Goal.Cluster, *h.Node, h.Facts.Kubeadm)
		c.readings[h.Facts.Kubeadm] = r
	}
	return r
}

// Losses name what hosts have now, and no file can give them.
func (c *Claims) Losses(v *desired.View) (notes []plan.Note) {
	for _, h := range v.Unclaimed() {
		for _, loss := range c.reading(v, h).NotCarried {
			message := "not carried over on " + h.Name + ": " + loss
			notes = append(notes, plan.Note{Code: plan.CodeNotCarriedOver, Node: h.Name, Message: message})
		}
	}
	return notes
}

// adoptedKeys is the cluster's key set or, until it has one, that of the first host to claim.
func adoptedKeys(v *desired.View) state.KeySet {
	if v.Identity != nil {
		return v.Identity.KeySet
	}
	k := v.Unclaimed()[0].Facts.Kubeadm
	// Runs that claim different hosts must come to the same ID.
	id := state.Digest([]byte(k.Claimed.Keys[layout.CACert]))[:26]
	return state.KeySet{ClusterID: id, Digests: k.Claimed.Keys, Plaintext: !k.Encrypts, Adopted: true}
}

// Claim gives each of kubeadm's hosts its identity. Workers come last, so that none
// belongs to a cluster whose keys no host has on record.
func (c *Claims) Claim(v *desired.View) plan.Verdict {
	hosts := v.Unclaimed()
	var steps []plan.Step
	for _, h := range hosts {
		if h.IsControlPlane() != hosts[0].IsControlPlane() {
			break
		}
		initialMembers := v.Voters()
		if v.Identity != nil {
			initialMembers = v.Identity.InitialMembers
		}
		reason := "take over from kubeadm"
		if dropped := c.reading(v, h).Unmentioned; len(dropped) > 0 {
			reason += ", without " + strings.Join(dropped, ", ")
		}
		steps = append(steps, h.Step(plan.KindAdoption, reason, action.Claim{
			Identity: state.Identity{
				KeySet: adoptedKeys(v), Cluster: v.Goal.Cluster.Name, Node: h.Name, Address: h.IP(), ControlPlane: h.IsControlPlane(),
				InitialMembers: initialMembers, Bootstrapped: true, Generation: v.Generation,
			},
			KubeletVersion: strings.TrimPrefix(v.Node(h).Version, "v"), Pinned: kubeletconf.PinnedOf(c.reading(v, h).Components.Kubelet),
		}))
	}
	return plan.Verdict{Steps: steps, Hold: true}
}
