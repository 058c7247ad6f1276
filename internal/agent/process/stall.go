package process

import (
	"slices"
	"time"

	"github.com/slipway-k8s/slipway/internal/agent/containerd"
	"github.com/slipway-k8s/slipway/internal/agent/instance"
)

// A kubelet can be stuck on a static pod in several ways, which all end when it restarts:
//
//   - Until it has heard from the API it deletes no pod, and it starts none while a namesake
//     is left, even one that it has only read the manifest of (kubernetes/kubernetes#116880).
//   - If it restarts in that state, it leaves the old pod running beside the new one, which
//     then lacks its ports (kubernetes/kubernetes#112814). So the old one must be stopped for it.
//   - It waits for the old pod's volumes, behind a request to the API that has no timeout
//     (kubernetes/kubernetes#126711).
//   - It backs off from a container for up to five minutes, also after the cause has gone.
//
// The runtime does not show which it is, only that the kubelet's next step does not come.

const (
	// sandboxLimit is far more than a kubelet takes to stop a sandbox whose containers have ended.
	sandboxLimit = 5 * time.Second
	// startLimit covers the 20 seconds between a kubelet's looks at its manifests, or
	// the 15 for which it defers a pod's successor.
	startLimit = 30 * time.Second
)

// wantedPod is a static pod as its manifest on the host describes it.
type wantedPod struct {
	name, fingerprint string
	// optional says that the API works without this pod. Restarting a kubelet can
	// make all of its pods unready for a moment, which such a pod is seldom worth.
	optional bool
}

// dueStep is what the kubelet must do next for a pod. The zero value is for a
// pod that needs nothing, or whose next step may rightly take any time.
type dueStep struct {
	// subject is the ID of the container or sandbox that the step is about, if there is one.
	subject string
	limit   time.Duration
}

func dueStepOf(l containerd.PodList, pod wantedPod) dueStep {
	current, replaced := l.ReadySandboxes(pod.name, pod.fingerprint)
	if old := l.RunningIn(replaced); len(old) > 0 {
		return dueStep{slices.Min(old), stopTimeout}
	}
	if len(replaced) > 0 {
		return dueStep{slices.Min(replaced), sandboxLimit}
	}
	found := l.Static(pod.name)
	crashed := found.Crashed && found.Fingerprint == pod.fingerprint
	// In a ready sandbox, an image or an init container can take long.
	underWay := len(current) > 0 && !crashed
	if l.Err != nil || underWay || pod.optional {
		return dueStep{}
	}
	return dueStep{found.ID, startLimit}
}

// stall notices that one run of the kubelet has owed the same step for too long.
// Waits for several pods therefore share one restart.
type stall struct {
	step    dueStep
	kubelet string
	// owed is the time that it has had, as on an idle host, up to the last observation.
	owed     time.Duration
	last     time.Time
	reported bool
}

// seen takes each observation of a pod, and returns true at most once.
func (s *stall) seen(now time.Time, slowdown float64, step dueStep, kubelet instance.Run) bool {
	if !kubelet.Running {
		step = dueStep{}
	}
	if step != s.step || kubelet.ID != s.kubelet || s.last.IsZero() {
		s.step, s.kubelet, s.owed, s.last = step, kubelet.ID, 0, now
	}
	s.owed, s.last = s.owed+time.Duration(float64(now.Sub(s.last))/slowdown), now
	if s.reported || step == (dueStep{}) || s.owed < step.limit {
		return false
	}
	s.reported = true
	return true
}
