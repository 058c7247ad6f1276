//go:build linux

package process

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/slipway-k8s/slipway/internal/node/containerd"
	"github.com/slipway-k8s/slipway/internal/node/inventory"
	"github.com/slipway-k8s/slipway/internal/node/systemd"
	"github.com/slipway-k8s/slipway/internal/state"
	"github.com/slipway-k8s/slipway/internal/wait"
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

// instance is the latest run of a unit or static pod.
type instance struct {
	state.Process
	// id differs from run to run.
	id string
	// done says that a unit's program has succeeded.
	done bool
	// ended counts the runs that have stopped by themselves.
	ended int
	// exited says when each of those began, as far as a pod's runtime still has them.
	exited []time.Time
	// health is why a running process is unhealthy.
	health error
}

func podInstance(run containerd.PodRun) instance {
	return instance{Process: run.Process, id: run.ID, ended: run.Ended, exited: run.Exited}
}

// endedBefore counts the runs that say nothing about what was started at a time. A pod
// that returns to an earlier manifest goes on counting where that one left off.
func (i instance) endedBefore(began time.Time) int {
	return i.ended - len(slices.DeleteFunc(slices.Clone(i.exited), began.After))
}

func (s *Supervisor) find(ctx context.Context, r state.Runner, pods containerd.PodList) instance {
	if r.Pod {
		return podInstance(pods.Static(r.Name))
	}
	if r.Probe.Only {
		// It need not be a unit. Its health check alone tells how it is.
		return instance{Process: state.Process{Running: true}, id: "foreign"}
	}
	run := s.units.Inspect(ctx, r.Name)
	return instance{Process: run.Process, id: run.ID, done: run.Done, ended: run.Ended}
}

// podsFor lists the pods only if the runner's state depends on them.
func (s *Supervisor) podsFor(ctx context.Context, r state.Runner) containerd.PodList {
	if r.Pod || r.Probe.CRI {
		return s.runtime.List(ctx)
	}
	return containerd.PodList{}
}

func (s *Supervisor) inspect(ctx context.Context, p inventory.ProcessEntry, pods containerd.PodList) instance {
	found := s.find(ctx, p.Runner, pods)
	found.Pinned, found.Artifact, found.Inherited, found.Request = p.Pinned, p.Artifact, p.Inherited, p.Request
	if !found.Running {
		return found
	}
	found.Outdated = found.id == p.Outdated
	err := pods.Err
	switch checked := p.Probe.URL != "" || p.Probe.Command != nil; {
	case p.Probe.CRI:
	case p.Once && !found.done:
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
	if found.Healthy = err == nil; err != nil {
		found.Problem, found.Corrupt, found.health = err.Error(), reportsCorruption(err), err
	}
	return found
}

// Declare comes before a process's files are replaced. If the helper dies before
// the restart, the mark shows that the run under way is not what its files say.
func (s *Supervisor) Declare(ctx context.Context, r state.Runner) error {
	outdated := ""
	if current := s.find(ctx, r, s.podsFor(ctx, r)); current.Running && !r.Probe.Only {
		outdated = current.id
	}
	return s.store.Update(func(l *inventory.Inventory) error {
		if r.Probe.Only {
			l.Runtime = r.Runtime
		}
		l.Started(r, outdated)
		return nil
	}, nil)
}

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

// Observe fills in the state of each process in the ledger, and the runtime's images.
func (s *Supervisor) Observe(ctx context.Context, l *inventory.Inventory, facts *state.Host) {
	if len(l.Processes) == 0 {
		return
	}

	pods := s.runtime.List(ctx)
	if pods.Err == nil {
		facts.Images, pods.Err = s.runtime.Images(ctx)
	}
	var mu sync.Mutex
	var group sync.WaitGroup
	for name, p := range l.Processes {
		group.Go(func() {
			found := s.inspect(ctx, p, pods)
			found.Touched = s.touchedSinceStart(ctx, l, p, found)
			mu.Lock()
			defer mu.Unlock()
			facts.Processes[name] = found.Process
		})
	}
	group.Wait()
}

// steadyAfter is how long a process without a health check must have run.
const steadyAfter = 3 * time.Second
