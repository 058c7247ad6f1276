package containerd

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"google.golang.org/grpc"
	cri "k8s.io/cri-api/pkg/apis/runtime/v1"

	"github.com/slipway-k8s/slipway/internal/agent/logs"
	"github.com/slipway-k8s/slipway/internal/model/agentapi"
	"github.com/slipway-k8s/slipway/internal/model/layout"
	"github.com/slipway-k8s/slipway/internal/model/pki"
	"github.com/slipway-k8s/slipway/internal/model/release"
	"github.com/slipway-k8s/slipway/internal/model/state"
)

// List returns the pods of kube-system and the user's static pods.
func (c *Client) List(ctx context.Context) PodList {
	ctx, cancel := c.slowdown.WithTimeout(ctx, criTimeout)
	defer cancel()
	system := map[string]string{NamespaceLabel: "kube-system"}
	containers, err := c.cri().ListContainers(ctx, &cri.ListContainersRequest{Filter: &cri.ContainerFilter{LabelSelector: system}})
	if err != nil {
		return PodList{Err: criError(err)}
	}
	sandboxes, err := c.cri().ListPodSandbox(ctx, &cri.ListPodSandboxRequest{Filter: &cri.PodSandboxFilter{LabelSelector: system}})
	if err != nil {
		return PodList{Err: criError(err)}
	}
	list := PodList{Sandboxes: sandboxes.GetItems(), Containers: containers.GetContainers()}
	marked := &cri.PodSandboxFilter{LabelSelector: map[string]string{state.OwnPodMark: "true"}}
	own, err := c.cri().ListPodSandbox(ctx, &cri.ListPodSandboxRequest{Filter: marked})
	for _, sandbox := range own.GetItems() {
		if err == nil && sandbox.GetLabels()[NamespaceLabel] != system[NamespaceLabel] {
			inSandbox := &cri.ContainerFilter{PodSandboxId: sandbox.GetId()}
			containers, err = c.cri().ListContainers(ctx, &cri.ListContainersRequest{Filter: inSandbox})
			list.Sandboxes, list.Containers = append(list.Sandboxes, sandbox), append(list.Containers, containers.GetContainers()...)
		}
	}
	list.Err = criError(err)
	return list
}

// Stop stops a container, and gives it the static pods' grace period. One that is gone is no error.
func (c *Client) Stop(ctx context.Context, id string) error {
	_, err := c.cri().StopContainer(ctx, &cri.StopContainerRequest{ContainerId: id, Timeout: StopGraceSeconds})
	return unlessGone(err)
}

// StopSandbox stops a pod's sandbox. One that is gone is no error.
func (c *Client) StopSandbox(ctx context.Context, id string) error {
	_, err := c.cri().StopPodSandbox(ctx, &cri.StopPodSandboxRequest{PodSandboxId: id})
	return unlessGone(err)
}

// StopStatic stops static pods without the kubelet.
func (c *Client) StopStatic(ctx context.Context, names []string) error {
	list := c.List(ctx)
	errs := make([]error, len(names))
	var group sync.WaitGroup
	for i, name := range names {
		group.Go(func() {
			if found := list.Static(name); found.Running {
				errs[i] = c.Stop(ctx, found.ID)
			}
			for _, sandbox := range list.SandboxesOf(name) {
				errs[i] = errors.Join(errs[i], c.StopSandbox(ctx, sandbox.GetId()))
			}
		})
	}
	group.Wait()
	return errors.Join(append(errs, list.Err)...)
}

// RemoveAll stops and removes every pod, which also undoes its network.
func (c *Client) RemoveAll(ctx context.Context) error {
	list, err := c.cri().ListPodSandbox(ctx, &cri.ListPodSandboxRequest{}, grpc.WaitForReady(true))
	if err != nil {
		return criError(err)
	}
	errs := make([]error, len(list.GetItems()))
	var group sync.WaitGroup
	for i, sandbox := range list.GetItems() {
		group.Go(func() {
			_, err := c.cri().RemovePodSandbox(ctx, &cri.RemovePodSandboxRequest{PodSandboxId: sandbox.GetId()})
			errs[i] = criError(err)
		})
	}
	group.Wait()
	return errors.Join(errs...)
}

// Log returns an excerpt of a container's log.
func (c *Client) Log(ctx context.Context, id string) ([]string, error) {
	resp, err := c.cri().ContainerStatus(ctx, &cri.ContainerStatusRequest{ContainerId: id})
	if err != nil {
		return nil, criError(err)
	}
	lines, err := logs.ContainerExcerpt(resp.GetStatus().GetLogPath())
	// A container that could not be executed has a message in place of a log.
	if message := resp.GetStatus().GetMessage(); message != "" {
		return append(lines, logs.Clip(message)), nil
	}
	return lines, err
}

// PodLog returns an excerpt of a pod's log, from its last container that has exited if there is one.
func (c *Client) PodLog(ctx context.Context, pod string) ([]string, error) {
	pods := c.List(ctx)
	if pods.Err != nil {
		return nil, pods.Err
	}
	// A run that has ended tells why, and its successor may not have come so far.
	container := cmp.Or(
		pods.newest(func(container *cri.Container) bool {
			return container.GetLabels()[podNameLabel] == pod && container.GetState() == cri.ContainerState_CONTAINER_EXITED
		}),
		pods.newest(func(container *cri.Container) bool { return container.GetLabels()[podNameLabel] == pod }))
	if container == nil {
		return nil, fmt.Errorf("%s has no container on this host", pod)
	}
	return c.Log(ctx, container.GetId())
}

// StalePods names the running pods whose token is not signed by the wanted key. If no key is named, it names those
// whose CA is not the host's.
func (c *Client) StalePods(ctx context.Context, want agentapi.PodFiles) ([]string, error) {
	ctx, cancel := context.WithTimeout(ctx, criTimeout)
	defer cancel()
	ready := &cri.PodSandboxFilter{State: &cri.PodSandboxStateValue{State: cri.PodSandboxState_SANDBOX_READY}}
	list, err := c.cri().ListPodSandbox(ctx, &cri.ListPodSandboxRequest{Filter: ready})
	if err != nil {
		return nil, criError(err)
	}
	ca, err := os.ReadFile(layout.CACert)
	if err != nil {
		return nil, err
	}
	var stale []string
	for _, sandbox := range list.GetItems() {
		pod := sandbox.GetMetadata()
		if hasStaleFile(filepath.Join(layout.KubeletData, "pods", pod.GetUid(), "volumes", "kubernetes.io~projected"), want.KeyID, ca) {
			stale = append(stale, pod.GetNamespace()+"/"+pod.GetName())
		}
	}
	slices.Sort(stale)
	return stale, nil
}

// hasStaleFile looks only at the volume that Kubernetes gives every pod. Any other
// may hold tokens and CAs of the user's own.
func hasStaleFile(volumes, keyID string, ca []byte) bool {
	entries, _ := os.ReadDir(volumes) // a pod without the folder has no such volume
	return slices.ContainsFunc(entries, func(volume fs.DirEntry) bool {
		if !strings.HasPrefix(volume.Name(), "kube-api-access-") {
			return false
		}
		if keyID == "" {
			content, err := os.ReadFile(filepath.Join(volumes, volume.Name(), "ca.crt"))
			return err == nil && !bytes.Equal(content, ca)
		}
		token, err := os.ReadFile(filepath.Join(volumes, volume.Name(), "token"))
		return err == nil && pki.TokenKeyID(token) != keyID
	})
}

// KubeProxy finds and replaces kube-proxy's container.
type KubeProxy struct{ Runtime *Client }

// Running returns the ID and age of kube-proxy's running container. The ID is empty if there is none.
func (p KubeProxy) Running(ctx context.Context) (string, time.Duration, error) {
	pods := p.Runtime.List(ctx)
	c := pods.newest(func(c *cri.Container) bool {
		return c.GetMetadata().GetName() == release.KubeProxy && c.GetState() == cri.ContainerState_CONTAINER_RUNNING
	})
	return c.GetId(), time.Since(time.Unix(0, c.GetCreatedAt())), pods.Err
}

// Replace removes the container. If it were only stopped, the kubelet would take that for a
// crash, and wait longer after each reload of the firewall.
func (p KubeProxy) Replace(ctx context.Context, id string) error {
	ctx, cancel := context.WithTimeout(ctx, criTimeout)
	defer cancel()
	_, err := p.Runtime.cri().RemoveContainer(ctx, &cri.RemoveContainerRequest{ContainerId: id})
	return criError(err)
}
