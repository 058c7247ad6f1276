// Package agent observes one host and acts on it. It holds no policy, since the CLI decides
// what a host should have.
//
// This package connects the calls of package agentapi to their handlers (serve.go), and does the jobs that
// span the whole host: observing it, preparing it at boot, fencing a replaced control plane, answering
// the control plane's upkeep (listen.go), and uninstalling. The packages below it do one job each:
//
//   - inventory accounts for files, keys and records, and takeover builds an inventory from existing files.
//   - process runs units and static pods, through systemd and containerd.
//   - artifacts installs binaries and images, and trial tries them with new settings.
//   - etcddata keeps etcd's data, survey reports the host's facts, and logs reads its logs.
//   - balancer, podnet and virtualip are the daemons.
package agent

import (
	"context"
	"errors"
	"os"
	"syscall"

	"github.com/slipway-k8s/slipway/internal/agent/containerd"
	"github.com/slipway-k8s/slipway/internal/agent/inventory"
	"github.com/slipway-k8s/slipway/internal/agent/podnet"
	"github.com/slipway-k8s/slipway/internal/agent/process"
	"github.com/slipway-k8s/slipway/internal/agent/systemd"
	"github.com/slipway-k8s/slipway/internal/agent/takeover"
	"github.com/slipway-k8s/slipway/internal/lib/wait"
)

// agent holds the parts of the agent that several of its jobs share. Each process of the agent has one.
type agent struct {
	store     *inventory.Store
	units     systemd.Manager
	runtime   *containerd.Client
	keys      *inventory.Keyring
	processes *process.Supervisor
	restarts  *process.Restarter
	adopter   *takeover.Adopter
}

func newAgent() *agent {
	syscall.Umask(0o022) // the login's umask must not decide any mode
	store, units := inventory.LocalStore(), new(systemd.Client)
	runtime := containerd.New(func() string { return takeover.RuntimeSocket(store, units) }, wait.OnThisHost)
	keys, processes := inventory.NewKeyring(store), process.NewSupervisor(store, units, runtime, wait.OnThisHost)
	return &agent{
		store: store, units: units, runtime: runtime, keys: keys, processes: processes,
		restarts: &process.Restarter{Supervisor: processes, Keys: keys},
		adopter:  &takeover.Adopter{Store: store, Units: units, Runtime: runtime},
	}
}

// RunRestart carries out the restart that is in the journal. It can be killed and run again.
func RunRestart(ctx context.Context) error { return newAgent().restarts.Run(ctx) }

// RecoverRestart settles, at boot, a restart that the host's shutdown cut short.
func RecoverRestart(ctx context.Context) error { return newAgent().restarts.Recover(ctx) }

// KubeProxy returns the means by which the pod network finds and replaces the node's kube-proxy.
func KubeProxy() podnet.Proxy { return containerd.KubeProxy{Runtime: newAgent().runtime} }

// MakeFolders makes a service's folders. They are the user's, so nothing removes them.
func MakeFolders(paths []string) error {
	var errs []error
	for _, path := range paths {
		errs = append(errs, os.MkdirAll(path, 0o755))
	}
	return errors.Join(errs...)
}
