package state

import (
	"cmp"
	"slices"
	"strings"
)

// Corruption is why etcd cannot be read under a CORRUPT alarm, which fails every member's health check.
type Corruption struct {
	// Blamed are the members that the alarms name. There is none if no majority agrees on the data.
	Blamed []string
	// Leader is the member that they were compared with. etcd's periodic check blames the first that differs
	// from it, also if its own data is the bad one.
	Leader string
	// Trusted is a member to rebuild etcd from, which is neither, or "" if there is none.
	Trusted string
}

// Corruption returns nil without a CORRUPT alarm.
func (e *Etcd) Corruption() *Corruption {
	if !slices.ContainsFunc(e.Alarms, func(a Alarm) bool { return a.Kind == Corrupt }) {
		return nil
	}
	var c Corruption
	var follower string
	for _, m := range e.Members {
		switch {
		case slices.Contains(e.Alarms, Alarm{m.ID, Corrupt}):
			c.Blamed = append(c.Blamed, m.Name)
		case m.Leader:
			c.Leader = m.Name
		case !m.Learner:
			follower = cmp.Or(follower, m.Name)
		}
	}
	if len(c.Blamed) > 0 {
		c.Trusted = follower
	}
	return &c
}

func (c *Corruption) Error() string { return c.Reason() + ". " + c.Remedy() }

// Reason says what etcd has found.
func (c *Corruption) Reason() string {
	if len(c.Blamed) == 0 {
		return "a CORRUPT alarm says that the members' data differs, and not whose is right"
	}
	return "a CORRUPT alarm says that the data on " + strings.Join(c.Blamed, ", ") + " differs from the others'"
}

// Remedy names commands that leave no alarm behind.
func (c *Corruption) Remedy() string {
	if c.Trusted == "" {
		return "Restore a backup, or rebuild etcd from the member that you trust: slipway recover --from NODE"
	}
	return "To rebuild etcd from a sound member: slipway recover --from " + c.Trusted
}
