//go:build linux

package node

import (
	"slices"
	"time"

	cri "k8s.io/cri-api/pkg/apis/runtime/v1"
)

// stallLimit is far more than a kubelet takes to stop the sandbox of a replaced
// pod whose container has ended.
const stallLimit = 5 * time.Second

// stall notices a kubelet that does not replace a static pod. One that has not
// reached an API server since its start deletes no pod, and starts none while
// its namesake is left, so it would never run a corrected API server. Only a
// restart makes it forget the old pod.
type stall struct {
	since    time.Time
	reported bool
}

// seen takes each observation of a pod, and returns true at most once.
func (s *stall) seen(now time.Time, pods podList, found instance, fingerprint string) bool {
	if found.Running || found.Fingerprint == fingerprint || !pods.sandboxReady(found.id) {
		s.since = time.Time{}
		return false
	}
	if s.since.IsZero() {
		s.since = now
	}
	if s.reported || now.Sub(s.since) < stallLimit {
		return false
	}
	s.reported = true
	return true
}

func (l podList) sandboxReady(container string) bool {
	c := l.newest(func(c *cri.Container) bool { return c.GetId() == container })
	return c != nil && slices.ContainsFunc(l.sandboxes, func(s *cri.PodSandbox) bool {
		return s.GetId() == c.GetPodSandboxId() && s.GetState() == cri.PodSandboxState_SANDBOX_READY
	})
}
