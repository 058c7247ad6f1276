//go:build linux

package node

import (
	"maps"
	"slices"
	"strings"
	"time"

	cri "k8s.io/cri-api/pkg/apis/runtime/v1"

	"github.com/slipway-k8s/slipway/internal/layout"
	"github.com/slipway-k8s/slipway/internal/state"
)

const containerExited = "its container has exited"

// podRun is the latest run of a static pod.
type podRun struct {
	state.Process
	// id is that of the container, and differs from run to run.
	id string
	// ended counts the runs that have stopped by themselves.
	ended int
	// exited says when each of those began, as far as the runtime still has them.
	exited []time.Time
}

// newest returns the latest container that match accepts, or nil.
func (l podList) newest(match func(*cri.Container) bool) *cri.Container {
	var newest *cri.Container
	for _, c := range l.containers {
		if match(c) && c.GetCreatedAt() > newest.GetCreatedAt() {
			newest = c
		}
	}
	return newest
}

// sandboxesOf returns all sandboxes of a static pod, also those that have stopped.
func (l podList) sandboxesOf(name string) []*cri.PodSandbox {
	return slices.DeleteFunc(slices.Clone(l.sandboxes), func(sandbox *cri.PodSandbox) bool { return !isStatic(sandbox, name) })
}

func isStatic(sandbox *cri.PodSandbox, name string) bool {
	process := sandbox.GetLabels()["component"]
	if own := sandbox.GetAnnotations()[state.OwnPodMark]; own != "" {
		process = layout.OwnPodPrefix + own
	}
	return process == name && sandbox.GetAnnotations()["kubernetes.io/config.source"] == "file"
}

// static finds the latest run of a static pod. One with several containers is as
// the first that does not run, or else as the youngest.
func (l podList) static(name string) podRun {
	if l.err != nil {
		return podRun{Process: state.Process{Problem: l.err.Error()}}
	}
	fingerprints := map[string]string{}
	var latest *cri.PodSandbox
	for _, sandbox := range l.sandboxesOf(name) {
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
	var found podRun
	for container := range strings.SplitSeq(containers, ",") {
		run := l.run(container, fingerprints)
		if first := l.newest(func(c *cri.Container) bool { return c.GetPodSandboxId() == latest.GetId() }); run.id == "" && first != nil {
			// An init container may be what fails.
			run = l.run(first.GetMetadata().GetName(), fingerprints)
			run.Running, run.Problem = false, "its container "+container+" has not started"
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
func (l podList) run(name string, fingerprints map[string]string) podRun {
	var found podRun
	c := l.newest(func(c *cri.Container) bool {
		_, inPod := fingerprints[c.GetPodSandboxId()]
		return inPod && c.GetMetadata().GetName() == name
	})
	if c == nil {
		found.Problem = "the kubelet has not started it"
		return found
	}
	found.id, found.Fingerprint, found.ended = c.GetId(), fingerprints[c.GetPodSandboxId()], int(c.GetMetadata().GetAttempt())
	for _, run := range l.containers {
		if fingerprint, inPod := fingerprints[run.GetPodSandboxId()]; inPod && fingerprint == found.Fingerprint && run.GetState() == cri.ContainerState_CONTAINER_EXITED {
			found.exited = append(found.exited, time.Unix(0, run.GetCreatedAt()))
		}
	}
	switch c.GetState() {
	case cri.ContainerState_CONTAINER_RUNNING:
		found.Running, found.Age = true, time.Since(time.Unix(0, c.GetCreatedAt()))
	case cri.ContainerState_CONTAINER_CREATED:
		found.Problem = "its container is starting"
	default:
		found.ended++
		found.Problem = containerExited
	}
	return found
}
