package component

import (
	"github.com/slipway-k8s/slipway/internal/model/clusterfile"
	"github.com/slipway-k8s/slipway/internal/model/layout"
)

const containerLogs = "/var/log/containers"

// MadeInDataFolders has, for each of a node's data folders, patterns for the names that Slipway's programs make in it.
// They stand in for a host's lost record of what was there before Slipway.
func MadeInDataFolders(paths clusterfile.Paths) map[string][]string {
	return map[string][]string{
		paths.Of(layout.EtcdData): {"*"}, // the agent always spares what lies beside etcd's member
		paths.Of(layout.KubeletData): {
			"*_state", "checkpoints", "config.yaml", "device-plugins", "image_manager", "instance-config.yaml", "kubeadm-flags.env",
			"pki", "plugins", "plugins_registry", "pod-resources", "pods",
		},
		paths.Of(layout.ContainerdData): {"io.containerd.*", "tmpmounts"},
		layout.ContainerdState:          {"io.containerd.*", "containerd.sock*", "fifo", "runc", "s"},
		layout.CNIData:                  {"networks", "results", "slipway-*"},
		layout.PodLogs:                  {"*_*_*"},
		containerLogs:                   {"*_*_*.log"},
		layout.AuditLogs:                {"audit.log", "audit-*.log", "audit-*.log.gz"},
	}
}
