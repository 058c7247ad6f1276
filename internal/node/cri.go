//go:build linux

package node

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/status"
	cri "k8s.io/cri-api/pkg/apis/runtime/v1"

	"github.com/slipway-k8s/slipway/internal/state"
	"github.com/slipway-k8s/slipway/internal/wait"
)

const (
	criTimeout = 10 * time.Second
	// stopGraceSeconds matches the static pods' grace period.
	stopGraceSeconds = 30
	namespaceLabel   = "io.kubernetes.pod.namespace"
	podNameLabel     = "io.kubernetes.pod.name"
)

// runtimeClient is the container runtime, through the CRI.
type runtimeClient struct {
	// locate returns the path of its socket.
	locate func() string
	// chosen, unless nil, is the socket to use in place of that.
	chosen   atomic.Pointer[string]
	slowdown wait.Slowdown

	once sync.Once
	conn *grpc.ClientConn
	err  error
}

// newRuntime returns a client that calls locate for the path of the runtime's socket, once it is needed.
func newRuntime(locate func() string, slowdown wait.Slowdown) *runtimeClient {
	return &runtimeClient{locate: locate, slowdown: slowdown}
}

// runtimeOver returns a client that uses an existing connection, as tests do.
func runtimeOver(conn *grpc.ClientConn) *runtimeClient {
	r := &runtimeClient{conn: conn}
	r.once.Do(func() {})
	return r
}

// useSocket names the socket of the host's own runtime. A connection that is open already stays as it is.
func (r *runtimeClient) useSocket(path string) { r.chosen.Store(&path) }

func (r *runtimeClient) socket() string {
	if path := r.chosen.Load(); path != nil {
		return *path
	}
	return r.locate()
}

func (r *runtimeClient) connect() (cri.RuntimeServiceClient, error) {
	r.once.Do(func() {
		// The socket is local and appears while it is being waited for, so
		// gRPC's growing backoff would only add delay.
		retry := grpc.ConnectParams{Backoff: backoff.Config{BaseDelay: 50 * time.Millisecond, Multiplier: 1, MaxDelay: 50 * time.Millisecond}, MinConnectTimeout: criTimeout}
		r.conn, r.err = grpc.NewClient("unix://"+r.socket(), grpc.WithTransportCredentials(insecure.NewCredentials()),
			grpc.WithConnectParams(retry), grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(16<<20)))
	})
	return cri.NewRuntimeServiceClient(r.conn), r.err
}

// podList is the pods of kube-system and the user's static pods, or why they are unknown.
type podList struct {
	sandboxes  []*cri.PodSandbox
	containers []*cri.Container
	err        error
}

func (r *runtimeClient) list(ctx context.Context) podList {
	client, err := r.connect()
	if err != nil {
		return podList{err: err}
	}
	ctx, cancel := r.slowdown.WithTimeout(ctx, criTimeout)
	defer cancel()
	system := map[string]string{namespaceLabel: "kube-system"}
	containers, err := client.ListContainers(ctx, &cri.ListContainersRequest{Filter: &cri.ContainerFilter{LabelSelector: system}})
	if err != nil {
		return podList{err: criError(err)}
	}
	sandboxes, err := client.ListPodSandbox(ctx, &cri.ListPodSandboxRequest{Filter: &cri.PodSandboxFilter{LabelSelector: system}})
	if err != nil {
		return podList{err: criError(err)}
	}
	list := podList{sandboxes: sandboxes.GetItems(), containers: containers.GetContainers()}
	own, err := client.ListPodSandbox(ctx, &cri.ListPodSandboxRequest{Filter: &cri.PodSandboxFilter{LabelSelector: map[string]string{state.OwnPodMark: "true"}}})
	for _, sandbox := range own.GetItems() {
		if err == nil && sandbox.GetLabels()[namespaceLabel] != system[namespaceLabel] {
			containers, err = client.ListContainers(ctx, &cri.ListContainersRequest{Filter: &cri.ContainerFilter{PodSandboxId: sandbox.GetId()}})
			list.sandboxes, list.containers = append(list.sandboxes, sandbox), append(list.containers, containers.GetContainers()...)
		}
	}
	list.err = criError(err)
	return list
}

func criError(err error) error {
	if err == nil {
		return nil
	}
	return errors.New("containerd: " + status.Convert(err).Message())
}

func (r *runtimeClient) images(ctx context.Context) (map[string]string, error) {
	ids := map[string]string{}
	if _, err := r.connect(); err != nil {
		return ids, err
	}
	ctx, cancel := r.slowdown.WithTimeout(ctx, criTimeout)
	defer cancel()
	list, err := cri.NewImageServiceClient(r.conn).ListImages(ctx, &cri.ListImagesRequest{})
	for _, image := range list.GetImages() {
		for _, ref := range slices.Concat(image.GetRepoTags(), image.GetRepoDigests()) {
			ids[ref] = strings.TrimPrefix(image.GetId(), "sha256:")
		}
	}
	return ids, criError(err)
}

// version returns what the runtime calls itself, and its version without a v.
func (r *runtimeClient) version(ctx context.Context) (name, version string, err error) {
	client, err := r.connect()
	if err != nil {
		return "", "", err
	}
	ctx, cancel := r.slowdown.WithTimeout(ctx, criTimeout)
	defer cancel()
	answer, err := client.Version(ctx, &cri.VersionRequest{})
	return answer.GetRuntimeName(), strings.TrimPrefix(answer.GetRuntimeVersion(), "v"), criError(err)
}

func (r *runtimeClient) stop(ctx context.Context, id string) error {
	client, err := r.connect()
	if err != nil {
		return err
	}
	_, err = client.StopContainer(ctx, &cri.StopContainerRequest{ContainerId: id, Timeout: stopGraceSeconds})
	if status.Code(err) == codes.NotFound {
		return nil
	}
	return criError(err)
}

func (r *runtimeClient) stopSandbox(ctx context.Context, id string) error {
	client, err := r.connect()
	if err != nil {
		return err
	}
	_, err = client.StopPodSandbox(ctx, &cri.StopPodSandboxRequest{PodSandboxId: id})
	if status.Code(err) == codes.NotFound {
		return nil
	}
	return criError(err)
}

func (r *runtimeClient) log(ctx context.Context, id string) ([]string, error) {
	client, err := r.connect()
	if err != nil {
		return nil, err
	}
	resp, err := client.ContainerStatus(ctx, &cri.ContainerStatusRequest{ContainerId: id})
	if err != nil {
		return nil, criError(err)
	}
	lines, err := containerLog(resp.GetStatus().GetLogPath())
	// A container that could not be executed has a message in place of a log.
	if message := resp.GetStatus().GetMessage(); message != "" {
		return append(lines, clip(message)), nil
	}
	return lines, err
}

func (r *runtimeClient) podLog(ctx context.Context, pod string) ([]string, error) {
	pods := r.list(ctx)
	if pods.err != nil {
		return nil, pods.err
	}
	// A run that has ended tells why, and its successor may not have come so far.
	c := cmp.Or(
		pods.newest(func(c *cri.Container) bool {
			return c.GetLabels()[podNameLabel] == pod && c.GetState() == cri.ContainerState_CONTAINER_EXITED
		}),
		pods.newest(func(c *cri.Container) bool { return c.GetLabels()[podNameLabel] == pod }))
	if c == nil {
		return nil, fmt.Errorf("%s has no container on this host", pod)
	}
	return r.log(ctx, c.GetId())
}

// removeAll stops and removes every pod, which also undoes its network.
func (r *runtimeClient) removeAll(ctx context.Context) error {
	client, err := r.connect()
	if err != nil {
		return err
	}
	list, err := client.ListPodSandbox(ctx, &cri.ListPodSandboxRequest{}, grpc.WaitForReady(true))
	if err != nil {
		return criError(err)
	}
	errs := make([]error, len(list.GetItems()))
	var group sync.WaitGroup
	for i, sandbox := range list.GetItems() {
		group.Go(func() {
			_, err := client.RemovePodSandbox(ctx, &cri.RemovePodSandboxRequest{PodSandboxId: sandbox.GetId()})
			errs[i] = criError(err)
		})
	}
	group.Wait()
	return errors.Join(errs...)
}
