//go:build linux

package node

import (
	"context"
	"time"

	cri "k8s.io/cri-api/pkg/apis/runtime/v1"

	"github.com/slipway-k8s/slipway/internal/node/podnet"
	"github.com/slipway-k8s/slipway/internal/release"
)

// kubeProxy is its container, as the host's runtime has it.
type kubeProxy struct{ runtime *runtimeClient }

// KubeProxy gives the pod network its hold on the node's kube-proxy.
func KubeProxy() podnet.Proxy { return kubeProxy{newAgent().runtime} }

func (p kubeProxy) Running(ctx context.Context) (string, time.Duration, error) {
	pods := p.runtime.list(ctx)
	c := pods.newest(func(c *cri.Container) bool {
		return c.GetMetadata().GetName() == release.KubeProxy && c.GetState() == cri.ContainerState_CONTAINER_RUNNING
	})
	return c.GetId(), time.Since(time.Unix(0, c.GetCreatedAt())), pods.err
}

// Replace removes the container. If it were only stopped, the kubelet would take that for a
// crash, and wait longer after each reload of the firewall.
func (p kubeProxy) Replace(ctx context.Context, id string) error {
	client, err := p.runtime.connect()
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, criTimeout)
	defer cancel()
	_, err = client.RemoveContainer(ctx, &cri.RemoveContainerRequest{ContainerId: id})
	return criError(err)
}
