package component

import (
	"fmt"
	"slices"

	"github.com/slipway-k8s/slipway/internal/model/agentapi"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile"
	"github.com/slipway-k8s/slipway/internal/model/layout"
	"github.com/slipway-k8s/slipway/internal/model/release"
)

// Binaries names the programs that a host is given.
const Binaries = "binaries"

var binariesDefinition = Definition{Name: Binaries, render: binaries}

const agentLink = layout.Bin + "/slipway-node"

var agentPath = daemonPath(release.DaemonRevision)

func daemonPath(revision int) string {
	return fmt.Sprintf("%s/slipway-node-r%d/slipway-node", layout.Store, revision)
}

// StorePath is where a binary lives. New bytes get a new path, so staging them
// never disturbs what runs.
func StorePath(a release.Artifact) string {
	return fmt.Sprintf("%s/%s-%s-%.12s/%s", layout.Store, a.Name, a.Version, a.Digest, a.Name)
}

// needed lists the versions of an artifact that a host must have. An image that is
// staged takes the place of one with its reference.
func (h Host) needed(name string) release.Set {
	var all release.Set
	for _, a := range append(h.Staged.Only(name), h.artifact(name)) {
		same := func(b release.Artifact) bool {
			return a.Version == b.Version && (a.Kind == release.Image || a.Digest == b.Digest)
		}
		if a.Arch == h.System.Arch && !slices.ContainsFunc(all, same) {
			all = append(all, a)
		}
	}
	return all
}

// binLink puts a binary on the PATH of Slipway's units.
func (h Host) binLink(name string) File {
	return link(layout.Bin+"/"+name, StorePath(h.artifact(name)))
}

func binaries(h Host) Component {
	c := Component{Name: Binaries, Staging: true, Agent: agentPath, Files: append([]File{link(agentLink, agentPath)}, recoveryUnit(h)...)}
	if h.Node.Role == clusterfile.ControlPlane && h.hasUpkeep() {
		c.Upkeep = upkeepPath
	}
	for _, name := range release.Binaries() {
		if h.runs(name) {
			for _, a := range h.needed(name) {
				c.Binaries = append(c.Binaries, agentapi.BinaryRequest{Path: StorePath(a), Artifact: a})
			}
		}
	}
	return c
}

// runs says whether the host has use for a binary.
func (h Host) runs(name string) bool {
	switch name {
	case release.Kubelet:
		return h.Node.Components.Kubelet.Image == ""
	case release.Ctr:
		return true
	case release.Kubectl:
		return h.Node.Role == clusterfile.ControlPlane
	}
	return !h.System.Runtime.Foreign() || h.hasPodNetwork() && slices.Contains(release.CNIPlugins(), name)
}
