package spec

import (
	"encoding/json"
	"net/netip"
	"path"
	"slices"
	"strings"

	"github.com/slipway-k8s/slipway/internal/layout"
	"github.com/slipway-k8s/slipway/internal/memo"
)

// This file lists what Slipway must decide for a cluster to work. Rendering
// takes the values from here, and validation refuses a file that says otherwise.

// ownedField is a field of an upstream configuration.
type ownedField struct {
	// path is the keys that lead to it, joined by dots.
	path string
	// value is nil for a field that must stay unset.
	value  any
	advice string
}

const (
	adviceRemove       = "remove it"
	adviceConfig       = "use config instead"
	adviceAddress      = "it follows from the node's address"
	adviceName         = "set the node's name instead"
	adviceTaints       = "set the node's taints instead"
	adviceDomain       = "set network.dnsDomain instead"
	advicePods         = "set network.podCIDRs instead"
	adviceServices     = "set network.serviceCIDRs instead"
	adviceDNS          = "set dns.podNameserver instead"
	adviceProxyMode    = "set network.kubeProxy instead"
	adviceCertificates = "certificates and keys are issued for you, so remove it"
	adviceMembers      = "etcd's members follow from the control-plane nodes"
	adviceHealth       = "health checks rely on it, so remove it"
	adviceEndpoint     = "set runtime.endpoint instead"
	adviceHold         = "set upgrade.hold instead"
	adviceElection     = "only one copy may be active at a time, so remove it"
)

// OwnedKubeletConfig is the part of the KubeletConfiguration that Slipway decides.
func (c *Cluster) OwnedKubeletConfig() json.RawMessage { return c.ownedKubeletFields().JSON() }

// OwnedSchedulerConfig is the part of the KubeSchedulerConfiguration that Slipway decides.
func (c *Cluster) OwnedSchedulerConfig() json.RawMessage { return Scheduler_().JSON() }

// OwnedKubeProxyConfig is the part of the KubeProxyConfiguration that Slipway decides.
func (c *Cluster) OwnedKubeProxyConfig() json.RawMessage { return c.ownedKubeProxyFields().JSON() }

func (c *Cluster) ownedKubeletFields() Config { return Kubelet_(c.Network.DNSDomain, c.Nameservers()) }

func (c *Cluster) ownedKubeProxyFields() Config {
	return KubeProxy_(c.Network.KubeProxy, Commas(c.Network.PodCIDRs))
}

// Config is the part of an upstream configuration that Slipway decides.
type Config struct {
	// rendered are the fields that Slipway writes.
	rendered []ownedField
	// kept are the fields that Slipway does not write, and that must keep upstream's defaults.
	kept []ownedField
}

// Kubelet_ returns Slipway's part of the KubeletConfiguration.
func Kubelet_(dnsDomain string, nameservers []netip.Addr) Config {
	rendered := []ownedField{
		{"apiVersion", "kubelet.config.k8s.io/v1beta1", adviceRemove},
		{"kind", "KubeletConfiguration", adviceRemove},
		{"staticPodPath", layout.Manifests, adviceRemove},
		{"clusterDomain", dnsDomain, adviceDomain},
		{"clusterDNS", nameservers, adviceDNS},
		{"cgroupDriver", "systemd", "it must match containerd's, so remove it"},
		{"containerRuntimeEndpoint", layout.CRIEndpoint, adviceEndpoint},
		{"rotateCertificates", true, adviceRemove},
		{"healthzBindAddress", "127.0.0.1", adviceHealth},
		{"healthzPort", layout.KubeletHealthPort, adviceHealth},
		{"authentication.x509.clientCAFile", layout.CACert, adviceCertificates},
	}
	kept := []ownedField{
		{"tlsCertFile", nil, adviceCertificates},
		{"tlsPrivateKeyFile", nil, adviceCertificates},
		{"serverTLSBootstrap", false, adviceCertificates},
		{"registerNode", true, adviceRemove},
		{"registerWithTaints", nil, adviceTaints},
	}
	return Config{rendered: rendered, kept: kept}
}

// Scheduler_ returns Slipway's part of the KubeSchedulerConfiguration.
func Scheduler_() Config {
	return Config{rendered: []ownedField{
		{"apiVersion", "kubescheduler.config.k8s.io/v1", adviceRemove},
		{"kind", "KubeSchedulerConfiguration", adviceRemove},
		{"clientConnection.kubeconfig", layout.Kubernetes + "/scheduler.conf", adviceRemove},
		{"leaderElection.leaderElect", true, adviceElection},
	}}
}

// KubeProxy_ returns Slipway's part of the KubeProxyConfiguration. The pod ranges are joined by commas.
func KubeProxy_(mode, podRanges string) Config {
	return Config{rendered: []ownedField{
		{"apiVersion", "kubeproxy.config.k8s.io/v1alpha1", adviceRemove},
		{"kind", "KubeProxyConfiguration", adviceRemove},
		{"mode", mode, adviceProxyMode},
		{"clusterCIDR", podRanges, advicePods},
		{"clientConnection.kubeconfig", "/var/lib/kube-proxy/kubeconfig.conf", adviceRemove},
	}}
}

// JSON returns the fields that Slipway writes, as one object.
func (c Config) JSON() json.RawMessage {
	var all []any
	for _, f := range c.rendered {
		all = append(all, f.path, f.value)
	}
	return slices.Clone(ownedConfigs.Get(toJSON(all), func() json.RawMessage { return nest(c.rendered) }))
}

var ownedConfigs memo.Table[json.RawMessage]

func nest(fields []ownedField) json.RawMessage {
	var config json.RawMessage
	for _, f := range fields {
		nested := toJSON(f.value)
		for _, key := range slices.Backward(strings.Split(f.path, ".")) {
			nested = toJSON(map[string]json.RawMessage{key: nested})
		}
		config = mergeJSON(config, nested)
	}
	return config
}

// ownedFlags has, for each component, the flags that the file may neither set
// nor drop, each with what to do instead.
var ownedFlags = map[string]map[string]string{
	"etcd": {
		"name":                        adviceName,
		"data-dir":                    "set paths.etcd instead",
		"wal-dir":                     "Slipway tells a member that has its data by the log in its data folder, so remove it",
		"force-new-cluster":           "each member would become a cluster of its own, so remove it",
		"config-file":                 "etcd would ignore all its flags, so use args instead",
		"initial-cluster":             adviceMembers,
		"initial-cluster-state":       adviceMembers,
		"initial-cluster-token":       adviceMembers,
		"initial-advertise-peer-urls": adviceAddress,
		"advertise-client-urls":       adviceAddress,
		"listen-client-urls":          adviceAddress,
		"listen-peer-urls":            adviceAddress,
		"cert-file":                   adviceCertificates,
		"key-file":                    adviceCertificates,
		"trusted-ca-file":             adviceCertificates,
		"client-cert-auth":            adviceCertificates,
		"peer-cert-file":              adviceCertificates,
		"peer-key-file":               adviceCertificates,
		"peer-trusted-ca-file":        adviceCertificates,
		"peer-client-cert-auth":       adviceCertificates,
	},
	"apiServer": {
		"advertise-address":                adviceAddress,
		"secure-port":                      adviceHealth,
		"etcd-servers":                     "each API server uses its own host's etcd, so remove it",
		"etcd-cafile":                      adviceCertificates,
		"etcd-certfile":                    adviceCertificates,
		"etcd-keyfile":                     adviceCertificates,
		"client-ca-file":                   adviceCertificates,
		"tls-cert-file":                    "add names to api.extraNames, or use tls-sni-cert-key instead",
		"tls-private-key-file":             "add names to api.extraNames, or use tls-sni-cert-key instead",
		"service-cluster-ip-range":         adviceServices,
		"service-account-key-file":         adviceCertificates,
		"service-account-signing-key-file": adviceCertificates,
		"encryption-provider-config":       "set security.encryptSecrets instead",
		"emulated-version":                 adviceHold,
		"anonymous-auth":                   adviceHealth,
	},
	"controllerManager": {
		"kubeconfig":                       adviceRemove,
		"secure-port":                      adviceHealth,
		"tls-cert-file":                    adviceCertificates,
		"tls-private-key-file":             adviceCertificates,
		"cluster-cidr":                     advicePods,
		"service-cluster-ip-range":         adviceServices,
		"allocate-node-cidrs":              "the pod network relies on it, so remove it",
		"root-ca-file":                     adviceCertificates,
		"service-account-private-key-file": adviceCertificates,
		"cluster-signing-cert-file":        adviceCertificates,
		"cluster-signing-key-file":         adviceCertificates,
		"cluster-signing-duration":         "set pki.leafLifetime instead",
		"leader-elect":                     adviceElection,
		"emulated-version":                 adviceHold,
	},
	"scheduler": {
		"config":               adviceConfig,
		"kubeconfig":           adviceRemove,
		"secure-port":          adviceHealth,
		"tls-cert-file":        adviceCertificates,
		"tls-private-key-file": adviceCertificates,
		"leader-elect":         adviceElection,
		"emulated-version":     adviceHold,
	},
	"kubelet": {
		"config":                     adviceConfig,
		"kubeconfig":                 adviceRemove,
		"bootstrap-kubeconfig":       adviceRemove,
		"hostname-override":          adviceName,
		"node-ip":                    adviceAddress,
		"root-dir":                   "set paths.kubelet instead",
		"cert-dir":                   adviceCertificates,
		"register-with-taints":       adviceTaints,
		"register-node":              adviceRemove,
		"pod-manifest-path":          adviceRemove,
		"cluster-domain":             adviceDomain,
		"cluster-dns":                adviceDNS,
		"cgroup-driver":              adviceRemove,
		"container-runtime-endpoint": adviceEndpoint,
		"rotate-certificates":        adviceRemove,
		"rotate-server-certificates": adviceCertificates,
		"healthz-bind-address":       adviceHealth,
		"healthz-port":               adviceHealth,
		"client-ca-file":             adviceCertificates,
		"tls-cert-file":              adviceCertificates,
		"tls-private-key-file":       adviceCertificates,
	},
	"kubeProxy": {
		"config":            adviceConfig,
		"kubeconfig":        adviceRemove,
		"hostname-override": adviceName,
		"proxy-mode":        adviceProxyMode,
		"cluster-cidr":      advicePods,
	},
}

// ownedPaths are patterns for the files and folders of a host that are not the user's to write.
var ownedPaths = []string{
	layout.Opt, layout.Config, layout.Records, layout.LockFile,
	layout.Manifests, layout.EtcdData, layout.AuditLogs, layout.PodLogs,
	layout.KubeletConfig, layout.KubeletPKI, layout.KubeletKubeconfig,
	layout.Kubernetes + "/admin.conf",
	layout.Kubernetes + "/super-admin.conf",
	layout.Kubernetes + "/bootstrap-kubelet.conf",
	layout.Kubernetes + "/controller-manager.conf",
	layout.Kubernetes + "/scheduler.conf",
	layout.Kubernetes + "/scheduler-config.yaml",
	layout.AuditPolicy,
	layout.EncryptionConfig,
	layout.PKI + "/etcd",
	layout.PKI + "/next",
	layout.PKI + "/ca.*",
	layout.PKI + "/ca-signer.*",
	layout.PKI + "/sa.*",
	layout.PKI + "/apiserver.*",
	layout.PKI + "/apiserver-etcd-client.*",
	layout.PKI + "/apiserver-kubelet-client.*",
	layout.PKI + "/front-proxy-ca.*",
	layout.PKI + "/front-proxy-client.*",
	layout.PKI + "/controller-manager.*",
	layout.PKI + "/scheduler.*",
	layout.PKI + "/virtual-ip.*",
	layout.RetiredCAs, layout.GenerationChain, layout.GenerationKeys,
	layout.ContainerdConfig, layout.ContainerdData, layout.ContainerdState,
	layout.CNIConfig,
	layout.CNIBin + "/bridge",
	layout.CNIBin + "/host-local",
	layout.CNIBin + "/loopback",
	layout.CNIBin + "/portmap",
	layout.CNIBin + "/" + layout.PolicyPlugin,
	layout.Units + "/kubelet.service",
	layout.Units + "/containerd.service",
	layout.Units + "/slipway-*",
	layout.Units + "/multi-user.target.wants/kubelet.service",
	layout.Units + "/multi-user.target.wants/containerd.service",
	layout.Units + "/multi-user.target.wants/slipway-*",
	"/etc/modules-load.d/slipway.conf",
	layout.Sysctls, layout.ForwardingSysctl,
}

// OwnsPath reports whether a clean, absolute path of a host is one that Slipway
// manages, lies inside one, or is a folder above one. No files entry may name it.
func OwnsPath(name string) bool { return ownsPath(name) }

// ownsPath reports whether a clean, absolute path of a host is one that Slipway manages, lies inside
// one, or is a folder above one.
func ownsPath(name string) bool {
	for _, pattern := range ownedPaths {
		if name == "/" || strings.HasPrefix(pattern, name+"/") {
			return true
		}
		for p := name; len(p) > 1; p = path.Dir(p) {
			if ok, _ := path.Match(pattern, p); ok { // the patterns are well formed
				return true
			}
		}
	}
	return false
}

// CheckFlags reports the flags and variables of one key of a components mapping that Slipway manages.
// builtinNetwork says that the cluster uses Slipway's pod network.
func CheckFlags(component *element, builtinNetwork bool) {
	owned := ownedFlags[component.name()]
	for _, flag := range component.get("args").keys() {
		if flagName(flag) == "allocate-node-cidrs" && !builtinNetwork {
			continue // Another pod network may hand out the ranges itself.
		}
		if advice, ok := owned[flagName(flag)]; ok {
			flag.failKey("Slipway manages --%s; %s", flagName(flag), advice)
		} else if component.name() == "kubeProxy" && outrankedProxyFlag.MatchString(flagName(flag)) {
			flag.failKey("kube-proxy ignores --%s beside its configuration file; %s", flagName(flag), adviceConfig)
		}
	}
	for _, variable := range component.get("env").keys() {
		// etcd reads ETCD_DATA_DIR as --data-dir, and stops when it is given both.
		flag, isFlag := strings.CutPrefix(variable.name(), "ETCD_")
		flag = strings.ToLower(strings.ReplaceAll(flag, "_", "-"))
		if advice, ok := owned[flag]; ok && isFlag && component.name() == "etcd" {
			variable.failKey("this stands for --%s, which Slipway manages; %s", flag, advice)
		}
	}
}
