package state

import (
	"cmp"
	"net/netip"
	"slices"
	"time"

	"github.com/slipway-k8s/slipway/internal/model/layout"
)

// KeySet identifies a cluster's CAs, service-account key and encryption key. Among
// the copies on control-plane hosts the highest Serial wins.
type KeySet struct {
	ClusterID string `json:"clusterID"`
	// Digests maps the path of each file to its hex SHA-256.
	Digests map[string]string `json:"digests"`
	// Serial counts the stages of all rotations so far.
	Serial int `json:"serial,omitempty"`
	// Vault has the issuer for each CA whose key is on no host.
	Vault map[CA]string `json:"vault,omitempty"`
	// Plaintext says that Secrets are written unencrypted.
	Plaintext bool `json:"plaintext,omitempty"`
	// Adopted says that kubeadm's operator made the first keys, and named them.
	Adopted bool `json:"adopted,omitempty"`
	// Reloads has the Serial at which each process last had to read the keys anew. It is part
	// of the fingerprint, which is what proves that a process has loaded a stage.
	Reloads map[string]int `json:"reloads,omitempty"`
	// Reissued is the Serial before which no leaf may have been issued.
	Reissued int `json:"reissued,omitempty"`
	// Revived has the paths of the keys that a rotation had retired and a restore has brought back.
	Revived []string `json:"revived,omitempty"`
	// Rotation is nil unless one is under way.
	Rotation *Rotation `json:"rotation,omitempty"`
}

// Signer is the digest of the certificate that signs for a CA now.
func (k KeySet) Signer(ca CA) string {
	return cmp.Or(k.Digests[ca.SignerPath()], k.Digests[ca.CertPath()])
}

// CAs lists the cluster's authorities.
func CAs() []CA { return []CA{ClusterCA, EtcdCA, FrontProxyCA} }

// CertPath is the file of the certificates that are trusted, the signer's first.
func (ca CA) CertPath() string { return layout.PKI + "/" + string(ca) + ".crt" }

// KeyPath is the file of the signer's key.
func (ca CA) KeyPath() string { return layout.PKI + "/" + string(ca) + ".key" }

// Next is where the CA that replaces this one waits during a rotation.
func (ca CA) Next() CA { return layout.NextKeys + "/" + ca }

// SignerPath holds the signer's certificate alone during a rotation, since the
// controller manager cannot sign with a bundle.
func (ca CA) SignerPath() string { return (ca.Next() + "-signer").CertPath() }

// Title is the name that people know it by.
func (ca CA) Title() string {
	return map[CA]string{ClusterCA: "cluster", EtcdCA: "etcd", FrontProxyCA: "front-proxy"}[ca]
}

// Rotation is the replacement of keys, a stage at a time.
type Rotation struct {
	Kind  RotationKind  `json:"kind"`
	Stage RotationStage `json:"stage"`
	// Since is when the stage began.
	Since time.Time `json:"since"`
	// CAs are those that are replaced, and Vault has the new issuers that are there.
	CAs   []CA          `json:"cas,omitempty"`
	Vault map[CA]string `json:"vault,omitempty"`
	// Expired says that they had run out, so that nothing is to be kept of the old trust.
	Expired bool `json:"expired,omitempty"`
	// Suspended is the rotation that was open when they ran out, and goes on after this one.
	Suspended *Rotation `json:"suspended,omitempty"`
	// Resumed says that this stage's keys were made before it was suspended.
	Resumed bool `json:"resumed,omitempty"`
	// Key names the new encryption key. It is empty if encryption is turned off.
	Key string `json:"key,omitempty"`
}

// RotationKind is what is replaced.
type RotationKind string

// The kinds, as the command names them.
const (
	RotateCerts         RotationKind = "certs"
	RotateCA            RotationKind = "ca"
	RotateAccountKey    RotationKind = "service-account-key"
	RotateEncryptionKey RotationKind = "encryption-key"
)

// RotationStage is how far a rotation has come.
type RotationStage string

// The stages.
const (
	// TrustStage accepts the new key beside the old.
	TrustStage RotationStage = "trust"
	// SwitchStage signs or encrypts with the new key.
	SwitchStage RotationStage = "switch"
	// RefreshStage restarts the kubelets, which gives pods new files at once.
	RefreshStage RotationStage = "refresh"
	// PodStage is where pods have the new files, and may not have read them.
	PodStage RotationStage = "pods"
	// DropStage accepts only the new key.
	DropStage RotationStage = "drop"
	// ReplaceStage is trust, switch and drop at once, for a CA that has expired.
	ReplaceStage RotationStage = "replace"
)

// Stages lists them in order. Pods verify the API server, so they need a new CA
// before it signs. They get a new token only after its key signs.
func (r Rotation) Stages() []RotationStage {
	switch {
	case r.Kind == RotateCerts:
		return []RotationStage{SwitchStage}
	case r.Kind == RotateAccountKey:
		return []RotationStage{TrustStage, SwitchStage, RefreshStage, PodStage, DropStage}
	case r.Expired && slices.Contains(r.CAs, ClusterCA):
		return []RotationStage{ReplaceStage, RefreshStage, PodStage}
	case r.Expired:
		return []RotationStage{ReplaceStage}
	case slices.Contains(r.CAs, ClusterCA):
		return []RotationStage{TrustStage, RefreshStage, PodStage, SwitchStage, DropStage}
	}
	return []RotationStage{TrustStage, SwitchStage, DropStage}
}

// Authority is a CA's certificate, as found in a trust file.
type Authority struct {
	// Digest is that of its PEM.
	Digest     string    `json:"digest"`
	CommonName string    `json:"commonName"`
	NotAfter   time.Time `json:"notAfter"`
}

// Dependent is a pod or a Secret that may hold a key's old trust.
type Dependent struct {
	ObjectRef
	UID string `json:"-"`
	// Owner is the workload that would replace a pod on a restart. It is zero if
	// none would.
	Owner ObjectRef `json:"owner,omitzero"`
	// Leaving says that the pod is being deleted already.
	Leaving bool `json:"-"`
}

// Renewable says that Slipway can give it the new trust.
func (d Dependent) Renewable() bool { return d.Kind == "Secret" || d.Owner.Name != "" }

func (d Dependent) String() string {
	text := d.Kind + " " + d.Namespace + "/" + d.Name
	switch {
	case d.Owner.Name != "":
		return text + " (" + d.Owner.String() + ")"
	case !d.Renewable():
		return text + " (nothing would replace it, so restart it yourself)"
	}
	return text + " (a service account's token)"
}

// CA names one of the cluster's authorities by its path under the PKI folder,
// without the extension.
type CA string

// The authorities, as kubeadm names them.
const (
	ClusterCA    CA = "ca"
	EtcdCA       CA = "etcd/ca"
	FrontProxyCA CA = "front-proxy-ca"
)

// Subject is what a certificate says about its holder.
type Subject struct {
	CA         CA           `json:"ca"`
	CommonName string       `json:"commonName"`
	Groups     []string     `json:"groups,omitempty"`
	DNSNames   []string     `json:"dnsNames,omitempty"`
	IPs        []netip.Addr `json:"ips,omitempty"`
	Server     bool         `json:"server,omitempty"`
	Client     bool         `json:"client,omitempty"`
}

// Form is how a certificate and its key are kept.
type Form string

// The forms.
const (
	// Pair is NAME.crt with NAME.key beside it.
	Pair Form = "pair"
	// Kubeconfig embeds the certificate, its key and the CA.
	Kubeconfig Form = "kubeconfig"
	// Rotating is a link to a dated file that holds both, which the kubelet
	// replaces by itself.
	Rotating Form = "rotating"
)

// Certificate is a leaf that a host should have.
type Certificate struct {
	Path string `json:"path"`
	Form Form   `json:"form"`
	Subject
	// URL is the API server that a Kubeconfig points at.
	URL string `json:"url,omitempty"`
	// Lifetime, unless zero, replaces that of the cluster's leaves.
	Lifetime time.Duration `json:"lifetime,omitempty"`
}

// Credential is a leaf as found on a host.
type Credential struct {
	Certificate
	NotBefore time.Time `json:"notBefore"`
	NotAfter  time.Time `json:"notAfter"`
	// Issuer is the digest of the CA that signed it, and Trusts that of the CAs in a Kubeconfig.
	Issuer string `json:"issuer,omitempty"`
	Trusts string `json:"trusts,omitempty"`
	// Serial is that of the key set which the host had when it was issued.
	Serial int `json:"serial,omitempty"`
	// Problem says why it cannot be used whatever its subject and dates.
	Problem string `json:"problem,omitempty"`
}
