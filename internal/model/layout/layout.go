// Package layout names the paths and ports of a host. Those under
// /etc/kubernetes and /var/lib/kubelet are kubeadm's.
package layout

// Slipway's own folders.
const (
	Opt             = "/opt/slipway"
	Agents          = Opt + "/helpers"
	Store           = Opt + "/store"
	Bin             = Opt + "/bin"
	Config          = "/etc/slipway"
	Records         = "/var/lib/slipway"
	LockFile        = "/run/slipway.lock"
	ListenerSocket  = "/run/slipway-listener.sock"
	RestartJournal  = Records + "/swap.json"
	Snapshots       = Records + "/snapshots"
	PartialSnapshot = Snapshots + "/.partial"
	ExtraCAs        = Config + "/extra-ca.pem"
	VirtualIPConfig = Config + "/virtual-ip.json"
	NodeCache       = Records + "/podnet.json"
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
	RetiredCAs        = PKI + "/retired-ca.crt"
	GenerationChain   = PKI + "/generation.crt"
	GenerationKeys    = PKI + "/generation.key"
	VirtualIPCert     = PKI + "/virtual-ip.crt"
	VirtualIPKey      = PKI + "/virtual-ip.key"
	AuditPolicy       = Kubernetes + "/audit-policy.yaml"
	KubeletKubeconfig = Kubernetes + "/kubelet.conf"
	KubeletData       = "/var/lib/kubelet"
	KubeletConfig     = KubeletData + "/config.yaml"
	KubeadmFlags      = KubeletData + "/kubeadm-flags.env"
	KubeadmInstance   = KubeletData + "/instance-config.yaml"
	KubeletPKI        = KubeletData + "/pki"
	KubeletClientPEM  = KubeletPKI + "/kubelet-client-current.pem"
	KubeletCert       = KubeletPKI + "/kubelet.crt"
	EtcdData          = "/var/lib/etcd"
	AuditLogs         = "/var/log/kubernetes/audit"
	PodLogs           = "/var/log/pods"
	Units             = "/etc/systemd/system"
)

// Files of kernel settings. Of several that set a key, the one whose name sorts last wins.
const (
	Sysctls          = "/etc/sysctl.d/zz-slipway.conf"
	ForwardingSysctl = "/run/sysctl.d/zz-slipway-forwarding.conf"
)

// The names of Slipway's units, without their suffix.
const (
	BalancerUnit   = "slipway-balancer"
	PodNetworkUnit = "slipway-pod-network"
	VirtualIPUnit  = "slipway-virtual-ip"
	ListenerUnit   = "slipway-listener"
	UpkeepUnit     = "slipway-upkeep"
	// RestartUnit is the transient one that carries out a restart.
	RestartUnit = "slipway-swap"
)

// These begin the names of the user's own units and static pods.
const (
	OwnServicePrefix = "slipway-service-"
	OwnPodPrefix     = "pod-"
)

// NextKeys is the folder in PKI that exists only during a rotation.
const NextKeys = "next"

// The container runtime and the pod network.
const (
	ContainerdConfig = "/etc/containerd/config.toml"
	Registries       = "/etc/containerd/certs.d"
	ContainerdData   = "/var/lib/containerd"
	ContainerdState  = "/run/containerd"
	CRISocket        = ContainerdState + "/containerd.sock"
	CRIEndpoint      = "unix://" + CRISocket
	CNIBin           = "/opt/cni/bin"
	PolicyPlugin     = "slipway-policy" // the agent's name in CNIBin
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
	VirtualIPHealthPort   = 7448
	ProbePort             = 7449 // UDP, at addresses of the pod range
	ListenerPort          = 7450
	SharePort             = 7451 // only while a run delivers artifacts
	TunnelPort            = 4789 // UDP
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

// ImageNamespace is where containerd keeps the kubelet's images.
const ImageNamespace = "k8s.io"

// Definitions lists the files that must go with a unit or static pod, lest it come back.
func Definitions(process string) []string {
	unit := process + ".service"
	paths := []string{Manifest(process), Units + "/multi-user.target.wants/" + unit, Units + "/" + unit}
	if process == VirtualIPUnit {
		paths = append(paths, VirtualIPCert, VirtualIPKey)
	}
	return paths
}
