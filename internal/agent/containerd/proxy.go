//go:build linux

package containerd

import (
	"context"
	"time"

	cri "k8s.io/cri-api/pkg/apis/runtime/v1"

	"github.com/slipway-k8s/slipway/internal/model/release"
)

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
	client, err := p.Runtime.connect()
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, criTimeout)
	defer cancel()
	_, err = client.RemoveContainer(ctx, &cri.RemoveContainerRequest{ContainerId: id})
	return criError(err)
}
