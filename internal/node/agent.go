//go:build linux

package node

import (
	"context"
	"errors"
	"os"
	"sync"
	"syscall"

	"github.com/slipway-k8s/slipway/internal/node/containerd"
	"github.com/slipway-k8s/slipway/internal/node/inventory"
	"github.com/slipway-k8s/slipway/internal/node/podnet"
	"github.com/slipway-k8s/slipway/internal/node/process"
	"github.com/slipway-k8s/slipway/internal/node/systemd"
	"github.com/slipway-k8s/slipway/internal/node/takeover"
	"github.com/slipway-k8s/slipway/internal/wait"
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
	// detouring lets one detour at a time change the host's tables.
	detouring sync.Mutex
}

func newAgent() *agent {
	syscall.Umask(0o022) // the login's umask must not decide any mode
	store, units := inventory.LocalStore(), new(systemd.Client)
	runtime := containerd.New(func() string { return takeover.RuntimeSocket(store, units) }, wait.OnThisHost)
	keys, processes := inventory.NewKeyring(store), process.NewSupervisor(store, units, runtime, wait.OnThisHost)
	return &agent{
		store: store, units: units, runtime: runtime, keys: keys, processes: processes,
		restarts: process.NewRestarter(processes, keys), adopter: takeover.NewAdopter(store, units, runtime),
	}
}

// RunRestart carries out the journalled swap. It can be killed and run again.
func RunRestart(ctx context.Context) error { return newAgent().restarts.Run(ctx) }

// RecoverRestart runs at boot, before anything that a swap could have stopped. With
// nothing running, the new side cannot be proved, so it goes back if it may.
func RecoverRestart(ctx context.Context) error { return newAgent().restarts.Recover(ctx) }

// KubeProxy gives the pod network its hold on the node's kube-proxy.
func KubeProxy() podnet.Proxy { return containerd.KubeProxy{Runtime: newAgent().runtime} }

// MakeFolders makes a service's folders. They are the user's, so nothing removes them.
func MakeFolders(paths []string) error {
	var errs []error
	for _, path := range paths {
		errs = append(errs, os.MkdirAll(path, 0o755))
	}
	return errors.Join(errs...)
}
