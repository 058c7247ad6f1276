package clusterfile

import (
	"encoding/json"

	"github.com/slipway-k8s/slipway/internal/model/clusterfile/networking"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile/owned"
)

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

// The keys of Components in the file.
const (
	keyEtcd              = "etcd"
	keyAPIServer         = "apiServer"
	keyControllerManager = "controllerManager"
	keyScheduler         = "scheduler"
	keyKubelet           = "kubelet"
	keyKubeProxy         = "kubeProxy"
)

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
	// Upstream's KubeSchedulerConfiguration, in place or as the path of a local file. apiVersion and kind are optional.
	// The pluginConfig of upstream's plugins is checked too.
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
	// Upstream's KubeletConfiguration, in place or as the path of a local file. apiVersion and kind are optional.
	// Settings that would keep the kubelet from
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
	// Upstream's KubeProxyConfiguration, in place or as the path of a local file.
	Config json.RawMessage `json:"config,omitempty" config:"KubeProxyConfiguration"`
}

// Args maps a flag's name, without dashes, to its values. Several values
// repeat the flag; none (null in the file) drops Slipway's default.
type Args map[string][]string

// Last returns the value of a flag that counts, or "".
func (a Args) Last(name string) string {
	if values := a[name]; len(values) > 0 {
		return values[len(values)-1]
	}
	return ""
}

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
	Source string `json:"source,omitempty" local:"true"`
	// Permission bits in octal: 0600, "0600", 0o600 and 600 are the same. A number that looks decimal, such as 420, is
	// refused. Default: "0644", or "0600" for a secret or a PEM private key.
	Mode Mode `json:"mode,omitempty"`
}

// Mode is a file's permission bits.
type Mode uint32

// OwnsPath reports whether a clean, absolute path of a host is one that Slipway
// manages, lies inside one, or is a folder above one. No files entry may name it.
func OwnsPath(name string) bool { return owned.Path(name) }

// OwnedKubeletConfig is the part of the KubeletConfiguration that Slipway decides.
func (c *Cluster) OwnedKubeletConfig() json.RawMessage { return c.ownedKubeletFields().JSON() }

// OwnedSchedulerConfig is the part of the KubeSchedulerConfiguration that Slipway decides.
func (c *Cluster) OwnedSchedulerConfig() json.RawMessage { return owned.Scheduler().JSON() }

// OwnedKubeProxyConfig is the part of the KubeProxyConfiguration that Slipway decides.
func (c *Cluster) OwnedKubeProxyConfig() json.RawMessage { return c.ownedKubeProxyFields().JSON() }

func (c *Cluster) ownedKubeletFields() owned.Config {
	return owned.Kubelet(c.Network.DNSDomain, c.Nameservers())
}

func (c *Cluster) ownedKubeProxyFields() owned.Config {
	return owned.KubeProxy(c.Network.KubeProxy, networking.Commas(c.Network.PodCIDRs))
}
