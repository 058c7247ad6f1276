package state

import (
	"slices"
	"strings"
	"time"
)

// UpkeepCommand begins the command of the upkeep's runs, in the history and in a lock.
const UpkeepCommand = "upkeep"

// ByUpkeep says that the hosts made the run by themselves.
func (r Run) ByUpkeep() bool { return strings.HasPrefix(r.Command, UpkeepCommand+" ") }

// ScheduledSnapshot is one that a host has taken by itself.
type ScheduledSnapshot struct {
	Snapshot
	Taken time.Time `json:"taken"`
	// Size is that of its database, in bytes.
	Size int64 `json:"size"`
}

const scheduledLayout = "scheduled-20060102T150405Z"

// ScheduledName names the scheduled snapshot of a moment.
func ScheduledName(at time.Time) string { return at.UTC().Format(scheduledLayout) }

// IsScheduled says that a name is a scheduled snapshot's, and not an upgrade's.
func IsScheduled(name string) bool {
	_, err := time.Parse(scheduledLayout, name)
	return err == nil
}

// HasSnapshot says that the host has a snapshot of either kind. A nil host has none.
func (h *Host) HasSnapshot(name string) bool {
	named := func(s ScheduledSnapshot) bool { return s.Name == name }
	return h != nil && (!h.Snapshots[name].IsZero() || slices.ContainsFunc(h.Scheduled, named))
}

// AlertKind is a kind of fault that needs a person. It is the type of a Node's condition, and the reason of an Event.
type AlertKind string

// The kinds of alert.
const (
	CAExpiring          AlertKind = "SlipwayCAExpiring"
	RenewalFailed       AlertKind = "SlipwayRenewalFailed"
	SnapshotFailed      AlertKind = "SlipwaySnapshotFailed"
	DefragFailed        AlertKind = "SlipwayDefragFailed"
	DataPathBroken      AlertKind = "SlipwayDataPathBroken"
	ListenerUnreachable AlertKind = "SlipwayListenerUnreachable"
	UpkeepStopped       AlertKind = "SlipwayUpkeepStopped"
)

// AlertKinds lists them all.
var AlertKinds = []AlertKind{CAExpiring, RenewalFailed, SnapshotFailed, DefragFailed, DataPathBroken, ListenerUnreachable, UpkeepStopped}

// Alert is a condition that a Node has for as long as its fault lasts.
type Alert struct {
	Message string
	// Since is when it was raised, and Told when an Event last repeated it.
	Since, Told time.Time
}
