package state

import (
	"cmp"
	"slices"
	"strings"
)

// Etcd is the membership as a serving member reports it.
type Etcd struct {
	Members []EtcdMember `json:"members"`
	Alarms  []Alarm      `json:"alarms,omitempty"`
}

// Find returns the member of that name, or else the one at that address that has
// not started and so has no name yet. A nil Etcd has none.
func (e *Etcd) Find(m Member) *EtcdMember {
	if e == nil {
		return nil
	}
	for i, other := range e.Members {
		started := other.Name != ""
		if started && other.Name == m.Name || !started && other.Address == m.Address {
			return &e.Members[i]
		}
	}
	return nil
}

// EtcdMember is a voter or a learner.
type EtcdMember struct {
	Member
	ID      uint64 `json:"id,string"`
	Learner bool   `json:"learner"`
	Leader  bool   `json:"leader"`
	// Space is measured only for the commands that show or need it.
	Space
}

// Space is how much an etcd member's database takes, in bytes. The zero value
// is unknown.
type Space struct {
	Size int64 `json:"size,omitempty"`
	// InUse is about what defragmenting would leave.
	InUse int64 `json:"sizeInUse,omitempty"`
	// Quota is 0 if there is none, or the member does not say.
	Quota int64 `json:"quota,omitempty"`
}

// Alarm is raised by one member, and stops the writes of all.
type Alarm struct {
	Member uint64 `json:"memberID,string"`
	Kind   string `json:"alarm"`
}

// The kinds of alarm.
const (
	// NoSpace is that of a database that has reached its quota.
	NoSpace = "NOSPACE"
	// Corrupt is that of members whose data differs. It stops reads too.
	Corrupt = "CORRUPT"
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

// Database describes a snapshot of etcd that has been verified.
type Database struct {
	// Size and Digest, the hex SHA-256, cover the checksum at its end too.
	Size     int64  `json:"size"`
	Digest   string `json:"sha256"`
	Revision int64  `json:"revision"`
	// Secrets counts those that exist at that revision.
	Secrets int `json:"secrets"`
}
