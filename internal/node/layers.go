//go:build linux

package node

import (
	"context"

	content "github.com/containerd/containerd/api/services/content/v1"
	"google.golang.org/grpc/metadata"

	"github.com/slipway-k8s/slipway/internal/layout"
)

// hasLayers returns those of the hex digests whose content the kubelet's images have.
// One that cannot be asked about counts as missing, which only costs its transfer.
func (r *runtimeClient) hasLayers(ctx context.Context, digests []string) ([]string, error) {
	if _, err := r.connect(); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(metadata.AppendToOutgoingContext(ctx, "containerd-namespace", layout.ImageNamespace), criTimeout)
	defer cancel()
	var present []string
	for _, digest := range digests {
		if _, err := content.NewContentClient(r.conn).Info(ctx, &content.InfoRequest{Digest: "sha256:" + digest}); err == nil {
			present = append(present, digest)
		}
	}
	return present, nil
}
