// Package containerd is the agent's client for the container runtime: its pods, containers and images.
package containerd

import (
	"context"
	"encoding/json"
	"errors"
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
	conn     lazyConn
}

// New returns a client that calls locate for the path of the runtime's socket, once it is needed.
func New(locate func() string, slowdown wait.Slowdown) *Client {
	c := &Client{locate: locate, slowdown: slowdown}
	c.conn = sync.OnceValues(c.connect)
	return c
}

func newAt(socket string) *Client { return New(func() string { return socket }, nil) }

// NewOver returns a client that uses an existing connection, as tests do.
func NewOver(conn *grpc.ClientConn) *Client {
	return &Client{conn: func() (*grpc.ClientConn, error) { return conn, nil }}
}

// UseSocket names the socket of the host's own runtime. A connection that is open already stays as it is.
func (c *Client) UseSocket(path string) { c.chosen.Store(&path) }

func (c *Client) socket() string {
	if path := c.chosen.Load(); path != nil {
		return *path
	}
	return c.locate()
}

func (c *Client) connect() (*grpc.ClientConn, error) {
	// The socket is local and appears while it is being waited for, so
	// gRPC's growing backoff would only add delay.
	retry := grpc.ConnectParams{
		Backoff:           backoff.Config{BaseDelay: 50 * time.Millisecond, Multiplier: 1, MaxDelay: 50 * time.Millisecond},
		MinConnectTimeout: criTimeout,
	}
	return grpc.NewClient("unix://"+c.socket(), grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithConnectParams(retry), grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(16<<20)))
}

// lazyConn is a connection that is made at its first call, since the socket's path may not be known before.
type lazyConn func() (*grpc.ClientConn, error)

func (connect lazyConn) Invoke(ctx context.Context, method string, request, reply any, options ...grpc.CallOption) error {
	conn, err := connect()
	if err != nil {
		return err
	}
	return conn.Invoke(ctx, method, request, reply, options...)
}

func (lazyConn) NewStream(context.Context, *grpc.StreamDesc, string, ...grpc.CallOption) (grpc.ClientStream, error) {
	return nil, errors.ErrUnsupported // the agent makes no streaming call
}

func (c *Client) cri() cri.RuntimeServiceClient { return cri.NewRuntimeServiceClient(c.conn) }

func criError(err error) error {
	if err == nil {
		return nil
	}
	return errors.New("containerd: " + status.Convert(err).Message())
}

// unlessGone is criError, but takes it as no error that the subject of a call does not exist.
func unlessGone(err error) error {
	if status.Code(err) == codes.NotFound {
		return nil
	}
	return criError(err)
}

// Version returns what the runtime calls itself, and its version without a v.
func (c *Client) Version(ctx context.Context) (name, version string, err error) {
	ctx, cancel := c.slowdown.WithTimeout(ctx, criTimeout)
	defer cancel()
	answer, err := c.cri().Version(ctx, &cri.VersionRequest{})
	return answer.GetRuntimeName(), strings.TrimPrefix(answer.GetRuntimeVersion(), "v"), criError(err)
}

// Describe fills in how a runtime is set up. Only containerd shows its configuration, and
// any other that does not name its cgroup driver is taken to use systemd.
func (c *Client) Describe(ctx context.Context, found *state.Runtime) error {
	ctx, cancel := context.WithTimeout(ctx, criTimeout)
	defer cancel()
	status, err := c.cri().Status(ctx, &cri.StatusRequest{Verbose: true})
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
	if answer, err := c.cri().RuntimeConfig(ctx, &cri.RuntimeConfigRequest{}); err == nil && answer.GetLinux() != nil {
		found.Cgroupfs = answer.GetLinux().GetCgroupDriver() == cri.CgroupDriver_CGROUPFS
	}
	if cni := config.CNI; cni.ConfDir != "" {
		plugins := append([]string{cni.BinDir}, cni.BinDirs...)
		findsPlugins := slices.ContainsFunc(plugins, func(dir string) bool { return filepath.Clean(dir) == layout.CNIBin })
		found.OtherCNI = filepath.Clean(cni.ConfDir) != layout.CNIConfigDir || !findsPlugins
	}
	return criError(err)
}
