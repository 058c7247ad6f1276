//go:build linux

package containerd

import (
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"slices"
	"strings"

	content "github.com/containerd/containerd/api/services/content/v1"
	"google.golang.org/grpc/metadata"
	cri "k8s.io/cri-api/pkg/apis/runtime/v1"

	"github.com/slipway-k8s/slipway/internal/layout"
	"github.com/slipway-k8s/slipway/internal/node/command"
	"github.com/slipway-k8s/slipway/internal/node/hostfs"
	"github.com/slipway-k8s/slipway/internal/release"
)

// pinnedLabel keeps an image from the kubelet's garbage collection.
const pinnedLabel = "io.cri-containerd.pinned=pinned"

func (r *Client) CtrLine(namespace string, args ...string) []string {
	return append([]string{layout.Bin + "/" + release.Ctr, "--address", r.socket(), "--namespace", namespace}, args...)
}

func (r *Client) Ctr(ctx context.Context, stdin io.Reader, namespace string, args ...string) (string, error) {
	argv := r.CtrLine(namespace, args...)
	return command.Run(ctx, stdin, argv[0], argv[1:]...)
}

func (r *Client) Images(ctx context.Context) (map[string]string, error) {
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

// ImportImage streams an OCI archive into containerd, pinned against the kubelet's
// garbage collection, since an air-gapped host cannot pull it again.
func (r *Client) ImportImage(ctx context.Context, namespace string, image release.Artifact, blob io.Reader) error {
	hash := sha256.New()
	blob = io.TeeReader(blob, hash)
	// After a power loss containerd would otherwise list an image whose files are empty.
	syncFlag := fmt.Sprint("--sync-fs=", namespace == layout.ImageNamespace)
	if _, err := r.Ctr(ctx, blob, namespace, "images", "import", "--local", syncFlag, "--label", pinnedLabel, "-"); err != nil {
		// It may be listed by now, without a layer, and would pass for whole.
		if ids, _ := r.Images(ctx); namespace == layout.ImageNamespace && ids[image.Ref()] == image.Digest {
			_, _ = r.Ctr(ctx, nil, namespace, "images", "remove", image.Ref()) // the import's is the error to report
		}
		return fmt.Errorf("import %s: %w", image.Ref(), err)
	}
	if _, err := io.Copy(io.Discard, blob); err != nil {
		return err
	}
	if err := hostfs.CheckDigest(image.Ref(), hash.Sum(nil), image.Blob.Digest); err != nil {
		_, _ = r.Ctr(ctx, nil, namespace, "images", "remove", image.Ref()) // the mismatch is the error to report
		return err
	}
	return nil
}

// Pull goes through the CRI, which knows the registries' mirrors and credentials.
func (r *Client) Pull(ctx context.Context, ref string) error {
	if _, err := r.connect(); err != nil {
		return err
	}
	images, image := cri.NewImageServiceClient(r.conn), &cri.ImageSpec{Image: ref}
	found, err := images.ImageStatus(ctx, &cri.ImageStatusRequest{Image: image})
	if err == nil && found.GetImage() == nil {
		_, err = images.PullImage(ctx, &cri.PullImageRequest{Image: image})
	}
	if err != nil {
		return fmt.Errorf("pull %s: %w", ref, criError(err))
	}
	_, err = r.Ctr(ctx, nil, layout.ImageNamespace, "images", "label", ref, pinnedLabel)
	return err
}

// HasLayers returns those of the hex digests whose content the kubelet's images have.
// One that cannot be asked about counts as missing, which only costs its transfer.
func (r *Client) HasLayers(ctx context.Context, digests []string) ([]string, error) {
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
