//go:build linux

package node

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"sigs.k8s.io/yaml"

	"github.com/slipway-k8s/slipway/internal/layout"
	"github.com/slipway-k8s/slipway/internal/release"
	"github.com/slipway-k8s/slipway/internal/state"
	"github.com/slipway-k8s/slipway/internal/wait"
	"github.com/slipway-k8s/slipway/internal/wire"
)

// supervisor starts, stops and checks the host's processes, whether they are units or static pods.
type supervisor struct {
	store    *Store
	units    Manager
	runtime  *runtimeClient
	slowdown wait.Slowdown
	http     prober
	// unverified accepts any certificate.
	unverified prober
}

// newSupervisor returns a supervisor whose timeouts grow with the host's slowdown.
func newSupervisor(store *Store, units Manager, runtime *runtimeClient, slowdown wait.Slowdown) *supervisor {
	return &supervisor{
		store: store, units: units, runtime: runtime, slowdown: slowdown,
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

func podInstance(run podRun) instance {
	return instance{Process: run.Process, id: run.id, ended: run.ended, exited: run.exited}
}

// endedBefore counts the runs that say nothing about what was started at a time. A pod
// that returns to an earlier manifest goes on counting where that one left off.
func (i instance) endedBefore(began time.Time) int {
	return i.ended - len(slices.DeleteFunc(slices.Clone(i.exited), began.After))
}

func (s *supervisor) find(ctx context.Context, r state.Runner, pods podList) instance {
	if r.Pod {
		return podInstance(pods.static(r.Name))
	}
	if r.Probe.Only {
		// It need not be a unit. Its health check alone tells how it is.
		return instance{Process: state.Process{Running: true}, id: "foreign"}
	}
	run := s.units.inspect(ctx, r.Name)
	return instance{Process: run.Process, id: run.id, done: run.done, ended: run.ended}
}

// podsFor lists the pods only if the runner's state depends on them.
func (s *supervisor) podsFor(ctx context.Context, r state.Runner) podList {
	if r.Pod || r.Probe.CRI {
		return s.runtime.list(ctx)
	}
	return podList{}
}

func (s *supervisor) inspect(ctx context.Context, p ProcessEntry, pods podList) instance {
	found := s.find(ctx, p.Runner, pods)
	found.Pinned, found.Artifact, found.Inherited, found.Request = p.Pinned, p.Artifact, p.Inherited, p.Request
	if !found.Running {
		return found
	}
	found.Outdated = found.id == p.Outdated
	err := pods.err
	switch checked := p.Probe.URL != "" || p.Probe.Command != nil; {
	case p.Probe.CRI:
	case p.Once && !found.done:
		err = errors.New("it has not finished")
	case checked:
		found.Report, err = s.check(ctx, p.Probe)
	case !p.Once:
		if !p.Pod {
			found.Age = s.units.age(ctx, p.Name)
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

// declare comes before a process's files are replaced. If the helper dies before
// the restart, the mark shows that the run under way is not what its files say.
func (s *supervisor) declare(ctx context.Context, r state.Runner) error {
	outdated := ""
	if current := s.find(ctx, r, s.podsFor(ctx, r)); current.Running && !r.Probe.Only {
		outdated = current.id
	}
	return s.store.update(func(l *Inventory) error {
		if r.Probe.Only {
			l.Runtime = r.Runtime
		}
		l.started(r, outdated)
		return nil
	}, nil)
}

func (d *Store) requestRestart(_ context.Context, req wire.RestartRequest) error {
	return d.update(func(l *Inventory) error {
		p, ok := l.Processes[req.Process]
		if !ok {
			return fmt.Errorf("%s is not installed on this host", req.Process)
		}
		p.Request = req.Request
		l.Processes[req.Process] = p
		return nil
	}, nil)
}

func (d *Store) Process(name string) (ProcessEntry, error) {
	l, err := d.Inventory()
	if err != nil {
		return ProcessEntry{}, err
	}
	p, ok := l.Processes[name]
	if !ok {
		return p, fmt.Errorf("%s is not installed on this host", name)
	}
	return p, nil
}

func (s *supervisor) launch(ctx context.Context, name string) error {
	p, err := s.store.Process(name)
	switch {
	case err != nil:
		return err
	case !p.Pod:
		return s.units.restart(ctx, name)
	case p.Outdated != "":
		// The kubelet restarts a pod whose manifest changed, but not one whose
		// certificates did. It starts a new container either way.
		return s.runtime.stop(ctx, p.Outdated)
	}
	return nil
}

// crashLimit is how many runs may end during a wait before it counts as a crash
// loop. One is allowed: components exit when what they depend on starts late.
const crashLimit = 2

// inspectEvery is how often a process that fails its probe is looked at in full, on an idle host.
const inspectEvery = 700 * time.Millisecond

func (s *supervisor) await(ctx context.Context, req wire.AwaitRequest, report func(string)) error {
	p, err := s.store.Process(req.Process)
	if err != nil {
		return err
	}
	upToKubelet := p.Pod && s.hasManifest(p.Name, req.Goal.Fingerprint)
	var stalled stall
	var progress headway
	began, baseline := time.Now(), -1
	var inspected time.Time
	var lack string
	reached := func(ctx context.Context) (string, error) {
		// The process's own answer is far cheaper than containerd's or systemd's.
		inspectionIsDue := time.Since(inspected).Seconds() >= inspectEvery.Seconds()*s.slowdown.Now(ctx)
		if p.Probe.URL != "" && !p.Once && !inspectionIsDue {
			lines, err := s.check(ctx, p.Probe)
			progress.seen(time.Now(), err)
			if answer := (state.Process{Running: true, Healthy: err == nil, Fingerprint: req.Goal.Fingerprint, Report: lines}); answer.Lacks(req.Goal) != "" {
				return lack, nil
			}
		}
		inspected = time.Now()
		pods := s.podsFor(ctx, p.Runner)
		found := s.inspect(ctx, p, pods)
		progress.seen(time.Now(), found.health)
		var replaced []string
		if upToKubelet {
			optional := strings.HasPrefix(p.Name, layout.OwnPodPrefix) && s.apiAnswers(ctx)
			pod := wantedPod{name: p.Name, fingerprint: req.Goal.Fingerprint, optional: optional}
			_, replaced = pods.readySandboxes(pod.name, pod.fingerprint)
			if stalled.seen(time.Now(), s.slowdown.Now(ctx), dueStepOf(pods, pod), s.units.inspect(ctx, release.Kubelet)) {
				began, baseline, lack = time.Now(), -1, "restarting the kubelet, which does not start it"
				return lack, s.unstick(ctx, pods, replaced)
			}
		}
		// A pod that exits beside its predecessor may only lack its ports.
		if !p.Pod || found.Fingerprint == req.Goal.Fingerprint && len(replaced) == 0 {
			if baseline < 0 || found.ended < baseline {
				baseline = found.endedBefore(began)
			}
			if found.ended-baseline >= crashLimit && !found.Running {
				return "", errors.New("it keeps exiting")
			}
		}
		if lack = found.Lacks(req.Goal); lack == "" {
			s.noteProven(p.Name, found.id)
		}
		return lack, nil
	}
	const interval = 150 * time.Millisecond
	err = s.slowdown.For(ctx, interval, req.Timeout, report, reached)
	for errors.Is(err, wait.ErrTimeout) && progress.isRecent(time.Now(), s.slowdown.Now(ctx)) {
		err = s.slowdown.For(ctx, interval, headwayLimit, report, reached)
	}
	if err == nil || ctx.Err() != nil {
		return err
	}
	return s.withRecentLog(ctx, p.Runner, err)
}

// hasManifest says that the kubelet has been given a static pod with this fingerprint.
func (s *supervisor) hasManifest(name, fingerprint string) bool {
	var pod struct {
		Metadata struct{ Annotations map[string]string }
	}
	manifest, err := os.ReadFile(s.store.manifest(name))
	return err == nil && yaml.Unmarshal(manifest, &pod) == nil && pod.Metadata.Annotations[state.FingerprintAnnotation] == fingerprint
}

// unstick stops the sandboxes that the kubelet should have stopped, and makes it forget their pods.
func (s *supervisor) unstick(ctx context.Context, pods podList, replaced []string) error {
	var errs []error
	for _, container := range pods.runningIn(replaced) {
		errs = append(errs, s.runtime.stop(ctx, container))
	}
	for _, sandbox := range replaced {
		errs = append(errs, s.runtime.stopSandbox(ctx, sandbox))
	}
	return errors.Join(append(errs, s.units.restart(ctx, release.Kubelet))...)
}

func (s *supervisor) withRecentLog(ctx context.Context, p state.Runner, err error) error {
	source, lines, logErr := s.recentLog(ctx, p)
	if logErr != nil {
		return fmt.Errorf("%s did not become healthy: %w\nIts log cannot be read: %w", p.Name, err, logErr)
	}
	return fmt.Errorf("%s did not become healthy: %w\nLast log lines of %s:\n  %s", p.Name, err, source, strings.Join(lines, "\n  "))
}

// recentLog returns a process's log or, for a pod that never ran, the kubelet's.
func (s *supervisor) recentLog(ctx context.Context, r state.Runner) (source string, lines []string, err error) {
	source = r.Name
	if r.Pod {
		if id := s.runtime.list(ctx).static(r.Name).id; id != "" {
			lines, err = s.runtime.log(ctx, id)
			return source, lines, err
		}
		source = "kubelet"
	}
	lines, err = s.units.log(ctx, source)
	return source, lines, err
}

// Observe fills in the state of each process in the ledger, and the runtime's images.
func (s *supervisor) Observe(ctx context.Context, l *Inventory, facts *state.Host) {
	if len(l.Processes) == 0 {
		return
	}

	pods := s.runtime.list(ctx)
	if pods.err == nil {
		facts.Images, pods.err = s.runtime.images(ctx)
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
