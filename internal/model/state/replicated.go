package state

import (
	"cmp"
	"net/netip"
)

// replicated is a record of which every control-plane host has a copy.
type replicated interface {
	*Applied | *Membership | *Upgrade | *Queue
	serial() int64
}

func (a *Applied) serial() int64    { return int64(a.Serial) }
func (m *Membership) serial() int64 { return int64(m.Serial) }
func (u *Upgrade) serial() int64    { return int64(u.Serial) }
func (q *Queue) serial() int64      { return q.Serial }

// newest returns the copy with the highest serial among the hosts of a cluster's newest generation, and the host that
// has it. The lowest address settles a tie. The copy is nil if no host has one.
func newest[R replicated](c Cluster, name string, copyOn func(*Host) R) (best R, holder netip.Addr) {
	generation := c.Generation(name)
	for addr, fact := range c.Hosts {
		h := fact.Get()
		if !h.Of(name, generation) || copyOn(h) == nil {
			continue
		}
		found := copyOn(h)
		if best == nil || found.serial() > best.serial() || found.serial() == best.serial() && addr.Less(holder) {
			best, holder = found, addr
		}
	}
	return best, holder
}

// Records returns the newest applied spec and membership on the hosts of the named cluster. Either may be nil.
func (c Cluster) Records(name string) (applied *Applied, membership *Membership) {
	applied, _ = newest(c, name, func(h *Host) *Applied { return h.Applied })
	membership, _ = newest(c, name, func(h *Host) *Membership { return h.Membership })
	return applied, membership
}

// AppliedOn returns a host with the newest applied spec, or the zero value.
func (c Cluster) AppliedOn(name string) netip.Addr {
	_, holder := newest(c, name, func(h *Host) *Applied { return h.Applied })
	return holder
}

// Upgrade returns the newest upgrade state on the hosts of the named cluster, or nil.
func (c Cluster) Upgrade(name string) *Upgrade {
	upgrade, _ := newest(c, name, func(h *Host) *Upgrade { return h.Upgrade })
	return upgrade
}

// Queue returns the newest queue on the hosts of the named cluster, or an empty one. Its entries must not be edited.
func (c Cluster) Queue(name string) Queue {
	empty := Queue{Generation: c.Generation(name)}
	queue, _ := newest(c, name, func(h *Host) *Queue {
		if h.Queue == nil || h.Queue.Generation != empty.Generation || h.Queue.Serial <= 0 {
			return nil // A restore leaves the file in place, and the queue in it no longer counts.
		}
		return h.Queue
	})
	return *cmp.Or(queue, &empty)
}
