// Package process starts, stops, checks and restarts the host's units and static pods.
//
// A Supervisor acts on single processes. A Restarter replaces the files of running processes as a transaction:
// Begin writes both the old and the new side to a journal, Finish has systemd run it so that it outlives the
// connection, and Recover settles it at boot after a power loss.
package process

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/slipway-k8s/slipway/internal/agent/containerd"
	"github.com/slipway-k8s/slipway/internal/agent/instance"
	"github.com/slipway-k8s/slipway/internal/agent/inventory"
	"github.com/slipway-k8s/slipway/internal/agent/systemd"
	"github.com/slipway-k8s/slipway/internal/lib/wait"
	"github.com/slipway-k8s/slipway/internal/model/state"
)

// Supervisor starts, stops and checks the host's processes, whether they are units or static pods.
type Supervisor struct {
	store    *inventory.Store
	units    systemd.Manager
	runtime  *containerd.Client
	Slowdown wait.Slowdown
	http     prober
	// unverified accepts any certificate.
	unverified prober
}

// NewSupervisor returns a supervisor whose timeouts grow with the host's slowdown.
func NewSupervisor(store *inventory.Store, units systemd.Manager, runtime *containerd.Client, slowdown wait.Slowdown) *Supervisor {
	return &Supervisor{
		store: store, units: units, runtime: runtime, Slowdown: slowdown,
		http: prober{slowdown: slowdown}, unverified: prober{slowdown: slowdown, anyIssuer: true},
	}
}

func (s *Supervisor) find(ctx context.Context, r state.Runner, pods containerd.PodList) instance.Run {
	if r.Pod {
		return pods.Static(r.Name)
	}
	if r.Probe.Only {
		// It need not be a unit. Its health check alone tells how it is.
		return instance.Run{Process: state.Process{Running: true}, ID: "foreign"}
	}
	return s.units.Inspect(ctx, r.Name)
}

func dependsOnRuntime(r state.Runner) bool { return r.Pod || r.Probe.CRI }

// podsFor lists the pods only if the runner's state depends on them.
func (s *Supervisor) podsFor(ctx context.Context, r state.Runner) containerd.PodList {
	if dependsOnRuntime(r) {
		return s.runtime.List(ctx)
	}
	return containerd.PodList{}
}

// inspect finds a process's latest run and checks its health. The error says why a running process is unhealthy.
func (s *Supervisor) inspect(ctx context.Context, p inventory.ProcessEntry, pods containerd.PodList) (instance.Run, error) {
	found := s.find(ctx, p.Runner, pods)
	found.Pinned, found.Artifact, found.Inherited, found.Request = p.Pinned, p.Artifact, p.Inherited, p.Request
	if !found.Running {
		return found, nil
	}
	found.Outdated = found.ID == p.Outdated
	var err error
	if dependsOnRuntime(p.Runner) {
		err = pods.Err
	}
	switch checked := p.Probe.URL != "" || p.Probe.Command != nil; {
	case p.Probe.CRI:
	case p.Once && !found.Done:
		err = errors.New("it has not finished")
	case checked:
		found.Report, err = s.check(ctx, p.Probe)
	case !p.Once:
		if !p.Pod {
			found.Age = s.units.Age(ctx, p.Name)
		}
		if found.Age < steadyAfter {
			err = errors.New("it has only just started")
		}
	}
	found.Healthy = err == nil
	if err != nil {
		found.Problem, found.Corrupt = err.Error(), reportsCorruption(err)
	}
	return found, err
}

// Declare enters a process in the inventory, and must be called before the process's files are replaced. It marks
// the present run as outdated, which still shows if the agent dies before the restart.
func (s *Supervisor) Declare(ctx context.Context, r state.Runner) error {
	outdated := ""
	if current := s.find(ctx, r, s.podsFor(ctx, r)); current.Running && !r.Probe.Only {
		outdated = current.ID
	}
	return s.store.Update(func(inv *inventory.Inventory) error {
		if r.Probe.Only {
			inv.Runtime = r.Runtime
		}
		inv.Started(r, outdated)
		return nil
	}, nil)
}

// Launch starts or restarts a declared process, and does not wait for it.
func (s *Supervisor) Launch(ctx context.Context, name string) error {
	p, err := s.store.Process(name)
	switch {
	case err != nil:
		return err
	case !p.Pod:
		return s.units.Restart(ctx, name)
	case p.Outdated != "":
		// The kubelet restarts a pod whose manifest changed, but not one whose
		// certificates did. It starts a new container either way.
		return s.runtime.Stop(ctx, p.Outdated)
	}
	return nil
}

// Observe fills in the state of each process in the inventory, and the runtime's images.
func (s *Supervisor) Observe(ctx context.Context, inv *inventory.Inventory, facts *state.Host) {
	if len(inv.Processes) == 0 {
		return
	}

	pods := s.runtime.List(ctx)
	if pods.Err == nil {
		facts.Images, pods.Err = s.runtime.Images(ctx)
	}
	var mu sync.Mutex
	var group sync.WaitGroup
	for name, p := range inv.Processes {
		group.Go(func() {
			found, _ := s.inspect(ctx, p, pods) // the run has the problem too
			found.Touched = s.touchedSinceStart(ctx, inv, p, found)
			mu.Lock()
			defer mu.Unlock()
			facts.Processes[name] = found.Process
		})
	}
	group.Wait()
}

// steadyAfter is how long a process without a health check must have run.
const steadyAfter = 3 * time.Second
