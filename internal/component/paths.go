package component

import (
	"maps"
	"slices"

	"github.com/slipway-k8s/slipway/internal/model/agentapi"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile"
	"github.com/slipway-k8s/slipway/internal/model/layout"
)

// Paths names the links to data folders that the cluster file has moved.
const Paths = "paths"

var pathsDefinition = Definition{Name: Paths, wanted: Host.movesData, render: paths}

var dataModes = map[string]uint32{layout.EtcdData: 0o700, layout.ContainerdData: 0o711, layout.KubeletData: 0o750}

// paths makes the usual data folders links to those that the file names. All that
// expects the usual ones, from kubeadm to a CSI driver, then finds the data.
func paths(h Host) Component {
	moved := h.Node.Paths.Moved()
	c := Component{Name: Paths, Staging: true}
	for _, usual := range slices.Sorted(maps.Keys(moved)) {
		c.Dirs = append(c.Dirs, agentapi.Dir{Path: moved[usual], Mode: dataModes[usual], Data: true})
		c.Files = append(c.Files, link(usual, moved[usual]))
	}
	return c
}

func (h Host) movesData() bool { return len(h.Node.Paths.Moved()) > 0 }

// dataDir is one of the usual data folders, wherever it is.
func (h Host) dataDir(usual string) agentapi.Dir {
	return agentapi.Dir{Path: h.Node.Paths.Of(usual), Mode: dataModes[usual], Data: true}
}

// afterPaths adds the component paths, if the host has it, to what another needs.
func (h Host) afterPaths(needs ...string) []string {
	if h.movesData() {
		return append(needs, Paths)
	}
	return needs
}

// disks lists those of the usual folders' targets whose mounts a unit must wait for at boot.
func (h Host) disks(usual ...string) []string {
	var targets []string
	for _, dir := range usual {
		if target := h.Node.Paths.Of(dir); target != dir {
			targets = append(targets, target)
		}
	}
	return targets
}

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
