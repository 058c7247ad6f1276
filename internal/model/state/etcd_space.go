package state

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
