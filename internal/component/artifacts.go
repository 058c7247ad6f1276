package component

import (
	"fmt"

	"github.com/slipway-k8s/slipway/internal/layout"
	"github.com/slipway-k8s/slipway/internal/release"
	"github.com/slipway-k8s/slipway/internal/spec"
	"github.com/slipway-k8s/slipway/internal/wire"
)

const helperLink = layout.Bin + "/slipway-node"

var helperPath = fmt.Sprintf("%s/slipway-node-r%d/slipway-node", layout.Store, release.ResidentRevision)

// storePath is where a binary lives. New bytes get a new path, so staging them
// never disturbs what runs.
func (h Host) storePath(name string) string {
	a := h.artifact(name)
	return fmt.Sprintf("%s/%s-%s-%.12s/%s", layout.Store, name, a.Version, a.Digest, name)
}

// binLink puts a binary on the PATH of Slipway's units.
func (h Host) binLink(name string) File { return link(layout.Bin+"/"+name, h.storePath(name)) }

func binaries(h Host) Component {
	c := Component{Name: Binaries, Staging: true, Helper: helperPath, Files: append([]File{link(helperLink, helperPath)}, recoveryUnit()...)}
	for _, name := range release.Binaries() {
		if name != release.Kubectl || h.Node.Role == spec.ControlPlane {
			c.Binaries = append(c.Binaries, wire.BinaryRequest{Path: h.storePath(name), Artifact: h.artifact(name)})
		}
	}
	for _, name := range release.CNIPlugins() {
		c.Files = append(c.Files, link(layout.CNIBin+"/"+name, h.storePath(name)))
	}
	return c
}

func images(h Host) Component {
	c := Component{Name: Images, Needs: []string{Containerd}, Staging: true}
	// A host pulls an image that the file names by itself.
	add := func(name, replacement string) {
		if replacement == "" {
			c.Images = append(c.Images, h.artifact(name))
		}
	}
	if parts := h.Node.Components; h.Node.Role == spec.ControlPlane {
		add(release.APIServer, parts.APIServer.Image)
		add(release.ControllerManager, parts.ControllerManager.Image)
		add(release.Scheduler, parts.Scheduler.Image)
		add(release.Etcd, parts.Etcd.Image)
	}
	add(release.KubeProxy, h.Cluster.Components.KubeProxy.Image)
	add(release.CoreDNS, "")
	add(release.Pause, "")
	return c
}
