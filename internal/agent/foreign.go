//go:build linux

package agent

import (
	"context"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/slipway-k8s/slipway/internal/agent/hostfs"
	"github.com/slipway-k8s/slipway/internal/agent/inventory"
	"github.com/slipway-k8s/slipway/internal/model/layout"
	"github.com/slipway-k8s/slipway/internal/model/release"
	"github.com/slipway-k8s/slipway/internal/model/state"
)

// askedRuntime describes the runtime at the endpoint that the cluster file names.
func (a *agent) askedRuntime(ctx context.Context, inv *inventory.Inventory, endpoint string) state.Runtime {
	_, installed := inv.Processes[release.Containerd]
	usesAnother := installed && endpoint != inv.Runtime.Endpoint
	if endpoint == "" || inv.UnderKubeadm() || usesAnother {
		return inv.Runtime
	}
	found := state.Runtime{Endpoint: endpoint}
	a.runtime.UseSocket(found.Socket())
	var err error
	if found.Name, _, err = a.runtime.Version(ctx); err == nil {
		err = a.runtime.Describe(ctx, &found)
	}
	switch {
	case installed && err != nil:
		return inv.Runtime // its health check says what is wrong
	case err != nil:
		found.Problem = err.Error()
	case installed && found.Cgroupfs != inv.Runtime.Cgroupfs:
		found.Problem = "its cgroup driver has changed under the node's pods"
	}
	return found
}

// foreign lists signs of an installation that is not Slipway's. A host that is to have a runtime may have containerd.
func foreign(inv *inventory.Inventory, hasRuntime bool) []string {
	signs := []string{
		layout.CACert, layout.KubeletKubeconfig, layout.Kubernetes + "/admin.conf",
		layout.Manifests + "/etcd.yaml", layout.Manifests + "/kube-apiserver.yaml",
		layout.KubeletConfig, inventory.MemberData,
	}
	if !hasRuntime {
		signs = append(signs, layout.CRISocket, layout.ContainerdData+"/io.containerd.metadata.v1.bolt")
	}
	for _, dir := range []string{layout.Units, "/usr/lib/systemd/system", "/lib/systemd/system"} {
		signs = append(signs, dir+"/kubelet.service")
		if !hasRuntime {
			signs = append(signs, dir+"/containerd.service")
		}
	}
	return slices.DeleteFunc(signs, func(path string) bool {
		_, ours := inv.Entries[path]
		parent := inv.Entries[inv.DataDir(filepath.Dir(path))]
		inOurs := parent.Kind == inventory.KindData && !slices.Contains(parent.Kept, filepath.Base(path))
		return ours || inOurs || !hostfs.Exists(path)
	})
}

// occupied lists what keeps usual data folders from becoming links to others.
func occupied(inv *inventory.Inventory, moved map[string]string) []string {
	var paths []string
	for usual, target := range moved {
		if link, _ := os.Readlink(usual); link != target && hostfs.Exists(usual) && inv.Entries[usual].Kind == "" {
			paths = append(paths, usual)
		}
		// All that is in it would count as the cluster's, and go with it.
		children, _ := os.ReadDir(target) // it need not exist
		holdsFiles := slices.ContainsFunc(children, func(child fs.DirEntry) bool { return child.Name() != "lost+found" })
		if inv.Entries[target].Kind != inventory.KindData && holdsFiles {
			paths = append(paths, target)
		}
	}
	slices.Sort(paths)
	return paths
}
