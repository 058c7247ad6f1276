//go:build linux

// Package containerd is the agent's client for the container runtime: its pods, containers and images.
package containerd

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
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

	"github.com/slipway-k8s/slipway/internal/agent/logs"
	"github.com/slipway-k8s/slipway/internal/lib/wait"
	"github.com/slipway-k8s/slipway/internal/model/layout"
	"github.com/slipway-k8s/slipway/internal/model/state"
)

const (
	criTimeout = 10 * time.Second
	// StopGraceSeconds matches the static pods' grace period.
	StopGraceSeconds = 30
	// NamespaceLabel has the Kubernetes namespace of a sandbox or container.
	NamespaceLabel = "io.kubernetes.pod.namespace"
	podNameLabel   = "io.kubernetes.pod.name"
)

// Client talks to the container runtime, through the CRI where that is enough and otherwise through containerd's
// own API or ctr.
type Client struct {
	// locate returns the path of its socket.
	locate func() string
	// chosen, unless nil, is the socket to use in place of that.
	chosen   atomic.Pointer[string]
	slowdown wait.Slowdown

	once sync.Once
	conn *grpc.ClientConn
	err  error
}

// New returns a client that calls locate for the path of the runtime's socket, once it is needed.
func New(locate func() string, slowdown wait.Slowdown) *Client {
	return &Client{locate: locate, slowdown: slowdown}
}

// NewOver returns a client that uses an existing connection, as tests do.
func NewOver(conn *grpc.ClientConn) *Client {
	c := &Client{conn: conn}
	c.once.Do(func() {})
	return c
}

// UseSocket names the socket of the host's own runtime. A connection that is open already stays as it is.
func (c *Client) UseSocket(path string) { c.chosen.Store(&path) }

func (c *Client) socket() string {
	if path := c.chosen.Load(); path != nil {
		return *path
	}
	return c.locate()
}

func (c *Client) connect() (cri.RuntimeServiceClient, error) {
	c.once.Do(func() {
		// The socket is local and appears while it is being waited for, so
		// gRPC's growing backoff would only add delay.
		retry := grpc.ConnectParams{
			Backoff:           backoff.Config{BaseDelay: 50 * time.Millisecond, Multiplier: 1, MaxDelay: 50 * time.Millisecond},
			MinConnectTimeout: criTimeout,
		}
		c.conn, c.err = grpc.NewClient("unix://"+c.socket(), grpc.WithTransportCredentials(insecure.NewCredentials()),
			grpc.WithConnectParams(retry), grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(16<<20)))
	})
	return cri.NewRuntimeServiceClient(c.conn), c.err
}

// List returns the pods of kube-system and the user's static pods.
func (c *Client) List(ctx context.Context) PodList {
	client, err := c.connect()
	if err != nil {
		return PodList{Err: err}
	}
	ctx, cancel := c.slowdown.WithTimeout(ctx, criTimeout)
	defer cancel()
	system := map[string]string{NamespaceLabel: "kube-system"}
	containers, err := client.ListContainers(ctx, &cri.ListContainersRequest{Filter: &cri.ContainerFilter{LabelSelector: system}})
	if err != nil {
		return PodList{Err: criError(err)}
	}
	sandboxes, err := client.ListPodSandbox(ctx, &cri.ListPodSandboxRequest{Filter: &cri.PodSandboxFilter{LabelSelector: system}})
	if err != nil {
		return PodList{Err: criError(err)}
	}
	list := PodList{Sandboxes: sandboxes.GetItems(), Containers: containers.GetContainers()}
	marked := &cri.PodSandboxFilter{LabelSelector: map[string]string{state.OwnPodMark: "true"}}
	own, err := client.ListPodSandbox(ctx, &cri.ListPodSandboxRequest{Filter: marked})
	for _, sandbox := range own.GetItems() {
		if err == nil && sandbox.GetLabels()[NamespaceLabel] != system[NamespaceLabel] {
			inSandbox := &cri.ContainerFilter{PodSandboxId: sandbox.GetId()}
			containers, err = client.ListContainers(ctx, &cri.ListContainersRequest{Filter: inSandbox})
			list.Sandboxes, list.Containers = append(list.Sandboxes, sandbox), append(list.Containers, containers.GetContainers()...)
		}
	}
	list.Err = criError(err)
	return list
}

func criError(err error) error {
	if err == nil {
		return nil
	}
	return errors.New("containerd: " + status.Convert(err).Message())
}

// Version returns what the runtime calls itself, and its version without a v.
func (c *Client) Version(ctx context.Context) (name, version string, err error) {
	client, err := c.connect()
	if err != nil {
		return "", "", err
	}
	ctx, cancel := c.slowdown.WithTimeout(ctx, criTimeout)
	defer cancel()
	answer, err := client.Version(ctx, &cri.VersionRequest{})
	return answer.GetRuntimeName(), strings.TrimPrefix(answer.GetRuntimeVersion(), "v"), criError(err)
}

// Stop stops a container, and gives it the static pods' grace period. One that is gone is no error.
func (c *Client) Stop(ctx context.Context, id string) error {
	client, err := c.connect()
	if err != nil {
		return err
	}
	_, err = client.StopContainer(ctx, &cri.StopContainerRequest{ContainerId: id, Timeout: StopGraceSeconds})
	if status.Code(err) == codes.NotFound {
		return nil
	}
	return criError(err)
}

// StopSandbox stops a pod's sandbox. One that is gone is no error.
func (c *Client) StopSandbox(ctx context.Context, id string) error {
	client, err := c.connect()
	if err != nil {
		return err
	}
	_, err = client.StopPodSandbox(ctx, &cri.StopPodSandboxRequest{PodSandboxId: id})
	if status.Code(err) == codes.NotFound {
		return nil
	}
	return criError(err)
}

// Log returns an excerpt of a container's log.
func (c *Client) Log(ctx context.Context, id string) ([]string, error) {
	client, err := c.connect()
	if err != nil {
		return nil, err
	}
	resp, err := client.ContainerStatus(ctx, &cri.ContainerStatusRequest{ContainerId: id})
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

// RemoveAll stops and removes every pod, which also undoes its network.
func (c *Client) RemoveAll(ctx context.Context) error {
	client, err := c.connect()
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

func newAt(socket string) *Client {
	return &Client{locate: func() string { return socket }}
}

// Describe fills in how a runtime is set up. Only containerd shows its configuration, and
// any other that does not name its cgroup driver is taken to use systemd.
func (c *Client) Describe(ctx context.Context, found *state.Runtime) error {
	client, err := c.connect()
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, criTimeout)
	defer cancel()
	status, err := client.Status(ctx, &cri.StatusRequest{Verbose: true})
	var config struct {
		Containerd struct {
			DefaultRuntimeName string
			Runtimes           map[string]struct{ Options struct{ SystemdCgroup bool } }
		}
		CNI struct {
			ConfDir, BinDir string
			BinDirs         []string
		}
	}
	_ = json.Unmarshal([]byte(status.GetInfo()["config"]), &config) // without it all stays zero
	runtime, known := config.Containerd.Runtimes[config.Containerd.DefaultRuntimeName]
	found.Cgroupfs = known && !runtime.Options.SystemdCgroup
	if answer, err := client.RuntimeConfig(ctx, &cri.RuntimeConfigRequest{}); err == nil && answer.GetLinux() != nil {
		found.Cgroupfs = answer.GetLinux().GetCgroupDriver() == cri.CgroupDriver_CGROUPFS
	}
	if cni := config.CNI; cni.ConfDir != "" {
		plugins := append([]string{cni.BinDir}, cni.BinDirs...)
		findsPlugins := slices.ContainsFunc(plugins, func(dir string) bool { return filepath.Clean(dir) == layout.CNIBin })
		found.OtherCNI = filepath.Clean(cni.ConfDir) != layout.CNIConfigDir || !findsPlugins
	}
	return criError(err)
}
