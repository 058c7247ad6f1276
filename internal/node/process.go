//go:build linux

package node

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"sigs.k8s.io/yaml"

	"github.com/slipway-k8s/slipway/internal/layout"
	"github.com/slipway-k8s/slipway/internal/release"
	"github.com/slipway-k8s/slipway/internal/state"
	"github.com/slipway-k8s/slipway/internal/wait"
	"github.com/slipway-k8s/slipway/internal/wire"
)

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

// endedBefore counts the runs that say nothing about what was started at a time. A pod
// that returns to an earlier manifest goes on counting where that one left off.
func (i instance) endedBefore(began time.Time) int {
	return i.ended - len(slices.DeleteFunc(slices.Clone(i.exited), began.After))
}

func (h *host) find(ctx context.Context, r state.Runner, pods podList) instance {
	if r.Pod {
		return pods.static(r.Name)
	}
	if r.Probe.Only {
		// It need not be a unit. Its health check alone tells how it is.
		return instance{Process: state.Process{Running: true}, id: "foreign"}
	}
	return h.init.inspect(ctx, r.Name)
}

// podsFor lists the pods only if the runner's state depends on them.
func (h *host) podsFor(ctx context.Context, r state.Runner) podList {
	if r.Pod || r.Probe.CRI {
		return h.cri.list(ctx)
	}
	return podList{}
}

func (h *host) inspect(ctx context.Context, p process, pods podList) instance {
	found := h.find(ctx, p.Runner, pods)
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
		found.Report, err = h.check(ctx, p.Probe)
	case !p.Once:
		if !p.Pod {
			found.Age = h.init.age(ctx, p.Name)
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
func (h *host) declare(ctx context.Context, r state.Runner) error {
	outdated := ""
	if current := h.find(ctx, r, h.podsFor(ctx, r)); current.Running && !r.Probe.Only {
		outdated = current.id
	}
	return h.disk.update(func(l *ledger) error {
		if r.Probe.Only {
			l.Runtime = r.Runtime
		}
		l.started(r, outdated)
		return nil
	}, nil)
}

func (h *host) requestRestart(_ context.Context, req wire.RestartRequest) error {
	return h.disk.update(func(l *ledger) error {
		p, ok := l.Processes[req.Process]
		if !ok {
			return fmt.Errorf("%s is not installed on this host", req.Process)
		}
		p.Request = req.Request
		l.Processes[req.Process] = p
		return nil
	}, nil)
}

func (h *host) declared(name string) (process, error) {
	l, err := h.disk.ledger()
	if err != nil {
		return process{}, err
	}
	p, ok := l.Processes[name]
	if !ok {
		return p, fmt.Errorf("%s is not installed on this host", name)
	}
	return p, nil
}

func (h *host) launch(ctx context.Context, name string) error {
	p, err := h.declared(name)
	switch {
	case err != nil:
		return err
	case !p.Pod:
		return h.init.restart(ctx, name)
	case p.Outdated != "":
		// The kubelet restarts a pod whose manifest changed, but not one whose
		// certificates did. It starts a new container either way.
		return h.cri.stop(ctx, p.Outdated)
	}
	return nil
}

// crashLimit is how many runs may end during a wait before it counts as a crash
// loop. One is allowed: components exit when what they depend on starts late.
const crashLimit = 2

// inspectEvery is how often a process that fails its probe is looked at in full, on an idle host.
const inspectEvery = 700 * time.Millisecond

func (h *host) await(ctx context.Context, req wire.AwaitRequest, report func(string)) error {
	p, err := h.declared(req.Process)
	if err != nil {
		return err
	}
	upToKubelet := p.Pod && h.disk.hasManifest(p.Name, req.Goal.Fingerprint)
	var stalled stall
	var progress headway
	began, baseline := time.Now(), -1
	var inspected time.Time
	var lack string
	reached := func(ctx context.Context) (string, error) {
		// The process's own answer is far cheaper than containerd's or systemd's.
		inspectionIsDue := time.Since(inspected).Seconds() >= inspectEvery.Seconds()*h.slowdown.Now(ctx)
		if p.Probe.URL != "" && !p.Once && !inspectionIsDue {
			lines, err := h.check(ctx, p.Probe)
			progress.seen(time.Now(), err)
			if answer := (state.Process{Running: true, Healthy: err == nil, Fingerprint: req.Goal.Fingerprint, Report: lines}); answer.Lacks(req.Goal) != "" {
				return lack, nil
			}
		}
		inspected = time.Now()
		pods := h.podsFor(ctx, p.Runner)
		found := h.inspect(ctx, p, pods)
		progress.seen(time.Now(), found.health)
		var replaced []string
		if upToKubelet {
			optional := strings.HasPrefix(p.Name, layout.OwnPodPrefix) && h.apiAnswers(ctx)
			pod := wantedPod{name: p.Name, fingerprint: req.Goal.Fingerprint, optional: optional}
			_, replaced = pods.readySandboxes(pod)
			if stalled.seen(time.Now(), h.slowdown.Now(ctx), pods.dueStep(pod), h.init.inspect(ctx, release.Kubelet)) {
				began, baseline, lack = time.Now(), -1, "restarting the kubelet, which does not start it"
				return lack, h.unstick(ctx, pods, replaced)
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
			h.disk.noteProven(p.Name, found.id)
		}
		return lack, nil
	}
	const interval = 150 * time.Millisecond
	err = h.slowdown.For(ctx, interval, req.Timeout, report, reached)
	for errors.Is(err, wait.ErrTimeout) && progress.isRecent(time.Now(), h.slowdown.Now(ctx)) {
		err = h.slowdown.For(ctx, interval, headwayLimit, report, reached)
	}
	if err == nil || ctx.Err() != nil {
		return err
	}
	return h.withLastWords(ctx, p.Runner, err)
}

// hasManifest says that the kubelet has been given a static pod with this fingerprint.
func (d *disk) hasManifest(name, fingerprint string) bool {
	var pod struct {
		Metadata struct{ Annotations map[string]string }
	}
	manifest, err := os.ReadFile(d.manifest(name))
	return err == nil && yaml.Unmarshal(manifest, &pod) == nil && pod.Metadata.Annotations[state.FingerprintAnnotation] == fingerprint
}

// unstick stops the sandboxes that the kubelet should have stopped, and makes it forget their pods.
func (h *host) unstick(ctx context.Context, pods podList, replaced []string) error {
	var errs []error
	for _, container := range pods.runningIn(replaced) {
		errs = append(errs, h.cri.stop(ctx, container))
	}
	for _, sandbox := range replaced {
		errs = append(errs, h.cri.stopSandbox(ctx, sandbox))
	}
	return errors.Join(append(errs, h.init.restart(ctx, release.Kubelet))...)
}

func (h *host) withLastWords(ctx context.Context, p state.Runner, err error) error {
	source, lines, logErr := h.lastWords(ctx, p)
	if logErr != nil {
		return fmt.Errorf("%s did not become healthy: %w\nIts log cannot be read: %w", p.Name, err, logErr)
	}
	return fmt.Errorf("%s did not become healthy: %w\nLast log lines of %s:\n  %s", p.Name, err, source, strings.Join(lines, "\n  "))
}

// lastWords returns a process's log or, for a pod that never ran, the kubelet's.
func (h *host) lastWords(ctx context.Context, r state.Runner) (source string, lines []string, err error) {
	source = r.Name
	if r.Pod {
		if id := h.cri.list(ctx).static(r.Name).id; id != "" {
			lines, err = h.cri.log(ctx, id)
			return source, lines, err
		}
		source = "kubelet"
	}
	lines, err = h.init.log(ctx, source)
	return source, lines, err
}
