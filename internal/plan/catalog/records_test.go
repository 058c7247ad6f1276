package catalog_test

import (
	"maps"
	"strings"

	"github.com/slipway-k8s/slipway/internal/model/layout"
	"github.com/slipway-k8s/slipway/internal/model/release"
	"github.com/slipway-k8s/slipway/internal/model/state"
)

// loseInventory leaves a host with the facts that its agent finds without one.
func (w *world) loseInventory(name string) {
	h := w.host(name).Clone()
	id := h.Identity
	h.Identity, h.Remains = nil, &state.Remains{Node: id.Node}
	h.Remains.ClusterID, h.Remains.Generation = state.GenerationIn(h.Credentials[layout.KubeletPKI+"/kubelet.crt"].Groups)
	if id.ControlPlane {
		if h.Remains.ClusterID, h.Remains.Members = id.ClusterID, id.Joined; id.Joined == nil {
			h.Remains.Members = id.InitialMembers
		}
	}
	maps.DeleteFunc(h.Files, func(path string, _ state.File) bool {
		return !strings.HasPrefix(path, layout.Units) && !strings.HasPrefix(path, layout.Manifests) && path != layout.KubeletConfig
	})
	for process, p := range h.Processes {
		p.Artifact, p.Pinned, p.Report = release.Artifact{Version: p.Artifact.Version}, nil, nil
		h.Processes[process] = p
	}
	clear(h.Dirs)
	clear(h.Owners)
	clear(h.Sysctls)
	clear(h.Imported)
	w.state.Hosts[w.address(name)] = state.Observed(h, nil)
}
