package main

import (
	"fmt"
	"maps"
	"slices"

	"github.com/slipway-k8s/slipway/internal/model/release"
)

// linterVersion is that of golangci-lint. The versions of what is built are in the go.mod
// files under hack/tools.
const linterVersion = "2.12.2"

const cniModule = "github.com/containernetworking/plugins"

// companions are what differs between Kubernetes minors.
type companions struct {
	etcd  string // the minor, which names a module under hack/tools
	pause string
}

var companionsByMinor = map[int]companions{
	33: {etcd: "3.5", pause: "3.10"},
	34: {etcd: "3.6", pause: "3.10.1"},
	35: {etcd: "3.6", pause: "3.10.1"},
	36: {etcd: "3.6", pause: "3.10.2"},
	37: {etcd: "3.7", pause: "3.10.2"},
}

func companionsOf(v release.Version) (companions, error) {
	c, ok := companionsByMinor[v.Minor]
	if !ok || v.Major != 1 {
		return c, fmt.Errorf("cannot gather Kubernetes %s: hack/artifacts/catalog.go knows the minors %v",
			v, slices.Sorted(maps.Keys(companionsByMinor)))
	}
	return c, nil
}

// kubeadm is in no bundle. It is the peer in the benchmark.
const kubeadm = "kubeadm"

var kubernetesBinaries = []string{
	release.Kubelet, release.Kubectl, kubeadm,
	release.APIServer, release.ControllerManager, release.Scheduler, release.KubeProxy,
}

func goTools(c companions) []goTool {
	const containerd = "github.com/containerd/containerd/v2"
	return append([]goTool{
		{
			name: "containerd",
			dir:  "hack/tools/containerd",
			packages: map[string]string{
				release.Containerd:     containerd + "/cmd/containerd",
				release.ContainerdShim: containerd + "/cmd/containerd-shim-runc-v2",
				release.Ctr:            containerd + "/cmd/ctr",
			},
			tags:         "no_btrfs,no_devmapper,no_zfs",
			versionOf:    containerd,
			versionValue: containerd + "/version.Version",
		},
		{
			name: "cni-plugins",
			dir:  "hack/tools/cni-plugins",
			packages: map[string]string{
				"bridge":     cniModule + "/plugins/main/bridge",
				"host-local": cniModule + "/plugins/ipam/host-local",
				"loopback":   cniModule + "/plugins/main/loopback",
				"portmap":    cniModule + "/plugins/meta/portmap",
			},
			together:     true,
			versionOf:    cniModule,
			versionValue: cniModule + "/pkg/utils/buildversion.BuildVersion",
		},
		{
			name:     "runc",
			dir:      "hack/tools/runc",
			packages: map[string]string{release.Runc: "github.com/opencontainers/runc"},
			tags:     "seccomp,netgo,osusergo,urfave_cli_no_docs",
			ldflags:  "-linkmode external -extldflags -static",
			cgo:      true,
		},
		etcdTool(c.etcd),
	}, imageTools(c)...)
}

func etcdTool(minor string) goTool {
	return goTool{
		name: "etcd-" + minor,
		dir:  "hack/tools/etcd-" + minor,
		packages: map[string]string{
			release.Etcd: "go.etcd.io/etcd/server/v3",
			"etcdctl":    "go.etcd.io/etcd/etcdctl/v3",
		},
	}
}

// imageTools are what upstream publishes for Kubernetes only as images.
func imageTools(c companions) []goTool {
	return []goTool{
		{
			name:     "coredns",
			dir:      "hack/tools/coredns",
			packages: map[string]string{release.CoreDNS: "."},
		},
		{
			name:     "pause-" + c.pause,
			dir:      "hack/pause",
			packages: map[string]string{release.Pause: "."},
			ldflags:  "-X main.version=" + c.pause,
		},
	}
}

var workloadTool = goTool{name: "workload", dir: "hack/workload", packages: map[string]string{"workload": "."}}
