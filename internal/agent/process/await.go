package process

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"sigs.k8s.io/yaml"

	"github.com/slipway-k8s/slipway/internal/agent/containerd"
	"github.com/slipway-k8s/slipway/internal/lib/wait"
	"github.com/slipway-k8s/slipway/internal/model/agentapi"
	"github.com/slipway-k8s/slipway/internal/model/layout"
	"github.com/slipway-k8s/slipway/internal/model/release"
	"github.com/slipway-k8s/slipway/internal/model/state"
)

// crashLimit is how many runs may end during a wait before it counts as a crash
// loop. One is allowed: components exit when what they depend on starts late.
const crashLimit = 2

// inspectEvery is how often a process that fails its probe is looked at in full, on an idle host.
const inspectEvery = 700 * time.Millisecond

// Await waits until a process reaches its goal. It restarts a kubelet that is stuck on the process's pod, and
// gives up early on a crash loop. Its error ends with the process's last log lines.
func (s *Supervisor) Await(ctx context.Context, req agentapi.AwaitRequest, report func(string)) error {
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
		inspectionIsDue := time.Since(inspected).Seconds() >= inspectEvery.Seconds()*s.Slowdown.Now(ctx)
		if p.Probe.URL != "" && !p.Once && !inspectionIsDue {
			lines, err := s.check(ctx, p.Probe)
			progress.seen(time.Now(), err)
			answer := state.Process{Running: true, Healthy: err == nil, Fingerprint: req.Goal.Fingerprint, Report: lines}
			if answer.Lacks(req.Goal) != "" {
				return lack, nil
			}
		}
		inspected = time.Now()
		pods := s.podsFor(ctx, p.Runner)
		found, health := s.inspect(ctx, p, pods)
		progress.seen(time.Now(), health)
		var replaced []string
		if upToKubelet {
			optional := strings.HasPrefix(p.Name, layout.OwnPodPrefix) && s.apiAnswers(ctx)
			pod := wantedPod{name: p.Name, fingerprint: req.Goal.Fingerprint, optional: optional}
			_, replaced = pods.ReadySandboxes(pod.name, pod.fingerprint)
			if stalled.seen(time.Now(), s.Slowdown.Now(ctx), dueStepOf(pods, pod), s.units.Inspect(ctx, release.Kubelet)) {
				began, baseline, lack = time.Now(), -1, "restarting the kubelet, which does not start it"
				return lack, s.unstick(ctx, pods, replaced)
			}
		}
		// A pod that exits beside its predecessor may only lack its ports, so that is no crash.
		isOnlyPod := found.Fingerprint == req.Goal.Fingerprint && len(replaced) == 0
		if !p.Pod || isOnlyPod {
			if baseline < 0 || found.Ended < baseline {
				baseline = found.EndedBefore(began)
			}
			if found.Ended-baseline >= crashLimit && !found.Running {
				return "", errors.New("it keeps exiting")
			}
		}
		if lack = found.Lacks(req.Goal); lack == "" {
			s.noteProven(p.Name, found.ID)
		}
		return lack, nil
	}
	const interval = 150 * time.Millisecond
	err = s.Slowdown.For(ctx, interval, req.Timeout, report, reached)
	for errors.Is(err, wait.ErrTimeout) && progress.isRecent(time.Now(), s.Slowdown.Now(ctx)) {
		err = s.Slowdown.For(ctx, interval, headwayLimit, report, reached)
	}
	if err == nil || ctx.Err() != nil {
		return err
	}
	return s.withRecentLog(ctx, p.Runner, err)
}

// hasManifest says that the kubelet has been given a static pod with this fingerprint.
func (s *Supervisor) hasManifest(name, fingerprint string) bool {
	var pod struct {
		Metadata struct{ Annotations map[string]string }
	}
	manifest, err := os.ReadFile(s.store.Manifest(name))
	return err == nil && yaml.Unmarshal(manifest, &pod) == nil && pod.Metadata.Annotations[state.FingerprintAnnotation] == fingerprint
}

// unstick stops the sandboxes that the kubelet should have stopped, and restarts the kubelet so that it forgets
// their pods.
func (s *Supervisor) unstick(ctx context.Context, pods containerd.PodList, replaced []string) error {
	var errs []error
	for _, container := range pods.RunningIn(replaced) {
		errs = append(errs, s.runtime.Stop(ctx, container))
	}
	for _, sandbox := range replaced {
		errs = append(errs, s.runtime.StopSandbox(ctx, sandbox))
	}
	return errors.Join(append(errs, s.units.Restart(ctx, release.Kubelet))...)
}

func (s *Supervisor) withRecentLog(ctx context.Context, p state.Runner, err error) error {
	source, lines, logErr := s.recentLog(ctx, p)
	if logErr != nil {
		return fmt.Errorf("%s did not become healthy: %w\nIts log cannot be read: %w", p.Name, err, logErr)
	}
	return fmt.Errorf("%s did not become healthy: %w\nLast log lines of %s:\n  %s", p.Name, err, source, strings.Join(lines, "\n  "))
}

// recentLog returns a process's log or, for a pod that never ran, the kubelet's.
func (s *Supervisor) recentLog(ctx context.Context, r state.Runner) (source string, lines []string, err error) {
	source = r.Name
	if r.Pod {
		if id := s.runtime.List(ctx).Static(r.Name).ID; id != "" {
			lines, err = s.runtime.Log(ctx, id)
			return source, lines, err
		}
		source = "kubelet"
	}
	lines, err = s.units.Log(ctx, source)
	return source, lines, err
}

// headwayLimit is how long a process that is making headway may take to pass one more of its checks.
const headwayLimit = 15 * time.Second

// headway notices when a process fails fewer of its own health checks than ever before, as an API server does
// while it starts. The count cannot fall for ever, and a process that hangs or flaps makes no headway.
type headway struct {
	fewest int
	made   time.Time
}

// seen takes the result of each health check.
func (h *headway) seen(now time.Time, health error) {
	answer, _ := errors.AsType[answerError](health)
	failed := len(answer.failedChecks)
	if failed == 0 {
		return
	}
	if failed < h.fewest {
		h.made = now
	}
	if h.fewest == 0 || failed < h.fewest {
		h.fewest = failed
	}
}

func (h *headway) isRecent(now time.Time, slowdown float64) bool {
	return !h.made.IsZero() && now.Sub(h.made).Seconds()/slowdown < headwayLimit.Seconds()
}
