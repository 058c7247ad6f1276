package snapshot

import (
	"errors"
	"slices"
	"strings"

	"github.com/slipway-k8s/slipway/internal/component"
	"github.com/slipway-k8s/slipway/internal/lib/lists"
	"github.com/slipway-k8s/slipway/internal/model/state"
	"github.com/slipway-k8s/slipway/internal/plan/action"
)

// InitialMembers are the members that the cluster was, or will be, bootstrapped with.
func (v *Snapshot) InitialMembers() []state.Member {
	if v.Identity != nil {
		return v.Identity.InitialMembers
	}
	return lists.Map(lists.Without(v.ControlPlane, (*Host).InMaintenance), (*Host).Member)
}

// InitialMemberHosts are the hosts of the initial members.
func (v *Snapshot) InitialMemberHosts() []*Host {
	return lists.Filter(v.ControlPlane, func(h *Host) bool { return slices.Contains(v.InitialMembers(), h.Member()) })
}

// Voters are the ones that etcd reports, or while it is down the last that were recorded. The file has no say: a node that
// is deleted from it is still a member.
func (v *Snapshot) Voters() []state.Member {
	etcd := v.Observed.Etcd.Get()
	switch {
	case etcd == nil && v.Membership != nil:
		return v.Membership.Voters
	case etcd == nil || !v.Bootstrapped && slices.ContainsFunc(etcd.Members, func(m state.EtcdMember) bool { return m.Name == "" }):
		return v.InitialMembers() // an initial member that has not started yet has no name
	}
	if v.knownVoters == nil {
		for _, m := range etcd.Members {
			if !m.Learner {
				v.knownVoters = append(v.knownVoters, m.Member)
			}
		}
	}
	return slices.Clip(v.knownVoters)
}

// IsVoter says that a host's etcd member has a vote.
func (v *Snapshot) IsVoter(h *Host) bool {
	return slices.ContainsFunc(v.Voters(), func(m state.Member) bool { return v.HostOf(m) == h })
}

// LeadsEtcd is 1 for the leader's host, and otherwise 0.
func (v *Snapshot) LeadsEtcd(h *Host) int {
	if m := v.Observed.Etcd.Get().Find(h.Member()); m != nil && m.Leader {
		return 1
	}
	return 0
}

// LeaseHeld returns the lease's holder if the host's process is the leader. A
// holder is the host's own name, an underscore and a random part.
func (v *Snapshot) LeaseHeld(h *Host, process string) string {
	if api := v.Observed.API.Get(); api != nil && h.Facts != nil && strings.HasPrefix(api.Leaders[process], h.Facts.System.Hostname+"_") {
		// Hosts with one host name cannot be told apart.
		twins := slices.ContainsFunc(v.Reachable, func(other *Host) bool {
			return other != h && other.Facts.System.Hostname == h.Facts.System.Hostname
		})
		if !twins {
			return api.Leaders[process]
		}
	}
	return ""
}

// ReleaseLeases frees each lease that the host holds, once its processes have been stopped.
func (v *Snapshot) ReleaseLeases(h *Host) (actions []action.Action) {
	for _, name := range component.LeaseHolders() {
		if holder := v.LeaseHeld(h, name); holder != "" {
			actions = append(actions, action.ReleaseLease{Lease: name, Holder: holder})
		}
	}
	return actions
}

// HandOver passes etcd's leadership on, should the host have it by then.
func (v *Snapshot) HandOver(h *Host) []action.Action {
	stays := func(heir *Host) bool { return heir.IsControlPlane() && !heir.Removed && !heir.Leaves }
	for _, m := range v.Voters() {
		if heir := v.HostOf(m); heir != nil && heir != h && stays(heir) && v.Steady(heir, component.Etcd) {
			return []action.Action{action.HandOver{From: h.Name, To: heir.Name}}
		}
	}
	return nil
}

// Alarms are those that etcd has raised, as far as it can be read.
func (v *Snapshot) Alarms() []state.Alarm {
	if etcd := v.Observed.Etcd.Get(); etcd != nil {
		return etcd.Alarms
	}
	return nil
}

// OutOfSpace says that etcd takes no writes, since a member has reached its quota.
func (v *Snapshot) OutOfSpace() bool {
	return slices.ContainsFunc(v.Alarms(), func(a state.Alarm) bool { return a.Kind == state.NoSpace })
}

// Corruption returns nil unless a CORRUPT alarm is why etcd cannot be read.
func (v *Snapshot) Corruption() *state.Corruption {
	c, _ := errors.AsType[*state.Corruption](v.Observed.Etcd.Cause())
	return c
}
