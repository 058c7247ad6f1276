package clusterfile

import (
	"github.com/slipway-k8s/slipway/internal/model/clusterfile/networking"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile/nodemeta"
)

// Role is what a node is for.
type Role string

// The roles.
const (
	ControlPlane Role = "control-plane"
	Worker       Role = "worker"
)

// Node is one host.
type Node struct {
	// The Node's name, with the same rules as the cluster's. Default: the host's own name in lower case.
	Name string `json:"name,omitempty"`
	// The host's address inside the cluster, or a list with one for each family.
	Address networking.Addresses `json:"address" required:"true"`
	// What the node is for.
	Role Role `json:"role" required:"true" enum:"control-plane,worker"`
	// The groups whose settings the node takes. A later one wins.
	Groups []string `json:"groups,omitempty"`
	Settings
}

// Settings are the fields that the cluster, a group or a node may set. A list
// is nil when unset, and empty but not nil after "[]", as in "taints: []".
type Settings struct {
	// How to log in to the host.
	SSH SSH `json:"ssh,omitzero"`
	// The failure domain of the host, such as its rack. It becomes the label topology.kubernetes.io/zone.
	Zone string `json:"zone,omitempty"`
	// Labels of the Node. A key that ends in - is removed from it. A key with no value has the empty one. KEY and KEY-
	// cancel each other when inherited, and cannot be in the same map. kubernetes.io/hostname, kubernetes.io/os,
	// kubernetes.io/arch and keys under slipway/ can be neither set nor removed.
	Labels map[string]string `json:"labels,omitempty"`
	// Annotations of the Node. A key that ends in - is removed from it. The rules are those of labels.
	Annotations map[string]string `json:"annotations,omitempty"`
	// Taints of the Node. An empty list lets a control-plane node run workloads. Each is a map or KEY[=VALUE]:EFFECT,
	// and a new node has them from the moment that it registers. KEY- removes a taint with any effect, and KEY:EFFECT-
	// with one. A list that only removes keeps the other inherited taints.
	Taints []nodemeta.Taint `json:"taints,omitzero"`
	// Settings of each part of Kubernetes. A worker ignores the control-plane components that it inherits, and cannot
	// set them itself.
	Components Components `json:"components,omitzero"`
	// The container runtime.
	Runtime Runtime `json:"runtime,omitzero"`
	// Where data is kept. These are fixed once the host is installed.
	Paths Paths `json:"paths,omitzero"`
	// Whether every run leaves the node out. Allowed on a node or in a group. A node's false overrides its group. A
	// worker in maintenance is not contacted. A control-plane host still is, since it counts for the quorum and keeps
	// the records, and at least one must be out of maintenance.
	Maintenance *bool `json:"maintenance,omitempty"`
}

// SSH says how to log in to a host.
type SSH struct {
	// The name or address to connect to, or an alias from ~/.ssh/config. Default: the node's address.
	Host string `json:"host,omitempty"`
	// The port of the SSH server. Default: 22.
	Port int `json:"port,omitempty"`
	// The user to log in as. It is root, or a user who can sudo. When SLIPWAY_SSH_USER overrides it, a password that
	// cannot be read is left out. Default: the local user.
	User string `json:"user,omitempty"`
	// The local file that holds the private key. Only that key is offered, so that a full SSH agent cannot exhaust
	// MaxAuthTries. For a key that is only in the agent, name its .pub file. SLIPWAY_SSH_IDENTITY overrides it,
	// relative to the working folder, and a passphrase that cannot be read is then left out.
	IdentityFile string `json:"identityFile,omitempty"`
	// The passphrase of the private key. It is not needed if the SSH agent holds the key.
	Passphrase *Secret `json:"passphrase,omitempty"`
	// The user's password, for a server that asks for one. A wrong one is tried once on each host.
	Password *Secret `json:"password,omitempty"`
	// The password that sudo asks for. Default: the user's password.
	SudoPassword *Secret `json:"sudoPassword,omitempty"`
	// The local file that holds the hosts' keys. Default: ~/.ssh/known_hosts.
	KnownHostsFile string `json:"knownHostsFile,omitempty"`
	// The only keys that the host may show, each as in its .pub file. They replace the known hosts.
	HostKeys []string `json:"hostKeys,omitempty"`
	// What becomes of a host whose key is unknown. A changed key is always refused. ask shows the fingerprint and
	// records the key if you agree, strict refuses and prints the line to add, and accept-new records it. In
	// ~/.ssh/config, StrictHostKeyChecking yes means strict, and no means accept-new. Default: ask.
	HostKeyChecking string `json:"hostKeyChecking,omitempty" enum:"ask,strict,accept-new"`
	// Hosts to go through: "[user@]host[:port]" joined by commas, or a list of ssh blocks. "none" also overrules
	// ~/.ssh/config. So does an empty list. The first host is the nearest to you. Unless it has its own, a jump host
	// takes the node's user, identityFile, passphrase, knownHostsFile and hostKeyChecking, but no password or
	// hostKeys. The environment does not override a user or key of its own. A ProxyJump host takes nothing from this
	// file.
	Jump Jumps `json:"jump,omitempty"`

	// A hop's own user and key are not overridden from the environment.
	ownUser, ownIdentity bool
	// explicitPort tells a port 22 that the file names from the default.
	explicitPort bool
}

// Jumps are the hops before a host, nearest to the workstation first.
type Jumps []SSH
