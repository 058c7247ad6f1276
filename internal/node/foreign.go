//go:build linux

package node

import (
	"context"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/slipway-k8s/slipway/internal/layout"
	"github.com/slipway-k8s/slipway/internal/node/hostfs"
	"github.com/slipway-k8s/slipway/internal/node/inventory"
	"github.com/slipway-k8s/slipway/internal/release"
	"github.com/slipway-k8s/slipway/internal/state"
)

// askedRuntime describes the runtime at the endpoint that the cluster file names.
func (h *agent) askedRuntime(ctx context.Context, l *inventory.Inventory, endpoint string) state.Runtime {
	_, installed := l.Processes[release.Containerd]
	if endpoint == "" || l.UnderKubeadm() || installed && endpoint != l.Runtime.Endpoint {
		return l.Runtime
	}
	found := state.Runtime{Endpoint: endpoint}
	h.runtime.UseSocket(found.Socket())
	var err error
	if found.Name, _, err = h.runtime.Version(ctx); err == nil {
		err = h.runtime.Describe(ctx, &found)
	}
	switch {
	case installed && err != nil:
		return l.Runtime // its health check says what is wrong
	case err != nil:
		found.Problem = err.Error()
	case installed && found.Cgroupfs != l.Runtime.Cgroupfs:
		found.Problem = "its cgroup driver has changed under the node's pods"
	}
	return found
}

// foreign lists signs of an installation that is not Slipway's. A host that is to have a runtime may have containerd.
func foreign(l *inventory.Inventory, hasRuntime bool) []string {
	signs := []string{
		layout.CACert, layout.KubeletKubeconfig, layout.Kubernetes + "/admin.conf",
		layout.Manifests + "/etcd.yaml", layout.Manifests + "/kube-apiserver.yaml",
		layout.KubeletConfig, layout.EtcdData + "/" + inventory.EtcdMember,
	}
	if !hasRuntime {
		signs = append(signs, layout.CRISocket, layout.ContainerdData+"/io.containerd.metadata.v1.bolt")
	}
	for _, dir := range []string{layout.Units, "/usr/lib/systemd/system", "/lib/systemd/system"} {
		if signs = append(signs, dir+"/kubelet.service"); !hasRuntime {
			signs = append(signs, dir+"/containerd.service")
		}
	}
	return slices.DeleteFunc(signs, func(path string) bool {
		_, ours := l.Entries[path]
		parent := l.Entries[l.DataDir(filepath.Dir(path))]
		inOurs := parent.Kind == inventory.KindData && !slices.Contains(parent.Kept, filepath.Base(path))
		return ours || inOurs || !hostfs.Exists(path)
	})
}

// occupied lists what keeps usual data folders from becoming links to others.
func occupied(l *inventory.Inventory, moved map[string]string) []string {
	var paths []string
	for usual, target := range moved {
		if link, _ := os.Readlink(usual); link != target && hostfs.Exists(usual) && l.Entries[usual].Kind == "" {
			paths = append(paths, usual)
		}
		// All that is in it would count as the cluster's, and go with it.
		children, _ := os.ReadDir(target) // it need not exist
		if l.Entries[target].Kind != inventory.KindData && slices.ContainsFunc(children, func(child fs.DirEntry) bool { return child.Name() != "lost+found" }) {
			paths = append(paths, target)
		}
	}
	slices.Sort(paths)
	return paths
}
