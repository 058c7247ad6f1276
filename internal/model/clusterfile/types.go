// Package clusterfile is the cluster file: its types, its strict parser and its
// rules. It does no I/O; callers hand it bytes and a way to read references.
//
// Package yamltree does the decoding. The parts of the file that have types and rules of their own are the
// sub-packages networking, security, operations, nodemeta, window and lifetime. The rules that need no types are in
// validate, upstream, owned and certs. Package permit limits what Resolve does for an applied spec.
// Above this package, compose reads a file that includes others, and draft writes one.
//
// The types describe the file to both the parser and the JSON Schema. A field's
// comment is its description in the schema. The tag required marks a key that
// must be given, enum lists its values, command marks an argument vector, local marks
// what may be a path of the workstation, and config names the upstream configuration that it holds.
package clusterfile

import (
	"net/netip"

	"github.com/slipway-k8s/slipway/internal/model/clusterfile/networking"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile/operations"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile/permit"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile/security"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile/window"
	"github.com/slipway-k8s/slipway/internal/model/release"
	"github.com/slipway-k8s/slipway/internal/model/yamltree"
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
	Bundles []string `json:"bundles,omitempty" local:"true"`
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
	Network networking.Network `json:"network,omitzero"`
	// How pods resolve names.
	DNS networking.DNS `json:"dns,omitzero"`
	// What the cluster trusts besides the system's CAs.
	Trust Trust `json:"trust,omitzero"`
	// Who signs the cluster's certificates, and how long they last.
	PKI PKI `json:"pki,omitzero"`
	// How the API guards the cluster. It is an error to also set an API server flag that does the same job: oidc-*,
	// authentication-config, audit-policy-file, admission-control-config-file, or disabling the PodSecurity plugin.
	Security security.Security `json:"security,omitzero"`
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
	Rollout operations.Rollout `json:"rollout,omitzero"`
	// How hosts are rebooted.
	Reboot operations.Reboot `json:"reboot,omitzero"`
	// How an unhealthy node is repaired.
	Repair operations.Repair `json:"repair,omitzero"`
	// Where backups go, and how often.
	Backup operations.Backup `json:"backup,omitzero"`
	// What the hosts do by themselves.
	Upkeep operations.Upkeep `json:"upkeep,omitzero"`
	// When slipway serve and the hosts' upkeep may disrupt healthy nodes. Default: at any time.
	MaintenanceWindows []window.Window `json:"maintenanceWindows,omitempty"`
	// Settings that nodes share, by name.
	Groups map[string]Settings `json:"groups,omitempty"`
	// The hosts. Their order means nothing. At least one must be a control-plane node. No two may share a name, an
	// address, or an SSH host and port behind the same jump hosts.
	Nodes []Node `json:"nodes" required:"true"`
	Settings

	// origins says where the file names each thing that Resolve reads.
	origins map[reference][]yamltree.Problem
	// resolved is set once every File holds the content of its Source.
	resolved bool
	// hasSource says that nodes came from nodesFrom.
	hasSource bool
	// pools are the file's. choice and candidates are nil until they have chosen.
	pools      []Pool
	choice     *Choice
	candidates []Node
	// dir is the folder that Resolve was given.
	dir string
	// permits are those that Resolve was given.
	permits *permit.Set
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

// Virtual is VirtualIP as an address, or the zero value.
func (a API) Virtual() netip.Addr {
	if a.VirtualIP == "" {
		return netip.Addr{}
	}
	addr, _ := netip.ParseAddr(a.VirtualIP) // Parse has checked it
	return addr
}

// Trust is what the cluster trusts besides the system's CAs.
type Trust struct {
	// Extra CAs for the API server, the controller manager and containerd: a local PEM file, or the PEM text.
	// Downloads trust them too, and the system's CAs stay trusted. Hosts get them as /etc/slipway/extra-ca.pem, which
	// SSL_CERT_FILE names for the first two, so you cannot also set that variable. Comments and blocks such as
	// revocation lists are dropped. A private key, a damaged or indented certificate, or none at all is an error. The
	// applied spec has the certificates, not the path.
	CABundle string `json:"caBundle,omitempty" local:"true"`
}

// Preflight says which findings about the hosts are accepted.
type Preflight struct {
	// The checks whose findings neither refuse a run nor warn.
	Waive []Check `json:"waive,omitempty" enum:"machine-id,clock,ports-in-use,ports-blocked,disk,memory,kernel,cgroups,swap,resolver,firewall,tools,flag-files,cni,zones,ranges,data-path"`
}

// Check is the name of one of the preflight's checks.
type Check string

// Nameservers returns the DNS servers that a pod's resolv.conf lists.
func (c *Cluster) Nameservers() []netip.Addr {
	if c.DNS.PodNameserver.IsValid() {
		return []netip.Addr{c.DNS.PodNameserver}
	}
	return []netip.Addr{c.Network.DNSAddress()}
}
