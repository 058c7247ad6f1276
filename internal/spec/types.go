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
	// The cluster's name: up to 63 lower-case letters, digits, - and dots. Hosts of a cluster with another name are
	// never touched.
	Name string `json:"name" required:"true"`
	// The full Kubernetes version, from 1.33 to 1.37, such as v1.34.3. The v is optional.
	Kubernetes release.Version `json:"kubernetes" required:"true"`
	// Local bundles of binaries, images and charts. Without any, upstream's are downloaded. Of two bundles for one
	// version, the first counts, but the other can still supply a pinned part, an intermediate etcd, an image or a
	// chart. A bundle with other content for the running version is rolled out like an upgrade.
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
	// How the API guards the cluster. It is an error to also set an API server flag that does the same job: oidc-*,
	// authentication-config, audit-policy-file, admission-control-config-file, or disabling the PodSecurity plugin.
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
	// How an unhealthy node is repaired.
	Repair Repair `json:"repair,omitzero"`
	// Where backups go, and how often.
	Backup Backup `json:"backup,omitzero"`
	// When slipway serve may disrupt healthy nodes. Default: at any time.
	MaintenanceWindows []Window `json:"maintenanceWindows,omitempty"`
	// Settings that nodes share, by name.
	Groups map[string]Settings `json:"groups,omitempty"`
	// The hosts. Their order means nothing. At least one must be a control-plane node. No two may share a name, an
	// address, or an SSH host and port behind the same jump hosts.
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
	// HOST:PORT of an outside balancer that the nodes can reach. The port defaults to 6443. High availability does not
	// need one. kube-proxy and cluster-info use it, and are updated after the API servers, whose certificates keep the
	// previous name until it changes again.
	Endpoint string `json:"endpoint,omitempty"`
	// A spare address on the control-plane hosts' subnet, which one of them holds while its API server is healthy. It
	// goes into the API servers' certificates and, without externalURL or endpoint, into kubeconfigs and cluster-info.
	// Nodes do not use it.
	VirtualIP string `json:"virtualIP,omitempty"`
	// The https URL that goes into people's kubeconfigs.
	ExternalURL string `json:"externalURL,omitempty"`
	// More DNS names, wildcards and addresses for the API server's certificate.
	ExtraNames []string `json:"extraNames,omitempty"`
}

// Network is the cluster's address plan.
type Network struct {
	// The ranges that pods get their addresses from, one for each family, or with cni none an empty list. Each needs
	// room for every node's part. A node takes the first address of its part, and its probe the last. No range may
	// overlap another or contain a node's address. Default: 10.244.0.0/16 and fd00:10:244::/56.
	PodCIDRs []netip.Prefix `json:"podCIDRs,omitzero"`
	// The ranges that Services get their addresses from, one for each family, the primary first. An IPv4 range is /28
	// or wider, and an IPv6 one /108 to /124, in the same order as podCIDRs. The API has the first address of the
	// first range, and DNS the tenth. Default: 10.96.0.0/12 and fd00:10:96::/112.
	ServiceCIDRs []netip.Prefix `json:"serviceCIDRs,omitempty"`
	// The prefix length of the IPv4 pod range that a joining node gets. Existing nodes keep theirs. Default: 24.
	NodeCIDRMaskSizeIPv4 PrefixLength `json:"nodeCIDRMaskSizeIPv4,omitempty"`
	// The prefix length of the IPv6 pod range that a joining node gets. It can be at most 16 more than that of the
	// whole range. Existing nodes keep theirs. Default: 64.
	NodeCIDRMaskSizeIPv6 PrefixLength `json:"nodeCIDRMaskSizeIPv6,omitempty"`
	// The DNS domain of Services. Default: cluster.local.
	DNSDomain string `json:"dnsDomain,omitempty"`
	// The pod network. With none, it is yours to install. Default: builtin.
	CNI string `json:"cni,omitempty" enum:"builtin,none"`
	// When the built-in pod network tunnels between nodes of one subnet: once it has found that direct routes fail, or
	// always. After a change from always to auto, the nodes try direct routes again. Default: auto.
	Tunnel string `json:"tunnel,omitempty" enum:"auto,always"`
	// The mode of kube-proxy, or none for a pod network that does its work. A running cluster can change between the
	// three modes, but not to or from none. With none, apply does not wait for CoreDNS
	// until one of its pods has been ready. Default: nftables.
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
	// Downloads trust them too, and the system's CAs stay trusted. Hosts get them as /etc/slipway/extra-ca.pem, which
	// SSL_CERT_FILE names for the first two, so you cannot also set that variable. Comments and blocks such as
	// revocation lists are dropped. A private key, a damaged or indented certificate, or none at all is an error. The
	// applied spec has the certificates, not the path.
	CABundle string `json:"caBundle,omitempty"`
}

// Rollout says how a change goes from host to host.
type Rollout struct {
	// How many workers may be down at once, including dead ones: a count, or a percentage such as 25%, rounded down
	// but at least one. Dead workers do not hold up a restore, the replacement of an expired CA, a restart that only
	// renews a certificate, or their own restart. Between batches, and in the reboot queue of a cluster of over 50
	// hosts, a dead worker may be noticed only once its Node is not Ready. Default: 1.
	MaxUnavailable intstr.IntOrString `json:"maxUnavailable,omitzero"`
	// A local command that must succeed before each control-plane host and each batch of workers. No shell runs it. It
	// also runs before reboots, and once before the pods of kube-proxy or CoreDNS are replaced. SLIPWAY_CLUSTER has
	// the cluster's name, and SLIPWAY_NODES the next nodes, joined by commas, or for those pods all Ready nodes. It
	// does not run for an install, a join, a repair, the restart of an unhealthy process, add-ons or slipway remove.
	// Nor does it run again after a single host's drain, since it might object to the cordon. If it fails, its last 12
	// lines are shown. It has 10 minutes under slipway serve, and otherwise no limit.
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
	// The Node's name, with the same rules as the cluster's. Default: the host's own name in lower case.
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
	Taints []Taint `json:"taints,omitzero"`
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
	// Settings of etcd, on control-plane nodes. It has mutual TLS, snapshot-count=10000 and a corruption check at each
	// start. Slipway manages these flags and their ETCD_ variables: name, data-dir, wal-dir, force-new-cluster,
	// config-file, initial-cluster, initial-cluster-state, initial-cluster-token, initial-advertise-peer-urls,
	// advertise-client-urls, listen-client-urls, listen-peer-urls, and cert-file, key-file, trusted-ca-file and
	// client-cert-auth with their peer- counterparts.
	Etcd StaticPod `json:"etcd,omitzero"`
	// Settings of the API server, on control-plane nodes. It has shutdown-delay-duration=4s,
	// shutdown-send-retry-after=true and shutdown-watch-termination-grace-period=1s, so that clients move away before
	// it stops and watches do not hold it up. On 1.33 it has DisableAllocatorDualWrite=true, without which an
	// interrupted create of a Service keeps its address for good. The folder of an audit-log-path of your own is
	// created and mounted, and destroy leaves it. Slipway manages these flags: advertise-address, secure-port,
	// etcd-servers, etcd-cafile, etcd-certfile, etcd-keyfile, client-ca-file, tls-cert-file, tls-private-key-file,
	// service-cluster-ip-range, service-account-key-file, service-account-signing-key-file,
	// encryption-provider-config, anonymous-auth and emulated-version.
	APIServer StaticPod `json:"apiServer,omitzero"`
	// Settings of the controller manager, on control-plane nodes. It has kube-api-qps=100 and kube-api-burst=200, so
	// that a new leader starts its controllers sooner. Slipway manages these flags: kubeconfig, secure-port,
	// tls-cert-file, tls-private-key-file, cluster-cidr, service-cluster-ip-range, allocate-node-cidrs, root-ca-file,
	// service-account-private-key-file, cluster-signing-cert-file, cluster-signing-key-file, cluster-signing-duration,
	// leader-elect and emulated-version.
	ControllerManager StaticPod `json:"controllerManager,omitzero"`
	// Settings of the scheduler, on control-plane nodes. Slipway manages the flags config, kubeconfig, secure-port,
	// tls-cert-file, tls-private-key-file, leader-elect and emulated-version. In config, clientConnection.kubeconfig
	// must stay /etc/kubernetes/scheduler.conf, and leaderElection.leaderElect true.
	Scheduler Scheduler `json:"scheduler,omitzero"`
	// Settings of the kubelet. It has no anonymous access, webhook authorisation, and failCgroupV1: false on cgroup
	// v1. Behind systemd-resolved's stub, pods get its upstream servers. Slipway manages the flags config, kubeconfig,
	// bootstrap-kubeconfig, hostname-override, node-ip, root-dir and cert-dir. It also manages these fields and their
	// flags, which config may repeat only with the same value: staticPodPath (/etc/kubernetes/manifests),
	// clusterDomain, clusterDNS, cgroupDriver (systemd, or that of the host's own runtime), containerRuntimeEndpoint,
	// registerNode (true), rotateCertificates (true, though Slipway turns it off with the cluster CA in Vault),
	// serverTLSBootstrap (false), healthzBindAddress (127.0.0.1), healthzPort (10248) and
	// authentication.x509.clientCAFile (/etc/kubernetes/pki/ca.crt). tlsCertFile, tlsPrivateKeyFile and
	// registerWithTaints must stay unset.
	Kubelet Kubelet `json:"kubelet,omitzero"`
	// Settings of kube-proxy. Allowed only at the top level of the file. A change goes to one node first, and each new
	// pod that is ready lets four more go, up to 50 at once. If one fails, the old settings are put back. Slipway
	// manages the flags config, kubeconfig, hostname-override, proxy-mode and cluster-cidr, and the fields mode,
	// clusterCIDR and clientConnection.kubeconfig.
	KubeProxy KubeProxy `json:"kubeProxy,omitzero"`
}

// StaticPod adjusts a control-plane component.
type StaticPod struct {
	// Flags by name. A list repeats the flag, and null drops Slipway's default. Leading dashes are ignored.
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
	// Upstream's KubeSchedulerConfiguration. apiVersion and kind are optional. The pluginConfig of upstream's plugins
	// is checked too.
	Config json.RawMessage `json:"config,omitempty" config:"KubeSchedulerConfiguration"`
}

// Kubelet adjusts the kubelet.
type Kubelet struct {
	// Flags by name. A list repeats the flag, and null drops Slipway's default. A file that a flag names must be on
	// the host, or in files or waitFor.
	Args Args `json:"args,omitempty"`
	// Environment variables: text or secrets.
	Env map[string]Value `json:"env,omitempty"`
	// Files to write on the host.
	Files []File `json:"files,omitzero"`
	// Files or sockets that must exist before the kubelet starts.
	WaitFor []string `json:"waitFor,omitzero"`
	// An image to run the kubelet from, privileged and in the host's namespaces, in place of upstream's binary. It
	// must have kubelet, mount and umount on its PATH, and the cluster's version in its tag. It sees the folders that
	// the host has at the top level and in /var when it starts, except /boot, /bin, /sbin, /lib*, /usr and /etc. Of
	// the host's /etc it has /etc/kubernetes, the trust store and its own files. A pod's volume anywhere else needs an
	// entry in mounts.
	Image string `json:"image,omitempty"`
	// Paths of the host to show to a kubelet in an image, besides those that every kubelet needs.
	Mounts []Mount `json:"mounts,omitzero"`
	// Upstream's KubeletConfiguration. apiVersion and kind are optional. Settings that would keep the kubelet from
	// starting are errors, here and in args: a quantity such as 1GB, an unknown name or policy, a count out of range,
	// a repeated item of enforceNodeAllocatable, an enforced reservation without its cgroup, a reserved node-labels
	// key (use labels), a soft eviction without its grace period, and thresholds, periods or pull limits that
	// contradict each other. These fields and their flags wait for a drain: cgroupRoot, kubeletCgroups, systemCgroups
	// and qosReserved; cgroupsPerQOS, systemReservedCgroup and kubeReservedCgroup, with enforceNodeAllocatable;
	// cpuManagerPolicy, with cpuManagerPolicyOptions and reservedSystemCPUs; memoryManagerPolicy, with reservedMemory;
	// and topologyManagerPolicy, with topologyManagerPolicyOptions. While a policy is other than none, the fields that
	// go with it wait even if only they change. Applying them clears the CPU and memory managers' state files.
	Config json.RawMessage `json:"config,omitempty" config:"KubeletConfiguration"`
}

// KubeProxy adjusts kube-proxy, for the whole cluster.
type KubeProxy struct {
	// Flags by name. A list repeats the flag, and null drops Slipway's default. No flag can name a file. kube-proxy
	// ignores a flag that has a field in its configuration, so these are errors and belong in config: conntrack-*,
	// iptables-*, ipvs-*, kube-api-*, pod-*, bind-address*, healthz-bind-address, metrics-bind-address,
	// config-sync-period, detect-local-mode, feature-gates, masquerade-all, nodeport-addresses, oom-score-adj,
	// profiling and show-hidden-metrics-for-version. Logging flags, such as v, work.
	Args Args `json:"args,omitempty"`
	// Environment variables. They cannot be secrets.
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
	// Relabels the host path where SELinux is on: "shared", or a full context. It is refused on a folder that the host
	// itself needs: /, /bin, /boot, /dev, /etc, /home, /lib, /lib64, /opt, /proc, /root, /run, /sbin, /sys, /tmp, /usr
	// and those directly in it, /var, /var/lib, /var/log and /var/run.
	SELinuxLabel string `json:"selinuxLabel,omitempty"`
}

// File is a file that Slipway writes on the host for a component.
type File struct {
	// A name that is unique in the list, of lower-case letters, digits and -.
	Name string `json:"name" required:"true"`
	// The absolute path on the host. Two components may share one only with the same content and mode. It cannot be in
	// the manifests folder, Slipway's own folders or the data of etcd or containerd, or be a file that Slipway writes.
	// Other names in /etc/kubernetes and its pki folder are free.
	Path string `json:"path" required:"true"`
	// What the file holds: text or a secret. Give this or source.
	Content Value `json:"content,omitzero"`
	// A local file of up to 8 MiB to copy. It goes into the applied spec, unless it holds a PEM private key: then it
	// is a secret, and its mode loses all access for group and others. Give this or content.
	Source string `json:"source,omitempty"`
	// Permission bits in octal: 0600, "0600", 0o600 and 600 are the same. A number that looks decimal, such as 420, is
	// refused. Default: "0644", or "0600" for a secret or a PEM private key.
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
	// The environment variable that holds the value. It is an error if it is unset or empty.
	Env string `json:"env,omitempty"`
	// The local file that holds the value. For a passphrase, password, variable or chart value, it may be UTF-16, and
	// loses its byte-order mark and one trailing newline. A file's content stays exact.
	File string `json:"file,omitempty"`

	// written is File as the cluster file has it, once Resolve has made File absolute.
	written string
	value   string
	missing error
}
