package owned

import (
	"regexp"
	"strings"

	"github.com/slipway-k8s/slipway/internal/model/yamltree"
)

// flags has, for each component, the flags that the file may neither set
// nor drop, each with what to do instead.
var flags = map[string]map[string]string{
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

// ignoredProxyFlag matches the flags that kube-proxy ignores when it has a configuration file. They are
// those with a field in KubeProxyConfiguration, except the logging flags.
var ignoredProxyFlag = regexp.MustCompile(`^((conntrack|iptables|ipvs|kube-api|pod)-.*|(healthz-|metrics-)?bind-address.*|` +
	`config-sync-period|detect-local-mode|feature-gates|masquerade-all|nodeport-addresses|oom-score-adj|` +
	`profiling|show-hidden-metrics-for-version)$`)

// CheckFlags reports the flags and variables of one key of a components mapping that Slipway manages.
// builtinNetwork says that the cluster uses Slipway's pod network.
func CheckFlags(component *yamltree.Element, builtinNetwork bool) {
	owned := flags[component.Name()]
	for _, flag := range component.Get("args").Keys() {
		if FlagName(flag) == "allocate-node-cidrs" && !builtinNetwork {
			continue // Another pod network may hand out the ranges itself.
		}
		if advice, ok := owned[FlagName(flag)]; ok {
			flag.FailKeyAs(yamltree.Reserved, "Slipway manages --%s; %s", FlagName(flag), advice)
		} else if component.Name() == "kubeProxy" && ignoredProxyFlag.MatchString(FlagName(flag)) {
			flag.FailKey("kube-proxy ignores --%s beside its configuration file; %s", FlagName(flag), adviceConfig)
		}
	}
	for _, variable := range component.Get("env").Keys() {
		// etcd reads ETCD_DATA_DIR as --data-dir, and stops when it is given both.
		flag, isFlag := strings.CutPrefix(variable.Name(), "ETCD_")
		flag = strings.ToLower(strings.ReplaceAll(flag, "_", "-"))
		if advice, ok := owned[flag]; ok && isFlag && component.Name() == "etcd" {
			variable.FailKeyAs(yamltree.Reserved, "this stands for --%s, which Slipway manages; %s", flag, advice)
		}
	}
}

// FlagName returns a key of args without the dashes that people put before it.
func FlagName(e *yamltree.Element) string { return strings.TrimLeft(e.Name(), "-") }
