package snapshot

import (
	"net/netip"
	"slices"
	"time"

	"github.com/slipway-k8s/slipway/internal/lib/lists"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile"
	"github.com/slipway-k8s/slipway/internal/model/state"
	"github.com/slipway-k8s/slipway/internal/plan"
	"github.com/slipway-k8s/slipway/internal/plan/action"
)

// Holds says that a host can be seen to have this cluster's identity.
func (v *Snapshot) Holds(h *Host) bool {
	return h.Facts != nil && h.Facts.Identity != nil && v.Identity != nil && h.Facts.Identity.ClusterID == v.Identity.ClusterID
}

// IsCurrent says that a host has the identity of the cluster as it is since the last restore.
func (v *Snapshot) IsCurrent(h *Host) bool {
	return v.Holds(h) && h.Facts.Identity.Generation == v.Generation
}

// RecordedMembership is the newest membership on any host, or the zero value.
func (v *Snapshot) RecordedMembership() state.Membership {
	if v.Membership == nil {
		return state.Membership{}
	}
	return *v.Membership
}

// RecordedRemoved says that the membership has a host's removal, even if it is to rejoin.
func (v *Snapshot) RecordedRemoved(h *Host) bool { return v.removals[h.Name] }

// HasTraces says that etcd or the API, which must both be known, still has a node.
func (v *Snapshot) HasTraces(m state.Member) bool {
	_, registered := v.Nodes()[m.Name]
	return registered || v.Observed.Etcd.Get().Find(m) != nil
}

// RecordKeepers are the hosts that keep the cluster's records now.
func (v *Snapshot) RecordKeepers() []*Host {
	return lists.Filter(v.Reachable, func(h *Host) bool {
		return v.IsCurrent(h) && h.Facts.Identity.ControlPlane && !v.Disrupted[h.IP()]
	})
}

// Replicate gives a record to each record keeper that lacks it. Later rules wait until all have it.
func (v *Snapshot) Replicate(kind plan.Kind, reason string, store action.Action, hasIt func(*state.Host) bool) plan.Verdict {
	var steps []plan.Step
	for _, h := range v.RecordKeepers() {
		if !hasIt(h.Facts) {
			steps = append(steps, h.Step(kind, reason, store))
		}
	}
	return plan.OfferFirst(steps...)
}

// LacksQueue says that a control-plane host has no copy of the queue.
func (v *Snapshot) LacksQueue(h *Host) bool {
	return v.Queued.Serial > 0 && h.Facts.Queue == nil && v.IsCurrent(h) && h.Facts.Identity.ControlPlane
}

// Clock is the control plane's clock, which is the same from every workstation.
func (v *Snapshot) Clock() (now time.Time) {
	for _, h := range v.RecordKeepers() {
		if h.Facts.Now.After(now) {
			now = h.Facts.Now
		}
	}
	return now
}

// KeySource returns a nil host if no key set exists.
func (v *Snapshot) KeySource() (state.KeySet, *Host) {
	if maker := v.KeyMaker(); maker != nil {
		return *maker.Facts.NewKeys, maker
	}
	if v.Identity != nil {
		return v.Identity.KeySet, v.KeyHolder()
	}
	return state.KeySet{}, nil
}

// KeyMaker returns a host with a key set that is newer than any installed, or nil.
func (v *Snapshot) KeyMaker() *Host {
	for _, h := range v.ControlPlane {
		if h.Facts == nil || h.Facts.NewKeys == nil {
			continue
		}
		if v.Identity == nil || v.IsCurrent(h) && h.Facts.NewKeys.Serial > v.Identity.Serial {
			return h
		}
	}
	return nil
}

// KeyHolder returns a control-plane host that has the whole of the newest key set, or nil.
func (v *Snapshot) KeyHolder() *Host {
	// One that is on its way out serves only if no other can.
	var leaving *Host
	for _, h := range v.Reachable {
		switch {
		case !v.IsCurrent(h) || h.Facts.Identity.Serial != v.Identity.Serial || !h.Facts.HoldsKeys():
		case h.IsControlPlane() && !h.Removed && !h.Leaves:
			return h
		default:
			leaving = h
		}
	}
	return leaving
}

// Signer is the host itself if it has the CA keys, unless the policy names one.
func (v *Snapshot) Signer(h *Host) netip.Addr {
	if v.Policy.Signer.IsValid() {
		return v.Policy.Signer
	}
	if holder := v.KeyHolder(); holder != nil && !h.Facts.HoldsKeys() {
		return holder.IP()
	}
	return h.IP()
}

// Origin returns the host that an unfinished restore began on, or nil.
func (v *Snapshot) Origin() *Host {
	return lists.Find(v.Reachable, func(h *Host) bool { return v.IsCurrent(h) && h.Facts.Identity.Origin != nil })
}

// Unseeded says that a restore was cut short before any host had its data.
func (v *Snapshot) Unseeded() bool {
	return v.Origin() != nil && !slices.ContainsFunc(v.Reachable, func(h *Host) bool { return v.IsCurrent(h) && h.Facts.EtcdData })
}

// RevivesCluster says that no Node can report until this run has come to it, and that
// no worker can be repaired or removed first.
func (v *Snapshot) RevivesCluster() bool {
	expiredCA := v.Identity != nil && v.Identity.Rotation != nil && v.Identity.Rotation.Expired
	return v.Policy.Revives || expiredCA
}

// ClusterID is "" while no host belongs to the cluster.
func ClusterID(c *clusterfile.Cluster, s state.Cluster) string {
	if v := snapshotOf(c, s); v.Identity != nil {
		return v.Identity.ClusterID
	}
	return ""
}
