//go:build linux

package node

import (
	"context"
	"encoding/json"
	"os"
	"path/filepath"
	"slices"

	cri "k8s.io/cri-api/pkg/apis/runtime/v1"

	"github.com/slipway-k8s/slipway/internal/layout"
	"github.com/slipway-k8s/slipway/internal/release"
	"github.com/slipway-k8s/slipway/internal/state"
)

// This file is about what a host has that Slipway did not put there.

// askedRuntime describes the runtime at the endpoint that the cluster file names.
func (h *host) askedRuntime(ctx context.Context, l *ledger, endpoint string) state.Runtime {
	_, installed := l.Processes[release.Containerd]
	if endpoint == "" || l.underKubeadm() || installed && endpoint != l.Runtime.Endpoint {
		return l.Runtime
	}
	found := state.Runtime{Endpoint: endpoint}
	h.socket.Store(new(found.Socket()))
	var err error
	if found.Name, _, err = h.cri.version(ctx); err == nil {
		found.Cgroupfs, err = h.cri.usesCgroupfs(ctx)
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

// usesCgroupfs reads the configuration of a containerd that is too old to be asked.
// Any other runtime that does not say is taken to use systemd.
func (r *runtime) usesCgroupfs(ctx context.Context) (bool, error) {
	client, err := r.connect()
	if err != nil {
		return false, err
	}
	ctx, cancel := context.WithTimeout(ctx, criTimeout)
	defer cancel()
	if answer, err := client.RuntimeConfig(ctx, &cri.RuntimeConfigRequest{}); err == nil && answer.GetLinux() != nil {
		return answer.GetLinux().GetCgroupDriver() == cri.CgroupDriver_CGROUPFS, nil
	}
	status, err := client.Status(ctx, &cri.StatusRequest{Verbose: true})
	var config struct {
		Containerd struct {
			DefaultRuntimeName string
			Runtimes           map[string]struct{ Options struct{ SystemdCgroup bool } }
		}
	}
	_ = json.Unmarshal([]byte(status.GetInfo()["config"]), &config) // only containerd has it
	runtime, known := config.Containerd.Runtimes[config.Containerd.DefaultRuntimeName]
	return known && !runtime.Options.SystemdCgroup, criError(err)
}

// dataSigns has what shows that each of the usual data folders is in use.
var dataSigns = map[string]string{layout.EtcdData: etcdMember, layout.ContainerdData: "io.containerd.metadata.v1.bolt", layout.KubeletData: "config.yaml"}

// foreign lists signs of an installation that is not Slipway's. A host that is to have a runtime may have containerd.
func (l *ledger) foreign(hasRuntime bool) []string {
	signs := []string{
		layout.CACert, layout.KubeletKubeconfig, layout.Kubernetes + "/admin.conf",
		layout.Manifests + "/etcd.yaml", layout.Manifests + "/kube-apiserver.yaml",
		layout.KubeletConfig, layout.EtcdData + "/" + etcdMember,
	}
	if !hasRuntime {
		signs = append(signs, layout.CRISocket, layout.ContainerdData+"/"+dataSigns[layout.ContainerdData])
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
func (l *ledger) occupied(moved map[string]string) []string {
	var paths []string
	for usual, target := range moved {
		if link, _ := os.Readlink(usual); link != target && exists(usual) && l.Entries[usual].Kind == "" {
			paths = append(paths, usual)
		}
		if sign := filepath.Join(target, dataSigns[usual]); exists(sign) && l.Entries[target].Kind != kindData {
			paths = append(paths, sign)
		}
	}
	slices.Sort(paths)
	return paths
}

// dataDir is where one of the usual data folders is.
func (l *ledger) dataDir(usual string) string {
	if target := l.Entries[usual].Written.Link; target != "" {
		return target
	}
	return usual
}
