//go:build e2e

package rig

import (
	"encoding/json"
	"os"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/slipway-k8s/slipway/internal/lab"
)

// ClusterFile is the name that Slipway reads by default.
const ClusterFile = "cluster.yaml"

// File is a cluster file. Its types follow docs/cluster-file.md and share
// nothing with the product's, so that a renamed key fails a test.
type File struct {
	APIVersion string              `json:"apiVersion"`
	Kind       string              `json:"kind"`
	Name       string              `json:"name"`
	Kubernetes string              `json:"kubernetes"`
	Bundles    []string            `json:"bundles,omitzero"`
	Artifacts  Artifacts           `json:"artifacts,omitzero"`
	HTTPProxy  HTTPProxy           `json:"httpProxy,omitzero"`
	Versions   Versions            `json:"versions,omitzero"`
	Upgrade    Upgrade             `json:"upgrade,omitzero"`
	API        API                 `json:"api,omitzero"`
	Network    Network             `json:"network,omitzero"`
	DNS        DNS                 `json:"dns,omitzero"`
	Groups     map[string]Settings `json:"groups,omitzero"`
	Nodes      []Node              `json:"nodes"`
	NodesFrom  map[string][]string `json:"nodesFrom,omitzero"`
	Pools      []Pool              `json:"pools,omitzero"`
	Preflight  Preflight           `json:"preflight,omitzero"`
	Rollout    Rollout             `json:"rollout,omitzero"`
	Trust      Trust               `json:"trust,omitzero"`
	PKI        PKI                 `json:"pki,omitzero"`
	Security   Security            `json:"security,omitzero"`
	Services   []Service           `json:"services,omitzero"`
	StaticPods []StaticPod         `json:"staticPods,omitzero"`
	Files      []HostFile          `json:"files,omitzero"`
	Addons     []Addon             `json:"addons,omitzero"`
	Reboot     Reboot              `json:"reboot,omitzero"`
	Repair     Repair              `json:"repair,omitzero"`
	Upkeep     Upkeep              `json:"upkeep,omitzero"`
	Backup     Backup              `json:"backup,omitzero"`
	Windows    []Window            `json:"maintenanceWindows,omitzero"`
	Settings
}

// Versions is the key versions.
type Versions struct {
	Etcd       string `json:"etcd,omitzero"`
	Containerd string `json:"containerd,omitzero"`
	CoreDNS    string `json:"coreDNS,omitzero"`
}

// Upgrade is the key upgrade.
type Upgrade struct {
	Hold bool `json:"hold,omitzero"`
}

// Preflight is the key preflight.
type Preflight struct {
	Waive []string `json:"waive,omitzero"`
}

// Rollout is the key rollout.
type Rollout struct {
	MaxUnavailable string   `json:"maxUnavailable,omitzero"`
	Gate           []string `json:"gate,omitzero"`
	DrainTimeout   string   `json:"drainTimeout,omitzero"`
}

// Trust is the key trust.
type Trust struct {
	CABundle string `json:"caBundle,omitzero"`
}

// PKI is the key pki.
type PKI struct {
	LeafLifetime string      `json:"leafLifetime,omitzero"`
	CALifetime   string      `json:"caLifetime,omitzero"`
	ClusterCA    Authority   `json:"clusterCA,omitzero"`
	EtcdCA       Authority   `json:"etcdCA,omitzero"`
	FrontProxyCA Authority   `json:"frontProxyCA,omitzero"`
	Vault        VaultAccess `json:"vault,omitzero"`
}

// Authority is one of the CAs under pki.
type Authority struct {
	Cert  string `json:"cert,omitzero"`
	Key   Value  `json:"key,omitzero"`
	Vault string `json:"vault,omitzero"`
}

// VaultAccess is the key pki.vault.
type VaultAccess struct {
	Address   string  `json:"address"`
	Namespace string  `json:"namespace,omitzero"`
	CACert    string  `json:"caCert,omitzero"`
	Token     Value   `json:"token,omitzero"`
	AppRole   AppRole `json:"appRole,omitzero"`
	Role      string  `json:"role,omitzero"`
}

// AppRole is the key pki.vault.appRole.
type AppRole struct {
	RoleID   Value  `json:"roleID"`
	SecretID Value  `json:"secretID"`
	Mount    string `json:"mount,omitzero"`
}

// Security is the key security.
type Security struct {
	EncryptSecrets *bool           `json:"encryptSecrets,omitzero"`
	Profile        string          `json:"profile,omitzero"`
	OIDC           OIDC            `json:"oidc,omitzero"`
	Authentication json.RawMessage `json:"authentication,omitzero"`
	AuditPolicy    json.RawMessage `json:"auditPolicy,omitzero"`
	PodSecurity    PodSecurity     `json:"podSecurity,omitzero"`
}

// OIDC is the key security.oidc.
type OIDC struct {
	IssuerURL      string            `json:"issuerURL"`
	ClientID       string            `json:"clientID"`
	UsernameClaim  string            `json:"usernameClaim,omitzero"`
	UsernamePrefix *string           `json:"usernamePrefix,omitzero"`
	GroupsClaim    string            `json:"groupsClaim,omitzero"`
	GroupsPrefix   *string           `json:"groupsPrefix,omitzero"`
	RequiredClaims map[string]string `json:"requiredClaims,omitzero"`
	CACert         string            `json:"caCert,omitzero"`
}

// PodSecurity is the key security.podSecurity.
type PodSecurity struct {
	Enforce          string   `json:"enforce,omitzero"`
	Audit            string   `json:"audit,omitzero"`
	Warn             string   `json:"warn,omitzero"`
	ExemptNamespaces []string `json:"exemptNamespaces,omitzero"`
}

// API is the key api.
type API struct {
	Endpoint    string   `json:"endpoint,omitzero"`
	VirtualIP   string   `json:"virtualIP,omitzero"`
	ExternalURL string   `json:"externalURL,omitzero"`
	ExtraNames  []string `json:"extraNames,omitzero"`
}

// Network is the key network.
type Network struct {
	PodCIDRs             []string `json:"podCIDRs,omitzero"`
	ServiceCIDRs         []string `json:"serviceCIDRs,omitzero"`
	CNI                  string   `json:"cni,omitzero"`
	Tunnel               string   `json:"tunnel,omitzero"`
	KubeProxy            string   `json:"kubeProxy,omitzero"`
	NodeCIDRMaskSizeIPv4 int      `json:"nodeCIDRMaskSizeIPv4,omitzero"`
}

// DNS is the key dns.
type DNS struct {
	Corefile  string     `json:"corefile,omitzero"`
	Replicas  int        `json:"replicas,omitzero"`
	NodeCache bool       `json:"nodeCache,omitzero"`
	Upstreams []string   `json:"upstreams,omitzero"`
	StubZones []StubZone `json:"stubZones,omitzero"`
}

// StubZone is an entry of dns.stubZones.
type StubZone struct {
	Name    string   `json:"name"`
	Servers []string `json:"servers"`
}

// Node is an entry of nodes.
type Node struct {
	Name    string   `json:"name,omitzero"`
	Address Address  `json:"address"`
	Role    string   `json:"role,omitzero"`
	Retired bool     `json:"retired,omitzero"`
	Groups  []string `json:"groups,omitzero"`
	Settings
}

// Address is one, or two joined by a comma, which are written as a list.
type Address string

// MarshalJSON implements json.Marshaler.
func (a Address) MarshalJSON() ([]byte, error) {
	return json.Marshal(Arg(strings.Split(string(a), ",")))
}

// UnmarshalJSON implements json.Unmarshaler.
func (a *Address) UnmarshalJSON(data []byte) error {
	var list Arg
	err := json.Unmarshal(data, &list)
	*a = Address(strings.Join(list, ","))
	return err
}

// Settings are the keys of the cluster, a group or a node.
type Settings struct {
	SSH         SSH               `json:"ssh,omitzero"`
	Zone        string            `json:"zone,omitzero"`
	Labels      map[string]string `json:"labels,omitzero"`
	Annotations map[string]string `json:"annotations,omitzero"`
	Taints      []corev1.Taint    `json:"taints,omitzero"`
	Components  Components        `json:"components,omitzero"`
	Runtime     Runtime           `json:"runtime,omitzero"`
	Paths       Paths             `json:"paths,omitzero"`
	Maintenance bool              `json:"maintenance,omitzero"`
}

// SSH is the key ssh, or a jump host.
type SSH struct {
	Host           string   `json:"host,omitzero"`
	Port           int      `json:"port,omitzero"`
	User           string   `json:"user,omitzero"`
	IdentityFile   string   `json:"identityFile,omitzero"`
	KnownHostsFile string   `json:"knownHostsFile,omitzero"`
	HostKeys       []string `json:"hostKeys,omitzero"`
	Jump           []SSH    `json:"jump,omitzero"`
}

// Components is the key components.
type Components struct {
	Etcd              Component `json:"etcd,omitzero"`
	APIServer         Component `json:"apiServer,omitzero"`
	ControllerManager Component `json:"controllerManager,omitzero"`
	Scheduler         Scheduler `json:"scheduler,omitzero"`
	Kubelet           Kubelet   `json:"kubelet,omitzero"`
	KubeProxy         KubeProxy `json:"kubeProxy,omitzero"`
}

// Component holds the keys that components have in common.
type Component struct {
	Args   map[string]Arg   `json:"args,omitzero"`
	Env    map[string]Value `json:"env,omitzero"`
	Files  []HostFile       `json:"files,omitzero"`
	Mounts []Mount          `json:"mounts,omitzero"`
}

// Scheduler is the key components.scheduler.
type Scheduler struct {
	Component
	Config SchedulerConfig `json:"config,omitzero"`
}

// SchedulerConfig is the part of KubeSchedulerConfiguration that tests set.
type SchedulerConfig struct {
	PercentageOfNodesToScore int                `json:"percentageOfNodesToScore,omitzero"`
	Profiles                 []SchedulerProfile `json:"profiles,omitzero"`
}

// SchedulerProfile is an entry of profiles.
type SchedulerProfile struct {
	SchedulerName string          `json:"schedulerName"`
	Plugins       json.RawMessage `json:"plugins,omitzero"`
}

// Kubelet is the key components.kubelet.
type Kubelet struct {
	Component
	Image   string        `json:"image,omitzero"`
	WaitFor []string      `json:"waitFor,omitzero"`
	Config  KubeletConfig `json:"config,omitzero"`
}

// KubeletConfig is the part of KubeletConfiguration that tests and the lab set.
type KubeletConfig struct {
	CPUManagerPolicy            string            `json:"cpuManagerPolicy,omitzero"`
	KubeReserved                map[string]string `json:"kubeReserved,omitzero"`
	FailCgroupV1                bool              `json:"failCgroupV1,omitzero"`
	FeatureGates                map[string]bool   `json:"featureGates,omitzero"`
	VolumePluginDir             string            `json:"volumePluginDir,omitzero"`
	MaxPods                     int               `json:"maxPods,omitzero"`
	EvictionHard                map[string]string `json:"evictionHard,omitzero"`
	MemoryReservationPolicy     string            `json:"memoryReservationPolicy,omitzero"`
	ImageMinimumGCAge           string            `json:"imageMinimumGCAge,omitzero"`
	ImageGCHighThresholdPercent int               `json:"imageGCHighThresholdPercent,omitzero"`
}

// KubeProxy is the key components.kubeProxy.
type KubeProxy struct {
	Component
	Config json.RawMessage `json:"config,omitzero"`
}

// HostFile is an entry of files.
type HostFile struct {
	Name    string   `json:"name"`
	Path    string   `json:"path"`
	Content Value    `json:"content,omitzero"`
	Source  string   `json:"source,omitzero"`
	Mode    string   `json:"mode,omitzero"`
	Nodes   []string `json:"nodes,omitzero"`
}

// Mount is an entry of mounts.
type Mount struct {
	Name        string `json:"name"`
	HostPath    string `json:"hostPath"`
	MountPath   string `json:"mountPath,omitzero"`
	ReadOnly    bool   `json:"readOnly,omitzero"`
	Propagation string `json:"propagation,omitzero"`
}

// Arg is a flag's values. Nil is written as null, and one value without a list.
type Arg []string

// MarshalJSON implements json.Marshaler.
func (a Arg) MarshalJSON() ([]byte, error) {
	if len(a) == 1 {
		return json.Marshal(a[0])
	}
	return json.Marshal([]string(a))
}

// UnmarshalJSON implements json.Unmarshaler.
func (a *Arg) UnmarshalJSON(data []byte) error {
	if data[0] == '"' {
		*a = Arg{""}
		return json.Unmarshal(data, &(*a)[0])
	}
	return json.Unmarshal(data, (*[]string)(a))
}

// Value is Text, or a secret in Env or File.
type Value struct {
	Text string `json:"-"`
	Env  string `json:"env,omitzero"`
	File string `json:"file,omitzero"`
}

// secret is a Value without its methods.
type secret Value

// MarshalJSON implements json.Marshaler.
func (v Value) MarshalJSON() ([]byte, error) {
	if v.Env == "" && v.File == "" {
		return json.Marshal(v.Text)
	}
	return json.Marshal(secret(v))
}

// UnmarshalJSON implements json.Unmarshaler.
func (v *Value) UnmarshalJSON(data []byte) error {
	if data[0] == '"' {
		return json.Unmarshal(data, &v.Text)
	}
	return json.Unmarshal(data, (*secret)(v))
}

// Node returns a host's entry, or nil if the file does not list it.
func (f File) Node(h Host) *Node {
	if i := slices.IndexFunc(f.Nodes, h.is); i >= 0 {
		return &f.Nodes[i]
	}
	return nil
}

// Delete takes a host's entry out of the file.
func (f *File) Delete(h Host) {
	f.Nodes = slices.DeleteFunc(f.Nodes, h.is)
}

func (h Host) is(n Node) bool { return string(n.Address) == h.Address }

// File reads the working folder's cluster file.
func (r *Rig) File() File {
	r.Helper()
	return readYAML[File](r, r.Path(ClusterFile))
}

// Save replaces the working folder's cluster file.
func (r *Rig) Save(f File) {
	r.Helper()
	text, err := yaml.Marshal(f)
	r.NoError(err)
	r.WriteFile(ClusterFile, string(text))
}

// Edit changes the working folder's cluster file.
func (r *Rig) Edit(change func(*File)) {
	r.Helper()
	f := r.File()
	change(&f)
	r.Save(f)
}

// LabFile is the cluster file as the lab wrote it.
func (r *Rig) LabFile() File {
	r.Helper()
	return readYAML[File](r, r.lab.Path(lab.ClusterFile))
}

// Spares are the entries for the lab's spare hosts, as workers.
func (r *Rig) Spares() []Node {
	r.Helper()
	return readYAML[[]Node](r, r.lab.Path(lab.SparesFile))
}

// readYAML is strict, so that an edit never drops a key that File lacks.
func readYAML[T any](r *Rig, path string) T {
	r.Helper()
	text, err := os.ReadFile(path)
	r.NoError(err)
	var value T
	r.NoError(yaml.UnmarshalStrict(text, &value))
	return value
}
