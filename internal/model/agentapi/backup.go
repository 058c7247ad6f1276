package agentapi

import (
	"time"

	"github.com/slipway-k8s/slipway/internal/model/pki"
	"github.com/slipway-k8s/slipway/internal/model/state"
)

// Capture takes a snapshot of the host's etcd member, verifies it, and attaches it. It looks in the snapshot
// for the given DataID, unless that is empty.
var Capture = Method[string, Captured]{Name: "capture", Writes: true}

// Captured is what a backup holds beside the snapshot.
type Captured struct {
	Taken    time.Time      `json:"taken"`
	Identity state.Identity `json:"identity"`
	// Applied has its Spec.
	Applied  *state.Applied    `json:"applied"`
	Keys     map[string][]byte `json:"keys"`
	Snapshot state.Database    `json:"snapshot"`
	// OtherData says that the snapshot lacks the DataID.
	OtherData bool `json:"otherData,omitempty"`
}

// Methods for a restore or a recovery.
var (
	// ReadSnapshot verifies the named snapshot, and returns all of it but the data.
	ReadSnapshot = Method[string, StoredSnapshot]{Name: "read-snapshot"}
	// ReadRevision returns the revision in the database file of the host's etcd member, which may be running.
	ReadRevision = Method[None, int64]{Name: "read-revision"}
	// StageRestore makes the data of a new one-member etcd, beside the present one's.
	StageRestore = Method[StageRequest, None]{Name: "stage-restore", Writes: true}
	// SetAside keeps a stopped etcd's data, with the keys. If asked to, it also drops the
	// cluster's records, which another generation has no use for.
	SetAside = Method[bool, None]{Name: "set-aside", Writes: true}
	// PlaceRestored makes the staged data of the given source etcd's own.
	PlaceRestored = Method[string, None]{Name: "place-restored", Writes: true}
	// StopUnit stops a process that systemd runs, until it is launched or the host boots.
	StopUnit = Method[StopRequest, None]{Name: "stop-unit", Writes: true}
)

// StoredSnapshot is one that an upgrade took. Its record on the host has no Keys.
type StoredSnapshot struct {
	state.Snapshot
	state.KeySet
	Taken time.Time `json:"taken"`
	// Etcd is the version that wrote it.
	Etcd string    `json:"etcd,omitempty"`
	Keys pki.Files `json:"keys,omitempty"`
}

// StageRequest says where the data comes from: a stored snapshot, the host's own
// stopped member, or else the call's body.
type StageRequest struct {
	Source   string `json:"source"`
	Snapshot string `json:"snapshot,omitempty"`
	Own      bool   `json:"own,omitempty"`
	// Name and PeerURL are the new member's, and Token sets its cluster apart.
	Name    string `json:"name"`
	PeerURL string `json:"peerURL"`
	Token   string `json:"token"`
}

// StopRequest names a unit's process, and files of state that its next start must not find.
type StopRequest struct {
	Process string   `json:"process"`
	Clear   []string `json:"clear,omitempty"`
}
