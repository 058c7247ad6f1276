package agentapi

import (
	"time"

	"github.com/slipway-k8s/slipway/internal/model/state"
)

// Capture takes a snapshot of the host's etcd member, verifies it, and attaches it.
var Capture = Method[None, Captured]{Name: "capture", Writes: true}

// Captured is what a backup holds beside the snapshot.
type Captured struct {
	Taken    time.Time      `json:"taken"`
	Identity state.Identity `json:"identity"`
	// Applied has its Spec.
	Applied  *state.Applied    `json:"applied"`
	Keys     map[string][]byte `json:"keys"`
	Snapshot state.Database    `json:"snapshot"`
}
