package owned

import (
	"path"
	"strings"

	"github.com/slipway-k8s/slipway/internal/model/layout"
)

// paths are patterns for the files and folders of a host that are not the user's to write.
var paths = []string{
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

// Path reports whether a clean, absolute path of a host is one that Slipway manages, lies inside
// one, or is a folder above one.
func Path(name string) bool {
	for _, pattern := range paths {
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
