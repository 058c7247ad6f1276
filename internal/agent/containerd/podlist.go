package containerd

import (
	"maps"
	"slices"
	"strings"
	"time"

	cri "k8s.io/cri-api/pkg/apis/runtime/v1"

	"github.com/slipway-k8s/slipway/internal/agent/instance"
	"github.com/slipway-k8s/slipway/internal/lib/lists"
	"github.com/slipway-k8s/slipway/internal/model/layout"
	"github.com/slipway-k8s/slipway/internal/model/state"
)

// PodList is the pods of kube-system and the user's static pods, or why they are unknown.
type PodList struct {
	Sandboxes  []*cri.PodSandbox
	Containers []*cri.Container
	Err        error
}

// newest returns the latest container that match accepts, or nil.
func (l PodList) newest(match func(*cri.Container) bool) *cri.Container {
	var newest *cri.Container
	for _, c := range l.Containers {
		if match(c) && c.GetCreatedAt() > newest.GetCreatedAt() {
			newest = c
		}
	}
	return newest
}

// SandboxesOf returns all sandboxes of a static pod, also those that have stopped.
func (l PodList) SandboxesOf(name string) []*cri.PodSandbox {
	return lists.Filter(l.Sandboxes, func(sandbox *cri.PodSandbox) bool { return isStatic(sandbox, name) })
}

func isStatic(sandbox *cri.PodSandbox, name string) bool {
	process := sandbox.GetLabels()["component"]
	if own := sandbox.GetAnnotations()[state.OwnPodMark]; own != "" {
		process = layout.OwnPodPrefix + own
	}
	return process == name && sandbox.GetAnnotations()["kubernetes.io/config.source"] == "file"
}

// Static finds the latest run of a static pod. For a pod with several containers, that is the run of the first
// container that is not running, or else of the youngest.
func (l PodList) Static(name string) instance.Run {
	if l.Err != nil {
		return instance.Run{Process: state.Process{Problem: l.Err.Error()}}
	}
	fingerprints := map[string]string{}
	var latest *cri.PodSandbox
	for _, sandbox := range l.SandboxesOf(name) {
		fingerprints[sandbox.GetId()] = sandbox.GetAnnotations()[state.FingerprintAnnotation]
		if sandbox.GetCreatedAt() > latest.GetCreatedAt() {
			latest = sandbox
		}
	}
	containers := latest.GetAnnotations()[state.ContainersAnnotation]
	if containers == "" {
		return l.run(name, fingerprints)
	}
	maps.DeleteFunc(fingerprints, func(_, fingerprint string) bool { return fingerprint != fingerprints[latest.GetId()] })
	var found instance.Run
	for container := range strings.SplitSeq(containers, ",") {
		run := l.run(container, fingerprints)
		if first := l.newest(func(c *cri.Container) bool { return c.GetPodSandboxId() == latest.GetId() }); run.ID == "" && first != nil {
			// An init container may be what fails.
			run = l.run(first.GetMetadata().GetName(), fingerprints)
			run.Running, run.Crashed, run.Problem = false, false, "its container "+container+" has not started"
		}
		if !run.Running {
			return run
		}
		if !found.Running || run.Age < found.Age {
			found = run
		}
	}
	return found
}

// run finds a container's latest run in the sandboxes whose fingerprints are given by ID.
func (l PodList) run(name string, fingerprints map[string]string) instance.Run {
	var found instance.Run
	c := l.newest(func(c *cri.Container) bool {
		_, inPod := fingerprints[c.GetPodSandboxId()]
		return inPod && c.GetMetadata().GetName() == name
	})
	if c == nil {
		found.Problem = "the kubelet has not started it"
		return found
	}
	found.ID, found.Fingerprint, found.Ended = c.GetId(), fingerprints[c.GetPodSandboxId()], int(c.GetMetadata().GetAttempt())
	for _, run := range l.Containers {
		fingerprint, inPod := fingerprints[run.GetPodSandboxId()]
		sameManifest := inPod && fingerprint == found.Fingerprint
		if sameManifest && run.GetState() == cri.ContainerState_CONTAINER_EXITED {
			found.Exited = append(found.Exited, time.Unix(0, run.GetCreatedAt()))
		}
	}
	switch c.GetState() {
	case cri.ContainerState_CONTAINER_RUNNING:
		found.Running, found.Age = true, time.Since(time.Unix(0, c.GetCreatedAt()))
	case cri.ContainerState_CONTAINER_CREATED:
		found.Problem = "its container is starting"
	default:
		found.Ended++
		found.Crashed, found.Problem = true, "its container has exited"
	}
	return found
}

// ReadySandboxes returns the IDs of a static pod's ready sandboxes: those with the given fingerprint, and those
// from an earlier manifest.
func (l PodList) ReadySandboxes(name, fingerprint string) (current, replaced []string) {
	for _, s := range l.SandboxesOf(name) {
		switch {
		case s.GetState() != cri.PodSandboxState_SANDBOX_READY:
		case s.GetAnnotations()[state.FingerprintAnnotation] == fingerprint:
			current = append(current, s.GetId())
		default:
			replaced = append(replaced, s.GetId())
		}
	}
	return current, replaced
}

// RunningIn returns the IDs of the containers that run in any of the sandboxes.
func (l PodList) RunningIn(sandboxes []string) (containers []string) {
	for _, c := range l.Containers {
		if c.GetState() == cri.ContainerState_CONTAINER_RUNNING && slices.Contains(sandboxes, c.GetPodSandboxId()) {
			containers = append(containers, c.GetId())
		}
	}
	return containers
}
