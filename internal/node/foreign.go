//go:build linux

package node

import (
	"context"
	"encoding/json"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	cri "k8s.io/cri-api/pkg/apis/runtime/v1"

	"github.com/slipway-k8s/slipway/internal/layout"
	"github.com/slipway-k8s/slipway/internal/release"
	"github.com/slipway-k8s/slipway/internal/state"
)

// askedRuntime describes the runtime at the endpoint that the cluster file names.
func (h *agent) askedRuntime(ctx context.Context, l *Inventory, endpoint string) state.Runtime {
	_, installed := l.Processes[release.Containerd]
	if endpoint == "" || l.underKubeadm() || installed && endpoint != l.Runtime.Endpoint {
		return l.Runtime
	}
	found := state.Runtime{Endpoint: endpoint}
	h.runtime.useSocket(found.Socket())
	var err error
	if found.Name, _, err = h.runtime.version(ctx); err == nil {
		err = h.runtime.describe(ctx, &found)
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

// describe fills in how a runtime is set up. Only containerd shows its configuration, and
// any other that does not name its cgroup driver is taken to use systemd.
func (r *runtimeClient) describe(ctx context.Context, found *state.Runtime) error {
	client, err := r.connect()
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, criTimeout)
	defer cancel()
	status, err := client.Status(ctx, &cri.StatusRequest{Verbose: true})
	var config struct {
		Containerd struct {
			DefaultRuntimeName string
			Runtimes           map[string]struct{ Options struct{ SystemdCgroup bool } }
		}
		CNI struct {
			ConfDir, BinDir string
			BinDirs         []string
		}
	}
	_ = json.Unmarshal([]byte(status.GetInfo()["config"]), &config) // without it all stays zero
	runtime, known := config.Containerd.Runtimes[config.Containerd.DefaultRuntimeName]
	found.Cgroupfs = known && !runtime.Options.SystemdCgroup
	if answer, err := client.RuntimeConfig(ctx, &cri.RuntimeConfigRequest{}); err == nil && answer.GetLinux() != nil {
		found.Cgroupfs = answer.GetLinux().GetCgroupDriver() == cri.CgroupDriver_CGROUPFS
	}
	if cni := config.CNI; cni.ConfDir != "" {
		plugins := append([]string{cni.BinDir}, cni.BinDirs...)
		found.OtherCNI = filepath.Clean(cni.ConfDir) != layout.CNIConfigDir || !slices.ContainsFunc(plugins, func(dir string) bool { return filepath.Clean(dir) == layout.CNIBin })
	}
	return criError(err)
}

// foreign lists signs of an installation that is not Slipway's. A host that is to have a runtime may have containerd.
func (l *Inventory) foreign(hasRuntime bool) []string {
	signs := []string{
		layout.CACert, layout.KubeletKubeconfig, layout.Kubernetes + "/admin.conf",
		layout.Manifests + "/etcd.yaml", layout.Manifests + "/kube-apiserver.yaml",
		layout.KubeletConfig, layout.EtcdData + "/" + etcdMember,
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
		parent := l.Entries[l.dataDir(filepath.Dir(path))]
		inOurs := parent.Kind == kindData && !slices.Contains(parent.Kept, filepath.Base(path))
		return ours || inOurs || !exists(path)
	})
}

// occupied lists what keeps usual data folders from becoming links to others.
func (l *Inventory) occupied(moved map[string]string) []string {
	var paths []string
	for usual, target := range moved {
		if link, _ := os.Readlink(usual); link != target && exists(usual) && l.Entries[usual].Kind == "" {
			paths = append(paths, usual)
		}
		// All that is in it would count as the cluster's, and go with it.
		children, _ := os.ReadDir(target) // it need not exist
		if l.Entries[target].Kind != kindData && slices.ContainsFunc(children, func(child fs.DirEntry) bool { return child.Name() != "lost+found" }) {
			paths = append(paths, target)
		}
	}
	slices.Sort(paths)
	return paths
}

// dataDir is where one of the usual data folders is.
func (l *Inventory) dataDir(usual string) string {
	if target := l.Entries[usual].Written.Link; target != "" {
		return target
	}
	return usual
}
