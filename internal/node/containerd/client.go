//go:build linux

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

	"github.com/slipway-k8s/slipway/internal/layout"
	"github.com/slipway-k8s/slipway/internal/node/logs"
	"github.com/slipway-k8s/slipway/internal/state"
	"github.com/slipway-k8s/slipway/internal/wait"
)

const (
	criTimeout = 10 * time.Second
	// StopGraceSeconds matches the static pods' grace period.
	StopGraceSeconds = 30
	NamespaceLabel   = "io.kubernetes.pod.namespace"
	podNameLabel     = "io.kubernetes.pod.name"
)

// Client is the container runtime, through the CRI.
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
	r := &Client{conn: conn}
	r.once.Do(func() {})
	return r
}

// UseSocket names the socket of the host's own runtime. A connection that is open already stays as it is.
func (r *Client) UseSocket(path string) { r.chosen.Store(&path) }

func (r *Client) socket() string {
	if path := r.chosen.Load(); path != nil {
		return *path
	}
	return r.locate()
}

func (r *Client) connect() (cri.RuntimeServiceClient, error) {
	r.once.Do(func() {
		// The socket is local and appears while it is being waited for, so
		// gRPC's growing backoff would only add delay.
		retry := grpc.ConnectParams{Backoff: backoff.Config{BaseDelay: 50 * time.Millisecond, Multiplier: 1, MaxDelay: 50 * time.Millisecond}, MinConnectTimeout: criTimeout}
		r.conn, r.err = grpc.NewClient("unix://"+r.socket(), grpc.WithTransportCredentials(insecure.NewCredentials()),
			grpc.WithConnectParams(retry), grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(16<<20)))
	})
	return cri.NewRuntimeServiceClient(r.conn), r.err
}

func (r *Client) List(ctx context.Context) PodList {
	client, err := r.connect()
	if err != nil {
		return PodList{Err: err}
	}
	ctx, cancel := r.slowdown.WithTimeout(ctx, criTimeout)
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
	own, err := client.ListPodSandbox(ctx, &cri.ListPodSandboxRequest{Filter: &cri.PodSandboxFilter{LabelSelector: map[string]string{state.OwnPodMark: "true"}}})
	for _, sandbox := range own.GetItems() {
		if err == nil && sandbox.GetLabels()[NamespaceLabel] != system[NamespaceLabel] {
			containers, err = client.ListContainers(ctx, &cri.ListContainersRequest{Filter: &cri.ContainerFilter{PodSandboxId: sandbox.GetId()}})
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
func (r *Client) Version(ctx context.Context) (name, version string, err error) {
	client, err := r.connect()
	if err != nil {
		return "", "", err
	}
	ctx, cancel := r.slowdown.WithTimeout(ctx, criTimeout)
	defer cancel()
	answer, err := client.Version(ctx, &cri.VersionRequest{})
	return answer.GetRuntimeName(), strings.TrimPrefix(answer.GetRuntimeVersion(), "v"), criError(err)
}

func (r *Client) Stop(ctx context.Context, id string) error {
	client, err := r.connect()
	if err != nil {
		return err
	}
	_, err = client.StopContainer(ctx, &cri.StopContainerRequest{ContainerId: id, Timeout: StopGraceSeconds})
	if status.Code(err) == codes.NotFound {
		return nil
	}
	return criError(err)
}

func (r *Client) StopSandbox(ctx context.Context, id string) error {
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

func (r *Client) Log(ctx context.Context, id string) ([]string, error) {
	client, err := r.connect()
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

func (r *Client) PodLog(ctx context.Context, pod string) ([]string, error) {
	pods := r.List(ctx)
	if pods.Err != nil {
		return nil, pods.Err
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
	return r.Log(ctx, c.GetId())
}

// RemoveAll stops and removes every pod, which also undoes its network.
func (r *Client) RemoveAll(ctx context.Context) error {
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

func newAt(socket string) *Client {
	return &Client{locate: func() string { return socket }}
}

// Describe fills in how a runtime is set up. Only containerd shows its configuration, and
// any other that does not name its cgroup driver is taken to use systemd.
func (r *Client) Describe(ctx context.Context, found *state.Runtime) error {
	client, err := r.connect()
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
		found.OtherCNI = filepath.Clean(cni.ConfDir) != layout.CNIConfigDir || !slices.ContainsFunc(plugins, func(dir string) bool { return filepath.Clean(dir) == layout.CNIBin })
	}
	return criError(err)
}
