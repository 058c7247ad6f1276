// Package spec is the cluster file: its types, its strict parser and its
// rules. It does no I/O; callers hand it bytes and a way to read references.
package spec

import (
	"encoding/json"
	"net/netip"

	"github.com/slipway-k8s/slipway/internal/release"
)

// Cluster is a cluster file. Parse returns it with defaults filled in and with
// each node's Settings resolved from the cluster, its groups and the node.
type Cluster struct {
	APIVersion string              `json:"apiVersion"`
	Kind       string              `json:"kind"`
	Name       string              `json:"name"`
	Kubernetes release.Version     `json:"kubernetes"`
	Bundles    []string            `json:"bundles,omitempty"`
	API        API                 `json:"api,omitzero"`
	Network    Network             `json:"network,omitzero"`
	Groups     map[string]Settings `json:"groups,omitempty"`
	Nodes      []Node              `json:"nodes"`
	Settings
}

// API says how the API is reached from outside the hosts.
type API struct {
	Endpoint    string   `json:"endpoint,omitempty"`
	ExternalURL string   `json:"externalURL,omitempty"`
	ExtraNames  []string `json:"extraNames,omitempty"`
}

// Network is the cluster's address plan.
type Network struct {
	PodCIDRs     []netip.Prefix `json:"podCIDRs,omitempty"`
	ServiceCIDRs []netip.Prefix `json:"serviceCIDRs,omitempty"`
	DNSDomain    string         `json:"dnsDomain,omitempty"`
	CNI          string         `json:"cni,omitempty"`
	KubeProxy    string         `json:"kubeProxy,omitempty"`
}

// Role is what a node is for.
type Role string

// The roles.
const (
	ControlPlane Role = "control-plane"
	Worker       Role = "worker"
)

// Node is one host.
type Node struct {
	// Name is empty where the file leaves it to the host's own name.
	Name    string    `json:"name,omitempty"`
	Address Addresses `json:"address"`
	Role    Role      `json:"role"`
	Groups  []string  `json:"groups,omitempty"`
	Settings
}

// Addresses is one address, or a list with one for each family.
type Addresses []netip.Addr

// Settings are the fields that the cluster, a group or a node may set.
type Settings struct {
	SSH         SSH               `json:"ssh,omitzero"`
	Zone        string            `json:"zone,omitempty"`
	Labels      map[string]string `json:"labels,omitempty"`
	Annotations map[string]string `json:"annotations,omitempty"`
	// Taints is nil when unset, and empty but not nil after "taints: []".
	Taints     []Taint    `json:"taints,omitzero"`
	Components Components `json:"components,omitzero"`
}

// SSH says how to log in to a host.
type SSH struct {
	Host           string  `json:"host,omitempty"`
	Port           int     `json:"port,omitempty"`
	User           string  `json:"user,omitempty"`
	IdentityFile   string  `json:"identityFile,omitempty"`
	Passphrase     *Secret `json:"passphrase,omitempty"`
	KnownHostsFile string  `json:"knownHostsFile,omitempty"`
	Jump           Jumps   `json:"jump,omitempty"`
}

// Jumps are the hops before a host, nearest to the workstation first.
type Jumps []SSH

// Taint is a taint of the Node.
type Taint struct {
	Key    string `json:"key"`
	Value  string `json:"value,omitempty"`
	Effect string `json:"effect"`
}

// Components holds the settings of each part of Kubernetes.
type Components struct {
	Etcd              StaticPod `json:"etcd,omitzero"`
	APIServer         StaticPod `json:"apiServer,omitzero"`
	ControllerManager StaticPod `json:"controllerManager,omitzero"`
	Scheduler         Scheduler `json:"scheduler,omitzero"`
	Kubelet           Kubelet   `json:"kubelet,omitzero"`
	KubeProxy         KubeProxy `json:"kubeProxy,omitzero"`
}

// StaticPod adjusts a control-plane component.
type StaticPod struct {
	Args   Args             `json:"args,omitempty"`
	Env    map[string]Value `json:"env,omitempty"`
	Mounts []Mount          `json:"mounts,omitempty"`
	Files  []File           `json:"files,omitempty"`
	Image  string           `json:"image,omitempty"`
}

// Scheduler adjusts the scheduler.
type Scheduler struct {
	StaticPod
	Config json.RawMessage `json:"config,omitempty"`
}

// Kubelet adjusts the kubelet.
type Kubelet struct {
	Args    Args             `json:"args,omitempty"`
	Env     map[string]Value `json:"env,omitempty"`
	Files   []File           `json:"files,omitempty"`
	WaitFor []string         `json:"waitFor,omitempty"`
	Config  json.RawMessage  `json:"config,omitempty"`
}

// KubeProxy adjusts kube-proxy, for the whole cluster.
type KubeProxy struct {
	Args   Args              `json:"args,omitempty"`
	Env    map[string]string `json:"env,omitempty"`
	Image  string            `json:"image,omitempty"`
	Config json.RawMessage   `json:"config,omitempty"`
}

// Args maps a flag's name, without dashes, to its values. Several values
// repeat the flag; none (null in the file) drops Slipway's default.
type Args map[string][]string

// Mount shows a path of the host to a component.
type Mount struct {
	Name         string `json:"name"`
	HostPath     string `json:"hostPath"`
	MountPath    string `json:"mountPath,omitempty"`
	ReadOnly     bool   `json:"readOnly,omitempty"`
	Propagation  string `json:"propagation,omitempty"`
	SELinuxLabel string `json:"selinuxLabel,omitempty"`
}

// File is a file that Slipway writes on the host for a component.
type File struct {
	Name    string `json:"name"`
	Path    string `json:"path"`
	Content Value  `json:"content,omitzero"`
	Source  string `json:"source,omitempty"`
	Mode    Mode   `json:"mode,omitempty"`
}

// Mode is a file's permission bits.
type Mode uint32

// Value is text given in place, or a secret.
type Value struct {
	Text   string
	Secret *Secret
}

// Secret refers to a value that the file does not hold.
type Secret struct {
	Env  string `json:"env,omitempty"`
	File string `json:"file,omitempty"`

	value string
}

// Reveal returns the value, once Cluster.Resolve has read it.
func (s *Secret) Reveal() string { return s.value }

// Reveal returns the text or the secret's value.
func (v Value) Reveal() string {
	if v.Secret != nil {
		return v.Secret.Reveal()
	}
	return v.Text
}
