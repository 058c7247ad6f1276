package fleet

import "github.com/slipway-k8s/slipway/internal/model/state"

// These reach a host behind Slipway's back. Each takes the name of one that has been dialled.

func (f *Fleet) withHost(node string, fn func(*host)) {
	for _, value := range f.hosts.Range {
		if h := value.(*host); h.member.Name == node {
			h.mu.Lock()
			defer h.mu.Unlock()
			fn(h)
			return
		}
	}
	panic("the fleet has no host " + node)
}

// Facts returns a copy of what a host has.
func (f *Fleet) Facts(node string) (facts *state.Host) {
	f.withHost(node, func(h *host) { facts = h.facts.Clone() })
	return facts
}

// Edit changes what a host has. Its records must be replaced, and never edited.
func (f *Fleet) Edit(node string, edit func(*state.Host)) {
	f.withHost(node, func(h *host) { edit(h.facts) })
}

// EditApplied changes the applied spec's record on each control-plane host.
func (f *Fleet) EditApplied(edit func(*state.Applied)) {
	for i := range initialMembers {
		f.withHost(member(i).Name, func(h *host) {
			applied := *h.applied
			edit(&applied)
			h.putApplied(applied)
		})
	}
}

// ForgetHistory empties a host's history.
func (f *Fleet) ForgetHistory(node string) {
	f.withHost(node, func(h *host) { h.history = nil })
}

// SetReachable with false cuts a host's connections, and refuses new ones.
func (f *Fleet) SetReachable(node string, reachable bool) {
	f.withHost(node, func(h *host) {
		if h.logins.unreachable = !reachable; reachable {
			return
		}
		for _, conn := range h.logins.open {
			_ = conn.Close() // It may have ended already.
		}
	})
}

// CutPower silences a host for good. Its connections stay open, and its Node stays Ready.
func (f *Fleet) CutPower(node string) {
	f.withHost(node, func(h *host) {
		h.logins.unreachable = true
		h.logins.powerless.Store(true)
	})
}

// Fragment makes a member's database large, and mostly free.
func (f *Fleet) Fragment(node string) { f.servers.members[node].size.Store(quota / 2) }

// Fragmented says that a member's database has free pages.
func (f *Fleet) Fragmented(node string) bool { return f.servers.members[node].size.Load() > liveData }
