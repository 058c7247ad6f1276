package action

import (
	"cmp"
	"maps"
	"net/netip"
	"slices"
	"strings"

	"github.com/slipway-k8s/slipway/internal/component"
	"github.com/slipway-k8s/slipway/internal/lib/lists"
	"github.com/slipway-k8s/slipway/internal/model/layout"
	"github.com/slipway-k8s/slipway/internal/model/state"
)

// HandOver makes To etcd's leader, if From is.
type HandOver struct{ From, To string }

func (a HandOver) Predict(c *state.Cluster, _ *state.Host) {
	from, to := c.Etcd.Get().Find(state.Member{Name: a.From}), c.Etcd.Get().Find(state.Member{Name: a.To})
	if from != nil && to != nil && from.Leader {
		from.Leader, to.Leader = false, true
	}
}

// AddLearner adds a member that has no vote, so that it cannot cost a write.
type AddLearner struct{ Member state.Member }

func (a AddLearner) Predict(c *state.Cluster, _ *state.Host) {
	etcd := c.Etcd.Get()
	etcd.Members = append(etcd.Members, state.EtcdMember{Member: a.Member, Learner: true})
	slices.SortFunc(etcd.Members, func(a, b state.EtcdMember) int { return cmp.Compare(a.Name, b.Name) })
}

// Promote gives the learner on the step's host its vote, once every one of Peers
// can connect to it and it has caught up. It ends with the member at its goal.
type Promote struct {
	Member state.Member
	Goal   state.Goal
	Peers  []netip.Addr
}

func (a Promote) Predict(c *state.Cluster, h *state.Host) {
	c.Etcd.Get().Find(a.Member).Learner = false
	Healthy{component.Etcd, a.Goal}.Predict(c, h)
}

// MoveMember tells etcd a member's new address.
type MoveMember struct{ Member state.Member }

func (a MoveMember) Predict(c *state.Cluster, _ *state.Host) {
	c.Etcd.Get().Find(a.Member).Address = a.Member.Address
}

// RemoveMember takes a member out of etcd, if it is in.
type RemoveMember struct {
	Member state.Member
	// LearnerOnly fails, and removes nothing, if it has become a voter.
	LearnerOnly bool
	// SilentTo are hosts that must all fail to connect to it first.
	SilentTo []netip.Addr
}

func (a RemoveMember) Predict(c *state.Cluster, _ *state.Host) {
	if etcd := c.Etcd.Get(); etcd.Find(a.Member) != nil {
		gone := *etcd.Find(a.Member)
		etcd.Members = slices.DeleteFunc(etcd.Members, func(m state.EtcdMember) bool { return m == gone })
	}
}

// RemovePods stops static pods for good, the API server before its etcd.
type RemovePods struct{ Pods []string }

func (a RemovePods) Predict(_ *state.Cluster, h *state.Host) {
	for _, name := range a.Pods {
		delete(h.Processes, name)
		delete(h.Files, layout.Manifest(name))
	}
}

// ResetEtcd sets aside the data of a stopped etcd that is no member.
type ResetEtcd struct{}

func (ResetEtcd) Predict(_ *state.Cluster, h *state.Host) { h.EtcdData = false }

// Demote takes the keys, the control plane's certificates and the records from a
// host, and gives it a worker's identity.
type Demote struct{ Identity state.Identity }

func (a Demote) Predict(_ *state.Cluster, h *state.Host) {
	h.Identity, h.Applied, h.Membership, h.Upgrade = &a.Identity, nil, nil, nil
	clear(h.Snapshots)
	h.Scheduled = nil
	maps.DeleteFunc(h.Keys, func(path, _ string) bool { return path != layout.CACert })
	maps.DeleteFunc(h.Credentials, func(path string, _ state.Credential) bool { return strings.HasPrefix(path, layout.Kubernetes+"/") })
}

// Compact drops all of etcd's history, and ends when every member has freed its pages.
type Compact struct{}

func (Compact) Predict(*state.Cluster, *state.Host) {}

// Defragment rewrites the database of the member on the step's host.
type Defragment struct{}

// Predict forgets the member's size, which only a new measurement can tell.
func (Defragment) Predict(c *state.Cluster, h *state.Host) {
	if m := c.Etcd.Get().Find(state.Member{Name: h.Identity.Node}); m != nil {
		m.Space = state.Space{}
	}
}

// ClearNoSpace takes the alarm back.
type ClearNoSpace struct {
	// StillFull, unless nil, is what it fails with, since some member would raise the alarm again at the next write.
	StillFull error
}

func (ClearNoSpace) Predict(c *state.Cluster, _ *state.Host) {
	etcd := c.Etcd.Get()
	etcd.Alarms = lists.Without(etcd.Alarms, func(a state.Alarm) bool { return a.Kind == state.NoSpace })
}
