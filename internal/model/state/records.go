package state

import (
	"encoding/json"
	"net/netip"
	"time"

	"github.com/slipway-k8s/slipway/internal/model/release"
)

// Identity is a host's record of the cluster that it belongs to.
type Identity struct {
	KeySet
	Cluster      string     `json:"cluster"`
	Node         string     `json:"node"`
	Address      netip.Addr `json:"address"`
	ControlPlane bool       `json:"controlPlane"`
	// InitialMembers are the etcd members that the cluster was bootstrapped with.
	InitialMembers []Member `json:"founders"`
	// Joined are the members that this host's etcd found if it joined later.
	Joined []Member `json:"joined,omitempty"`
	// Bootstrapped is set on control-plane hosts once all initial members have served.
	// From then on an empty etcd folder means lost data, never a new member.
	Bootstrapped bool `json:"bootstrapped,omitempty"`
	// Destroying is set on every host before destroy removes anything.
	Destroying bool `json:"destroying,omitempty"`
	// Releasing is set on every host before release takes any record away.
	Releasing bool `json:"releasing,omitempty"`
	// Generation counts the restores and recoveries that the host has followed.
	Generation int     `json:"generation,omitempty"`
	Origin     *Origin `json:"origin,omitempty"`
}

// Member is an etcd voter.
type Member struct {
	Name    string     `json:"name"`
	Address netip.Addr `json:"address"`
}

// Applied is the spec that the cluster was last told to follow. Among the
// copies on control-plane hosts the highest Serial wins.
type Applied struct {
	Serial int `json:"serial"`
	// Slipway and Revision are of the program that stored it.
	Slipway  string `json:"slipway"`
	Revision int    `json:"revision"`
	// Halted says why its rollout stopped, if it did.
	Halted string `json:"halted,omitempty"`
	// Suspects are the edits whose rollout stopped at a fault that they may have caused.
	Suspects []Suspect `json:"suspects,omitempty"`
	// Partial says that it was stored by a run that was meant for only a part of it.
	Partial bool `json:"partial,omitempty"`
	// Secrets sums up the values that its references had.
	Secrets string `json:"secrets,omitempty"`
	// FormerEndpoint is the name by which kube-proxy reached the API before api.endpoint last changed.
	FormerEndpoint string `json:"formerEndpoint,omitempty"`
	// Digest covers Spec and Artifacts.
	Digest     string          `json:"digest"`
	Kubernetes release.Version `json:"kubernetes"`
	// Fixed holds the fields that can never change, by their name in the file.
	Fixed     map[string]string `json:"fixed"`
	Artifacts release.Set       `json:"artifacts"`
	Spec      json.RawMessage   `json:"spec,omitempty"`
}

// Suspect is an edit of one component.
type Suspect struct {
	Component string `json:"component"`
	// Node had yet to take it, and Digest stands for what it would get. By these the edit is known in a later file.
	Node   string  `json:"node"`
	Digest string  `json:"digest"`
	Faults []Fault `json:"faults"`
}

// Fault is what a step has failed on. Node is empty for the cluster as a whole.
type Fault struct {
	Node      string `json:"node,omitempty"`
	Component string `json:"component"`
}

// Membership is who belongs to the cluster, whatever any file says. Among the copies
// on control-plane hosts the highest Serial wins.
type Membership struct {
	Serial int `json:"serial"`
	// Voters are etcd's, as last observed. They stand in while it is down.
	Voters []Member `json:"voters"`
	// Nodes are sorted by name.
	Nodes []MembershipNode `json:"nodes"`
	// DataID is the API's, as first observed.
	DataID string `json:"dataID,omitempty"`
}

// MembershipNode has what it takes to remove a node that no file lists any more.
type MembershipNode struct {
	Member
	SSHHost string `json:"sshHost,omitempty"`
	SSHPort int    `json:"sshPort,omitempty"`
	SSHUser string `json:"sshUser,omitempty"`
	// AddressName is the host name that the file gives as its address, if any. Addresses are what that resolved to when it joined.
	AddressName string       `json:"addressName,omitempty"`
	Addresses   []netip.Addr `json:"addresses,omitempty"`
	// Aliases are its host's name and addresses as first seen, to find it by when it is dead.
	Aliases []string `json:"aliases,omitempty"`
	// Removed keeps a node out although a file lists it.
	Removed bool `json:"removed,omitempty"`
	// Pool is the one that chose it, if any did.
	Pool string `json:"pool,omitempty"`
	// Replaces names the node whose place it is taking, until that is done. Joined says that it has been seen to work meanwhile.
	Replaces string `json:"replaces,omitempty"`
	Joined   bool   `json:"joined,omitempty"`
}

// Run is an entry of the history.
type Run struct {
	ID      string    `json:"id"`
	Time    time.Time `json:"time"`
	Who     string    `json:"who"`
	Command string    `json:"command"`
	Message string    `json:"message,omitempty"`
	Nodes   []string  `json:"nodes"`
	Result  Result    `json:"result"`
	// Error is the first line of what went wrong.
	Error   string  `json:"error,omitempty"`
	Seconds float64 `json:"seconds,omitempty"`
	// Steps are kept only for the last runs, and of a long one only the slowest.
	Steps []StepTime `json:"steps,omitempty"`
	// Credential is set for a run that gave one to a person. Such a run changes nothing, and takes no lock.
	Credential *Grant `json:"credential,omitempty"`
}

// Grant says whom a certificate lets in, and until when.
type Grant struct {
	User    string    `json:"user"`
	Groups  []string  `json:"groups,omitempty"`
	Expires time.Time `json:"expires"`
}

// StepTime is how long a step took.
type StepTime struct {
	Node    string  `json:"node,omitempty"`
	What    string  `json:"what"`
	Seconds float64 `json:"seconds"`
}

// Result is how a run ended.
type Result string

// The results.
const (
	// Unfinished is a run that is under way, or was killed.
	Unfinished Result = "unfinished"
	Succeeded  Result = "succeeded"
	Failed     Result = "failed"
)

// Holder says who holds a host's lock.
type Holder struct {
	Who     string    `json:"who"`
	Command string    `json:"command"`
	Since   time.Time `json:"since"`
	// Brief says that it is the hosts' own upkeep, which lets go after each host. Commands wait for it.
	Brief bool `json:"brief,omitempty"`
}
