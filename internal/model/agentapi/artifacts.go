package agentapi

import (
	"net/netip"

	"github.com/slipway-k8s/slipway/internal/model/release"
	"github.com/slipway-k8s/slipway/internal/model/state"
)

// Methods with which a host downloads an artifact for itself.
var (
	FetchBinary = Method[FetchRequest, None]{Name: "fetch-binary", Writes: true}
	FetchImage  = Method[FetchRequest, None]{Name: "fetch-image", Writes: true}
)

// FetchRequest names an artifact and where it is.
type FetchRequest struct {
	Artifact release.Artifact `json:"artifact"`
	// Path is where a binary goes.
	Path string `json:"path,omitempty"`
	From Origin `json:"from"`
}

// Origin is where a host finds an artifact. It holds secrets, and is never stored.
type Origin struct {
	// Source is a file's URL, or an image's reference.
	Source string `json:"source"`
	// Checksum is the hex SHA-256 of the file, or of the manifest or index that the reference stands for.
	Checksum string `json:"checksum"`
	// Archive says that the file is a gzipped tar archive with the binary in it.
	Archive bool   `json:"archive,omitempty"`
	Access  Access `json:"access"`
}

// Access is how download sites and registries are reached.
type Access struct {
	// Proxy is a URL, with any password. Without it the environment's proxy is used.
	Proxy   string `json:"proxy,omitempty"`
	NoProxy string `json:"noProxy,omitempty"`
	// CAs is PEM text, trusted besides the system's.
	CAs string `json:"cas,omitempty"`
	// Logins are by HOST or HOST:PORT.
	Logins map[string]Login `json:"logins,omitempty"`
	// PlainHTTP lists the hosts that may be reached without TLS.
	PlainHTTP []string `json:"plainHTTP,omitempty"`
}

// Login has a user and a password, or one of the tokens of Docker's configuration.
type Login struct {
	Username      string `json:"username,omitempty"`
	Password      string `json:"password,omitempty"`
	IdentityToken string `json:"identityToken,omitempty"`
	RegistryToken string `json:"registryToken,omitempty"`
}

// Methods with which hosts pass artifacts on to each other.
var (
	// KeepBlob takes a blob from its body or from another host, checks its digest, and offers it until the host's lock is released.
	KeepBlob = Method[KeepRequest, KeepResult]{Name: "keep-blob", Writes: true}
	// PutKept is PutBinary or PutImage for a blob that the host keeps.
	PutKept = Method[KeptRequest, None]{Name: "put-kept", Writes: true}
)

// KeepRequest names a blob, and the host's own address for offering it.
type KeepRequest struct {
	Blob release.Blob   `json:"blob"`
	At   netip.AddrPort `json:"at"`
	// From is nil if the call's body has the blob.
	From *Offer `json:"from,omitempty"`
	// EvictsBelow is the free space below which the host's kubelet evicts pods.
	EvictsBelow state.Reserve `json:"evictsBelow,omitzero"`
}

// KeepResult has the host's offer of the blob.
type KeepResult struct {
	Offer Offer `json:"offer"`
	// Obstacle says why the host keeps none. It has then asked nothing of another host.
	Obstacle string `json:"obstacle,omitempty"`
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
