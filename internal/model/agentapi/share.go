package agentapi

import (
	"net/netip"

	"github.com/slipway-k8s/slipway/internal/model/release"
)

// Methods with which hosts pass artifacts on to each other.
var (
	// KeepBlob takes a blob from its body or from another host, checks its digest, and offers it until the host's lock is released.
	KeepBlob = Method[KeepRequest, Offer]{Name: "keep-blob", Writes: true}
	// PutKept is PutBinary or PutImage for a blob that the host keeps.
	PutKept = Method[KeptRequest, None]{Name: "put-kept", Writes: true}
)

// KeepRequest names a blob, and the host's own address for offering it.
type KeepRequest struct {
	Blob release.Blob   `json:"blob"`
	At   netip.AddrPort `json:"at"`
	// From is nil if the call's body has the blob.
	From *Offer `json:"from,omitempty"`
}

// Offer is all that another host needs to get one blob. It holds a secret, and is never stored.
type Offer struct {
	At netip.AddrPort `json:"at"`
	// Certificate is the server's, in DER form.
	Certificate []byte `json:"certificate"`
	Ticket      string `json:"ticket"`
}

// KeptRequest names a kept blob by its offer's ticket. An image has no path.
type KeptRequest struct {
	BinaryRequest
	Ticket string `json:"ticket"`
}
