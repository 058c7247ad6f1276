package snapshot

import (
	"errors"
	"fmt"
	"slices"

	"github.com/slipway-k8s/slipway/internal/model/layout"
	"github.com/slipway-k8s/slipway/internal/model/state"
)

// A host that has lost both files of its inventory is neither blank nor known to be ours, so every
// other rule takes it for one that cannot be observed. This file decides whether it can get an inventory again.

// LostInventory explains a host that has lost its inventory.
const LostInventory = "its record " + layout.Records + "/host.json is lost, and so is the copy in " + layout.Opt

// explainLostInventories says of each such host what can be done about it.
func (v *Snapshot) explainLostInventories() {
	for _, h := range v.Hosts {
		if h.Unrecorded == nil {
			continue
		}
		h.Cause = errors.New(LostInventory + "; slipway apply rebuilds it")
		if doubt := v.doubtAbout(h); doubt != "" {
			h.Cause = fmt.Errorf("%s. It cannot be rebuilt, since %s", LostInventory, doubt)
		}
	}
}

// doubtAbout says why a host without an inventory cannot be taken for this cluster's, or "". The CA
// alone would not do, since several clusters can share a CA that their operator gave them.
func (v *Snapshot) doubtAbout(h *Host) string {
	holder, remains := v.KeyHolder(), h.Unrecorded.Remains
	if holder == nil || !v.Bootstrapped {
		return "no control-plane host with its records can be reached"
	}
	trusted := func(ca state.Authority) bool {
		return slices.ContainsFunc(holder.Facts.Authorities[state.ClusterCA], func(own state.Authority) bool {
			return own.Digest == ca.Digest
		})
	}
	// A host that has missed a stage of a rotation has another trust file, with a CA in common.
	sameTrustFile := h.Unrecorded.Keys[layout.CACert] == holder.Facts.Keys[layout.CACert]
	sharesCA := sameTrustFile || slices.ContainsFunc(h.Unrecorded.Authorities[state.ClusterCA], trusted)
	inMembership := slices.ContainsFunc(v.RecordedMembership().Nodes, func(r state.MembershipNode) bool { return r.Member == h.Member() })
	const remedy = ". If it is another cluster's, take it out of the file. If not, put either file back or reinstall it"
	switch {
	case !sharesCA:
		return "it does not have this cluster's CA" + remedy
	case remains.ClusterID != "" && remains.ClusterID != v.Identity.ClusterID:
		return "it was set up for a cluster with another ID" + remedy
	case remains.Node != h.Name:
		return fmt.Sprintf("its kubelet's certificate is for the node %q", remains.Node) + remedy
	case !inMembership && v.Node(h).Address != h.IP():
		return "the cluster has no such node at that address" + remedy
	case h.Unrecorded.System.Runtime.Problem != "":
		return "its runtime does not answer: " + h.Unrecorded.System.Runtime.Problem
	}
	return ""
}

// CanRebuild says that a host has lost its inventory, and is proved to be this cluster's.
func (v *Snapshot) CanRebuild(h *Host) bool { return h.Unrecorded != nil && v.doubtAbout(h) == "" }
