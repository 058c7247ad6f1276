package state

import (
	"encoding/json"
	"net/netip"
	"time"

	"github.com/slipway-k8s/slipway/internal/release"
)

// Identity is a host's record of the cluster that it belongs to.
type Identity struct {
	KeySet
	Cluster      string     `json:"cluster"`
	Node         string     `json:"node"`
	Address      netip.Addr `json:"address"`
	ControlPlane bool       `json:"controlPlane"`
	// Founders are the etcd members that the cluster was bootstrapped with.
	Founders []Member `json:"founders"`
	// Bootstrapped is set on control-plane hosts once all founders have served.
	// From then on an empty etcd folder means lost data, never a new member.
	Bootstrapped bool `json:"bootstrapped,omitempty"`
	// Destroying is set on every host before destroy removes anything.
	Destroying bool `json:"destroying,omitempty"`
}

// Member is an etcd voter.
type Member struct {
	Name    string     `json:"name"`
	Address netip.Addr `json:"address"`
}

// KeySet identifies a cluster's CAs, service-account key and encryption key.
type KeySet struct {
	ClusterID string `json:"clusterID"`
	// Digests maps the path of each file to its hex SHA-256.
	Digests map[string]string `json:"digests"`
}

// Applied is the spec that the cluster was last told to follow. Among the
// copies on control-plane hosts the highest Serial wins.
type Applied struct {
	Serial int `json:"serial"`
	// Slipway and Revision are of the program that stored it.
	Slipway  string `json:"slipway"`
	Revision int    `json:"revision"`
	// Digest covers Spec and Artifacts.
	Digest     string          `json:"digest"`
	Kubernetes release.Version `json:"kubernetes"`
	// Fixed holds the fields that can never change, by their name in the file.
	Fixed     map[string]string `json:"fixed"`
	Artifacts release.Set       `json:"artifacts"`
	Spec      json.RawMessage   `json:"spec,omitempty"`
}

// Holder says who holds a host's lock.
type Holder struct {
	Who     string    `json:"who"`
	Command string    `json:"command"`
	Since   time.Time `json:"since"`
}
