package containerd

import (
	"context"
	"net"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	cri "k8s.io/cri-api/pkg/apis/runtime/v1"

	"github.com/slipway-k8s/slipway/test/fakes/hosttest"
)

// emptyRuntime has a version, and no containers.
type emptyRuntime struct {
	cri.UnimplementedRuntimeServiceServer
}

func (emptyRuntime) Version(context.Context, *cri.VersionRequest) (*cri.VersionResponse, error) {
	return &cri.VersionResponse{RuntimeName: "empty", RuntimeVersion: "v1.2.3"}, nil
}

func (emptyRuntime) StopContainer(context.Context, *cri.StopContainerRequest) (*cri.StopContainerResponse, error) {
	return nil, status.Error(codes.NotFound, "no such container")
}

func TestTheFirstCallSettlesTheSocket(t *testing.T) {
	r := hosttest.NewDir(t)
	server, listener := grpc.NewServer(), hosttest.Must(net.Listen("unix", r.Path("socket")))
	cri.RegisterRuntimeServiceServer(server, emptyRuntime{})
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(server.Stop)

	c := newAt(r.Path("missing"))
	c.UseSocket(r.Path("socket"))
	if name, version, err := c.Version(t.Context()); name != "empty" || version != "1.2.3" || err != nil {
		t.Fatalf("the runtime is %q %q: %v", name, version, err)
	}
	c.UseSocket(r.Path("missing"))
	r.OK(c.Stop(t.Context(), "gone"))
	hosttest.WantError(t, c.StopSandbox(t.Context(), "any"), "containerd: method StopPodSandbox not implemented")
}
