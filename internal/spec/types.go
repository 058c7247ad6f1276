// Package spec is the cluster file: its types, its strict parser and its
// rules. It does no I/O; callers hand it bytes and a way to read references.
//
// The types describe the file to both the parser and the JSON Schema. A field's
// comment is its description in the schema. The tag required marks a key that
// must be given, enum lists its values, command marks an argument vector, and
// config names the upstream configuration that it holds.
package spec

import (
	"encoding/json"
	"net/netip"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/slipway-k8s/slipway/internal/release"
)

// The format of the file.
const (
	APIVersion = "slipway/v1"
	Kind       = "Cluster"
)

// Cluster is a cluster file. Parse returns it with defaults filled in and with
// each node's Settings resolved from the cluster, its groups and the node.
type Cluster struct {
	// The version of the file's format.
	APIVersion string `json:"apiVersion" required:"true" enum:"slipway/v1"`
	// What the file describes.
	Kind string `json:"kind" required:"true" enum:"Cluster"`
	// The cluster's name, in lower case.
	Name string `json:"name" required:"true"`
	// The full Kubernetes version, such as v1.34.3.
	Kubernetes release.Version `json:"kubernetes" required:"true"`
	// Local bundles of binaries, images and charts. Without any, upstream's are downloaded.
	Bundles []string `json:"bundles,omitempty"`
	// Where downloads come from, and how they reach the hosts.
	Artifacts Artifacts `json:"artifacts,omitzero"`
	// The proxy for downloads.
	HTTPProxy HTTPProxy `json:"httpProxy,omitzero"`
	// Versions that stay as given, whatever comes with the Kubernetes version.
	Versions Versions `json:"versions,omitzero"`
	// How a change of the Kubernetes version is carried out.
	Upgrade Upgrade `json:"upgrade,omitzero"`
	// How the API is reached from outside the hosts.
	API API `json:"api,omitzero"`
	// The cluster's address plan.
	Network Network `json:"network,omitzero"`
	// How pods resolve names.
	DNS DNS `json:"dns,omitzero"`
	// What the cluster trusts besides the system's CAs.
	Trust Trust `json:"trust,omitzero"`
	// Who signs the cluster's certificates, and how long they last.
	PKI PKI `json:"pki,omitzero"`
	// How the API guards the cluster.
	Security Security `json:"security,omitzero"`
	// Your own services, which systemd runs on the hosts.
	Services []Service `json:"services,omitempty"`
	// Your own pods, which the kubelets run from files.
	StaticPods []OwnPod `json:"staticPods,omitempty"`
	// Your own files on the hosts.
	Files []OwnFile `json:"files,omitempty"`
	// What to install in the cluster, in order.
	Addons []Addon `json:"addons,omitempty"`
	// Which findings about the hosts are accepted.
	Preflight Preflight `json:"preflight,omitzero"`
	// How a change goes from host to host.
	Rollout Rollout `json:"rollout,omitzero"`
	// How hosts are rebooted.
	Reboot Reboot `json:"reboot,omitzero"`
	// How an unhealthy node is mended.
	Repair Repair `json:"repair,omitzero"`
	// Where backups go, and how often.
	Backup Backup `json:"backup,omitzero"`
	// When slipway serve may disrupt healthy nodes. Default: at any time.
	MaintenanceWindows []Window `json:"maintenanceWindows,omitempty"`
	// Settings that nodes share, by name.
	Groups map[string]Settings `json:"groups,omitempty"`
	// The hosts. Their order means nothing.
	Nodes []Node `json:"nodes" required:"true"`
	Settings

	// origins says where the file names each thing that Resolve reads.
	origins map[reference][]Problem
	// resolved is set once every File holds the content of its Source.
	resolved bool
	// dir is the folder that Resolve was given.
	dir string
	// permits are those that Resolve was given.
	permits *Permits
}

// Versions pins parts that have versions of their own. With bundles, one of them must have each.
type Versions struct {
	// The version of etcd, such as 3.6.17. It never goes back by a minor.
	Etcd string `json:"etcd,omitempty"`
	// The version of containerd.
	Containerd string `json:"containerd,omitempty"`
	// The version of runc.
	Runc string `json:"runc,omitempty"`
	// The version of the CNI plugins.
	CNIPlugins string `json:"cniPlugins,omitempty"`
	// The version of CoreDNS.
	CoreDNS string `json:"coreDNS,omitempty"`
}

// Upgrade says how a change of the Kubernetes version is carried out.
type Upgrade struct {
	// Whether an upgrade by one minor stops with the new control plane emulating the old minor, which keeps the way back open.
	Hold bool `json:"hold,omitempty"`
}

// API says how the API is reached from outside the hosts.
type API struct {
	// HOST:PORT of an outside balancer that the nodes can reach. The port defaults to 6443.
	Endpoint string `json:"endpoint,omitempty"`
	// A spare address on the control-plane hosts' subnet, which one of them holds while its API server is healthy.
	VirtualIP string `json:"virtualIP,omitempty"`
	// The https URL that goes into people's kubeconfigs.
	ExternalURL string `json:"externalURL,omitempty"`
	// More DNS names and addresses for the API server's certificate.
	ExtraNames []string `json:"extraNames,omitempty"`
}

// Network is the cluster's address plan.
type Network struct {
	// The ranges that pods get their addresses from, one for each family, or with cni none an empty list. Default: 10.244.0.0/16 and fd00:10:244::/56.
	PodCIDRs []netip.Prefix `json:"podCIDRs,omitzero"`
	// The ranges that Services get their addresses from, one for each family, the primary first. Default: 10.96.0.0/12 and fd00:10:96::/112.
	ServiceCIDRs []netip.Prefix `json:"serviceCIDRs,omitempty"`
	// The prefix length of the IPv4 pod range that a joining node gets. Default: 24.
	NodeCIDRMaskSizeIPv4 PrefixLength `json:"nodeCIDRMaskSizeIPv4,omitempty"`
	// The prefix length of the IPv6 pod range that a joining node gets. Default: 64.
	NodeCIDRMaskSizeIPv6 PrefixLength `json:"nodeCIDRMaskSizeIPv6,omitempty"`
	// The DNS domain of Services. Default: cluster.local.
	DNSDomain string `json:"dnsDomain,omitempty"`
	// The pod network. With none, it is yours to install. Default: builtin.
	CNI string `json:"cni,omitempty" enum:"builtin,none"`
	// When the built-in pod network tunnels between nodes of one subnet: once it has found that direct routes fail, or always. Default: auto.
	Tunnel string `json:"tunnel,omitempty" enum:"auto,always"`
	// The mode of kube-proxy, or none for a pod network that does its work. Default: nftables.
	KubeProxy string `json:"kubeProxy,omitempty" enum:"nftables,iptables,ipvs,none"`
}

// PrefixLength is the number of leading bits that the addresses of a range share.
type PrefixLength int

// Always is the value of Network.Tunnel that never tries direct routes.
const Always = "always"

// None is the value of Network.CNI and Network.KubeProxy that leaves the part out.
const None = "none"

// Trust is what the cluster trusts besides the system's CAs.
type Trust struct {
	// Extra CAs for the API server, the controller manager and containerd: a local PEM file, or the PEM text.
	CABundle string `json:"caBundle,omitempty"`
}

// Rollout says how a change goes from host to host.
type Rollout struct {
	// How many workers change at once: a count, or a percentage such as 25%. Default: 1.
	MaxUnavailable intstr.IntOrString `json:"maxUnavailable,omitzero"`
	// A local command that must succeed before each control-plane host and each batch of workers. No shell runs it.
	Gate []string `json:"gate,omitempty" command:"true"`
	// How long the drain of one node may take. Default: 10m.
	DrainTimeout metav1.Duration `json:"drainTimeout,omitzero"`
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
	// The Node's name. When it is empty, the host's own name in lower case is used.
	Name string `json:"name,omitempty"`
	// The host's address inside the cluster, or a list with one for each family.
	Address Addresses `json:"address" required:"true"`
	// What the node is for.
	Role Role `json:"role" required:"true" enum:"control-plane,worker"`
	// The groups whose settings the node takes. A later one wins.
	Groups []string `json:"groups,omitempty"`
	Settings
}

// Addresses has one address for each family, the primary first.
type Addresses []netip.Addr

// Settings are the fields that the cluster, a group or a node may set. A list
// is nil when unset, and empty but not nil after "[]", as in "taints: []".
type Settings struct {
	// How to log in to the host.
	SSH SSH `json:"ssh,omitzero"`
	// The failure domain of the host, such as its rack.
	Zone string `json:"zone,omitempty"`
	// Labels of the Node. A key that ends in - is removed from it.
	Labels map[string]string `json:"labels,omitempty"`
	// Annotations of the Node. A key that ends in - is removed from it.
	Annotations map[string]string `json:"annotations,omitempty"`
	// Taints of the Node. An empty list lets a control-plane node run workloads.
	Taints []Taint `json:"taints,omitzero"`
	// Settings of each part of Kubernetes.
	Components Components `json:"components,omitzero"`
	// The container runtime.
	Runtime Runtime `json:"runtime,omitzero"`
	// Where data is kept. These are fixed once the host is installed.
	Paths Paths `json:"paths,omitzero"`
	// Whether every run leaves the node out. Allowed on a node or in a group.
	Maintenance *bool `json:"maintenance,omitempty"`
}

// SSH says how to log in to a host.
type SSH struct {
	// The name or address to connect to, or an alias from ~/.ssh/config. Default: the node's address.
	Host string `json:"host,omitempty"`
	// The port of the SSH server. Default: 22.
	Port int `json:"port,omitempty"`
	// The user to log in as. Default: the local user.
	User string `json:"user,omitempty"`
	// The local file that holds the private key.
	IdentityFile string `json:"identityFile,omitempty"`
	// The passphrase of the private key.
	Passphrase *Secret `json:"passphrase,omitempty"`
	// The user's password, for a server that asks for one.
	Password *Secret `json:"password,omitempty"`
	// The password that sudo asks for. Default: the user's password.
	SudoPassword *Secret `json:"sudoPassword,omitempty"`
	// The local file that holds the hosts' keys. Default: ~/.ssh/known_hosts.
	KnownHostsFile string `json:"knownHostsFile,omitempty"`
	// The only keys that the host may show, each as in its .pub file. They replace the known hosts.
	HostKeys []string `json:"hostKeys,omitempty"`
	// What becomes of a host whose key is unknown. A changed key is always refused. Default: ask.
	HostKeyChecking string `json:"hostKeyChecking,omitempty" enum:"ask,strict,accept-new"`
	// Hosts to go through: "[user@]host[:port]" joined by commas, or a list of ssh blocks. "none" also overrules ~/.ssh/config.
	Jump Jumps `json:"jump,omitempty"`

	// A hop's own user and key are not overridden from the environment.
	ownUser, ownIdentity bool
	// insistsOnPort tells a port 22 that the file names from the default.
	insistsOnPort bool
}

// Jumps are the hops before a host, nearest to the workstation first.
type Jumps []SSH

// Taint is a taint of the Node.
type Taint struct {
	// The taint's key. One that ends in - is removed from the Node.
	Key string `json:"key" required:"true"`
	// The taint's value.
	Value string `json:"value,omitempty"`
	// What happens to pods that do not tolerate the taint. A removal without one covers every effect.
	Effect string `json:"effect,omitempty" enum:"NoSchedule,PreferNoSchedule,NoExecute"`
}

// Components holds the settings of each part of Kubernetes. On a node,
// KubeProxy is always empty, and a worker has only Kubelet.
type Components struct {
	// Settings of etcd, on control-plane nodes.
	Etcd StaticPod `json:"etcd,omitzero"`
	// Settings of the API server, on control-plane nodes.
	APIServer StaticPod `json:"apiServer,omitzero"`
	// Settings of the controller manager, on control-plane nodes.
	ControllerManager StaticPod `json:"controllerManager,omitzero"`
	// Settings of the scheduler, on control-plane nodes.
	Scheduler Scheduler `json:"scheduler,omitzero"`
	// Settings of the kubelet.
	Kubelet Kubelet `json:"kubelet,omitzero"`
	// Settings of kube-proxy. Allowed only at the top level of the file.
	KubeProxy KubeProxy `json:"kubeProxy,omitzero"`
}

// StaticPod adjusts a control-plane component.
type StaticPod struct {
	// Flags by name. A list repeats the flag, and null drops Slipway's default.
	Args Args `json:"args,omitempty"`
	// Environment variables. The API shows them, so a secret goes in files.
	Env map[string]Value `json:"env,omitempty"`
	// Paths of the host to show in the pod.
	Mounts []Mount `json:"mounts,omitzero"`
	// Files to write on the host and mount read-only at the same path in the pod.
	Files []File `json:"files,omitzero"`
	// An image to run in place of upstream's.
	Image string `json:"image,omitempty"`
}

// Scheduler adjusts the scheduler.
type Scheduler struct {
	StaticPod
	// Upstream's KubeSchedulerConfiguration.
	Config json.RawMessage `json:"config,omitempty" config:"KubeSchedulerConfiguration"`
}

// Kubelet adjusts the kubelet.
type Kubelet struct {
	// Flags by name. A list repeats the flag, and null drops Slipway's default.
	Args Args `json:"args,omitempty"`
	// Environment variables: text or secrets.
	Env map[string]Value `json:"env,omitempty"`
	// Files to write on the host.
	Files []File `json:"files,omitzero"`
	// Files or sockets that must exist before the kubelet starts.
	WaitFor []string `json:"waitFor,omitzero"`
	// An image to run the kubelet from, in place of upstream's binary. It must have kubelet and mount on its PATH.
	Image string `json:"image,omitempty"`
	// Paths of the host to show to a kubelet in an image, besides those that every kubelet needs.
	Mounts []Mount `json:"mounts,omitzero"`
	// Upstream's KubeletConfiguration.
	Config json.RawMessage `json:"config,omitempty" config:"KubeletConfiguration"`
}

// KubeProxy adjusts kube-proxy, for the whole cluster.
type KubeProxy struct {
	// Flags by name. A list repeats the flag, and null drops Slipway's default.
	Args Args `json:"args,omitempty"`
	// Environment variables.
	Env map[string]string `json:"env,omitempty"`
	// An image to run in place of upstream's.
	Image string `json:"image,omitempty"`
	// Upstream's KubeProxyConfiguration.
	Config json.RawMessage `json:"config,omitempty" config:"KubeProxyConfiguration"`
}

// Args maps a flag's name, without dashes, to its values. Several values
// repeat the flag; none (null in the file) drops Slipway's default.
type Args map[string][]string

// Mount shows a path of the host to a component.
type Mount struct {
	// A name that is unique in the list.
	Name string `json:"name" required:"true"`
	// The absolute path on the host.
	HostPath string `json:"hostPath" required:"true"`
	// The absolute path in the pod. Default: hostPath.
	MountPath string `json:"mountPath,omitempty"`
	// Whether the pod is kept from writing to it.
	ReadOnly bool `json:"readOnly,omitempty"`
	// Which way later mounts below the path are passed on.
	Propagation string `json:"propagation,omitempty" enum:"None,HostToContainer,Bidirectional"`
	// Relabels the host path where SELinux is on: "shared", or a full context.
	SELinuxLabel string `json:"selinuxLabel,omitempty"`
}

// File is a file that Slipway writes on the host for a component.
type File struct {
	// A name that is unique in the list.
	Name string `json:"name" required:"true"`
	// The absolute path on the host.
	Path string `json:"path" required:"true"`
	// What the file holds: text or a secret. Give this or source.
	Content Value `json:"content,omitzero"`
	// A local file to copy, which is not secret. Give this or content.
	Source string `json:"source,omitempty"`
	// Permission bits in octal. Default: "0644", or "0600" for a secret.
	Mode Mode `json:"mode,omitempty"`
}

// Mode is a file's permission bits.
type Mode uint32

// Value is text given in place, or a secret.
type Value struct {
	Text   string  `json:"text,omitempty"`
	Secret *Secret `json:"secret,omitempty"`
}

// Secret refers to a value that the file does not hold.
type Secret struct {
	// The environment variable that holds the value.
	Env string `json:"env,omitempty"`
	// The local file that holds the value.
	File string `json:"file,omitempty"`

	// written is File as the cluster file has it, once Resolve has made File absolute.
	written string
	value   string
	missing error
}
