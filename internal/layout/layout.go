// Package layout names the paths and ports of a host. Those under
// /etc/kubernetes and /var/lib/kubelet are kubeadm's.
package layout

// Slipway's own folders.
const (
	Opt         = "/opt/slipway"
	Helpers     = Opt + "/helpers"
	Store       = Opt + "/store"
	Bin         = Opt + "/bin"
	Config      = "/etc/slipway"
	Records     = "/var/lib/slipway"
	LockFile    = "/run/slipway.lock"
	SwapJournal = Records + "/swap.json"
	Snapshots   = Records + "/snapshots"
	ExtraCAs    = Config + "/extra-ca.pem"
	NodeCache   = Records + "/podnet.json"
)

// Kubernetes' folders and files.
const (
	Kubernetes        = "/etc/kubernetes"
	Manifests         = Kubernetes + "/manifests"
	PKI               = Kubernetes + "/pki"
	CACert            = PKI + "/ca.crt"
	EncryptionConfig  = PKI + "/encryption.yaml"
	AccountKey        = PKI + "/sa.key"
	AccountPublicKeys = PKI + "/sa.pub"
	NextAccountKey    = PKI + "/" + NextKeys + "/sa.key"
	AuditPolicy       = Kubernetes + "/audit-policy.yaml"
	KubeletKubeconfig = Kubernetes + "/kubelet.conf"
	KubeletData       = "/var/lib/kubelet"
	KubeletConfig     = KubeletData + "/config.yaml"
	KubeadmFlags      = KubeletData + "/kubeadm-flags.env"
	KubeadmInstance   = KubeletData + "/instance-config.yaml"
	KubeletPKI        = KubeletData + "/pki"
	KubeletClientPEM  = KubeletPKI + "/kubelet-client-current.pem"
	EtcdData          = "/var/lib/etcd"
	AuditLogs         = "/var/log/kubernetes/audit"
	PodLogs           = "/var/log/pods"
	Units             = "/etc/systemd/system"
)

// PodNetworkUnit names the unit of the built-in pod network, without its suffix.
const PodNetworkUnit = "slipway-pod-network"

// NextKeys is the folder in PKI that exists only during a rotation.
const NextKeys = "next"

// The container runtime and the pod network.
const (
	ContainerdConfig = "/etc/containerd/config.toml"
	ContainerdData   = "/var/lib/containerd"
	ContainerdState  = "/run/containerd"
	CRISocket        = ContainerdState + "/containerd.sock"
	CRIEndpoint      = "unix://" + CRISocket
	CNIBin           = "/opt/cni/bin"
	CNIData          = "/var/lib/cni"
	CNIConfigDir     = "/etc/cni/net.d"
	CNIConfig        = CNIConfigDir + "/10-slipway.conflist"
)

// Ports.
const (
	APIServerPort         = 6443
	BalancerPort          = 7445
	BalancerHealthPort    = 7446
	PodNetworkHealthPort  = 7447
	EtcdClientPort        = 2379
	EtcdPeerPort          = 2380
	EtcdMetricsPort       = 2381
	KubeletPort           = 10250
	KubeletHealthPort     = 10248
	KubeProxyHealthPort   = 10256
	ControllerManagerPort = 10257
	SchedulerPort         = 10259
)

// Manifest is where a static pod is defined.
func Manifest(pod string) string { return Manifests + "/" + pod + ".yaml" }
