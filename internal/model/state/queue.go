package state

import (
	"slices"
	"time"
)

// Queue has the reboots and repairs that have yet to end. Among the copies on
// control-plane hosts the highest Serial wins.
type Queue struct {
	Serial int64 `json:"serial"`
	// Generation is the cluster's. A restore leaves no queue.
	Generation int `json:"generation,omitempty"`
	// PausedBy is empty unless no more nodes are to begin.
	PausedBy string `json:"pausedBy,omitempty"`
	// Entries has at most one for each node.
	Entries []QueueEntry `json:"entries"`
	// Proven says that a worker has come back since the last reboots were queued.
	Proven bool `json:"proven,omitempty"`
	// Cancelled are the last rounds that lost an entry which was not done.
	Cancelled []string `json:"cancelled,omitempty"`
}

// QueueKind is what a node is queued for.
type QueueKind string

// The kinds.
const (
	Reboot QueueKind = "reboot"
	Repair QueueKind = "repair"
)

// QueueStage is how far an entry has come.
type QueueStage string

// The stages. Each is on record before its work begins.
const (
	Queued   QueueStage = "queued"
	Draining QueueStage = "draining"
	// Acting says that the host may have been told to go down.
	Acting   QueueStage = "acting"
	Watching QueueStage = "watching"
	GivenUp  QueueStage = "failed"
)

// QueueEntry is one node's reboot or repair.
type QueueEntry struct {
	Node string    `json:"node"`
	Kind QueueKind `json:"kind"`
	// Round is the same for all entries of one command, and Scope sums up its arguments.
	Round       string    `json:"round"`
	Scope       string    `json:"scope,omitempty"`
	Began       time.Time `json:"began,omitzero"`
	Who         string    `json:"who"`
	Message     string    `json:"message,omitempty"`
	Automatic   bool      `json:"automatic,omitempty"`
	AllowOutage bool      `json:"allowOutage,omitempty"`
	// Prunes are the pods without a controller that the operator has allowed its drain to destroy.
	Prunes []string `json:"prunes,omitempty"`

	Stage QueueStage `json:"stage"`
	// Since is when it came to the stage, by the control plane's clock.
	Since time.Time `json:"since"`
	// Step counts the steps of a repair that have not helped.
	Step int `json:"step,omitempty"`
	// BootID is the host's from before it was told to reboot.
	BootID string `json:"bootID,omitempty"`
	// Reached is what its data path reached then, and must reach again.
	Reached Reach `json:"reached,omitzero"`
	// Problem says what it waits for, or why it failed.
	Problem string `json:"problem,omitempty"`
	// Attempts counts how often it was put back, first at Blocked. It backs off until NotBefore.
	Attempts  int       `json:"attempts,omitempty"`
	Blocked   time.Time `json:"blocked,omitzero"`
	NotBefore time.Time `json:"notBefore,omitzero"`
	// DrainTimedOut is when its drain last used up rollout.drainTimeout, unless it has begun again since.
	DrainTimedOut time.Time `json:"drainTimedOut,omitzero"`
	// Steps are the stages behind it.
	Steps []StepTime `json:"steps,omitempty"`
}

// UnderWay says that its node is being disrupted.
func (e QueueEntry) UnderWay() bool {
	return e.Stage == Draining || e.Stage == Acting || e.Stage == Watching
}

// Find returns a node's entry, or nil.
func (q Queue) Find(node string) *QueueEntry {
	if i := slices.IndexFunc(q.Entries, func(e QueueEntry) bool { return e.Node == node }); i >= 0 {
		return &q.Entries[i]
	}
	return nil
}
