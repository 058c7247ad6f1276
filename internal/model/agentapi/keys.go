package agentapi

import (
	"time"

	"github.com/slipway-k8s/slipway/internal/model/pki"
	"github.com/slipway-k8s/slipway/internal/model/state"
)

// Methods for rotations.
var (
	// AdvanceKeys makes the key set of a rotation's next stage, for Enrol to install.
	AdvanceKeys = Method[KeyChange, None]{Name: "advance-keys", Writes: true}
	// StalePods names the running pods that the kubelet has yet to give new files.
	StalePods = Method[PodFiles, []string]{Name: "stale-pods"}
)

// KeyChange asks for a key set.
type KeyChange struct {
	// Next is its record. The agent fills in what follows from the files.
	Next        state.KeySet    `json:"next"`
	Authorities pki.Authorities `json:"authorities"`
}

// NewKeysRequest asks for a key for each certificate.
type NewKeysRequest struct {
	Certificates []state.Certificate `json:"certificates"`
	// InPlace says that a running process will read them, so that a pair must keep its key.
	InPlace bool `json:"inPlace,omitempty"`
}

// PodFiles says what the files of a pod's service account must hold.
type PodFiles struct {
	// KeyID is the key that must have signed its tokens. Without one, its CA file must
	// be the same as the host's.
	KeyID string `json:"keyID,omitempty"`
}

// SignRequest asks for one certificate.
type SignRequest struct {
	Subject state.Subject `json:"subject"`
	// Request is in DER form. Only its public key counts.
	Request  []byte        `json:"request"`
	Lifetime time.Duration `json:"lifetime"`
}

// Signed is a certificate and its issuer, both PEM.
type Signed struct {
	Cert []byte `json:"cert"`
	CA   []byte `json:"ca"`
}

// Issued is a certificate for a key that NewKeys made.
type Issued struct {
	Certificate state.Certificate `json:"certificate"`
	Signed      Signed            `json:"signed"`
}

// EnrolRequest gives a host its part of the key set, and then its identity.
type EnrolRequest struct {
	Identity state.Identity    `json:"identity"`
	Keys     map[string][]byte `json:"keys"`
}
