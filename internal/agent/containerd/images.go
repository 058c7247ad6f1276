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

	"github.com/slipway-k8s/slipway/internal/agent/command"
	"github.com/slipway-k8s/slipway/internal/agent/hostfs"
	"github.com/slipway-k8s/slipway/internal/model/layout"
	"github.com/slipway-k8s/slipway/internal/model/release"
)

// pinnedLabel keeps an image from the kubelet's garbage collection.
const pinnedLabel = "io.cri-containerd.pinned=pinned"

// CtrLine returns the command line that runs ctr in a namespace of this runtime.
func (c *Client) CtrLine(namespace string, args ...string) []string {
	return append([]string{layout.Bin + "/" + release.Ctr, "--address", c.socket(), "--namespace", namespace}, args...)
}

// Ctr runs ctr in a namespace of this runtime, and returns its output.
func (c *Client) Ctr(ctx context.Context, stdin io.Reader, namespace string, args ...string) (string, error) {
	argv := c.CtrLine(namespace, args...)
	return command.Run(ctx, stdin, argv[0], argv[1:]...)
}

// Images maps each tag and digest reference of the kubelet's images to the image's ID.
func (c *Client) Images(ctx context.Context) (map[string]string, error) {
	ids := map[string]string{}
	ctx, cancel := c.slowdown.WithTimeout(ctx, criTimeout)
	defer cancel()
	list, err := cri.NewImageServiceClient(c.conn).ListImages(ctx, &cri.ListImagesRequest{})
	for _, image := range list.GetImages() {
		for _, ref := range slices.Concat(image.GetRepoTags(), image.GetRepoDigests()) {
			ids[ref] = strings.TrimPrefix(image.GetId(), "sha256:")
		}
	}
	return ids, criError(err)
}

// ImportImage streams an OCI archive into containerd, pinned against the kubelet's
// garbage collection, since an air-gapped host cannot pull it again. It removes an image whose archive has another digest.
func (c *Client) ImportImage(ctx context.Context, namespace string, image release.Artifact, blob io.Reader) error {
	hash := sha256.New()
	blob = io.TeeReader(blob, hash)
	if err := c.ImportChecked(ctx, namespace, image, blob); err != nil {
		return err
	}
	if _, err := io.Copy(io.Discard, blob); err != nil {
		return err
	}
	if err := hostfs.CheckDigest(image.Ref(), hash.Sum(nil), image.Blob.Digest); err != nil {
		_, _ = c.Ctr(ctx, nil, namespace, "images", "remove", image.Ref()) // the mismatch is the error to report
		return err
	}
	return nil
}

// ImportChecked is ImportImage for an archive on this host whose digest has been checked.
func (c *Client) ImportChecked(ctx context.Context, namespace string, image release.Artifact, blob io.Reader) error {
	// After a power loss containerd would otherwise list an image whose files are empty.
	syncFlag := fmt.Sprint("--sync-fs=", namespace == layout.ImageNamespace)
	if _, err := c.Ctr(ctx, blob, namespace, "images", "import", "--local", syncFlag, "--label", pinnedLabel, "-"); err != nil {
		// The image may be listed by now although a layer is missing, and would then pass for complete.
		if ids, _ := c.Images(ctx); namespace == layout.ImageNamespace && ids[image.Ref()] == image.Digest {
			_, _ = c.Ctr(ctx, nil, namespace, "images", "remove", image.Ref()) // the import's is the error to report
		}
		return fmt.Errorf("import %s: %w", image.Ref(), err)
	}
	return nil
}

// Pull fetches an image that is missing, and pins it. It goes through the CRI, which knows the registries' mirrors
// and credentials.
func (c *Client) Pull(ctx context.Context, ref string) error {
	images, image := cri.NewImageServiceClient(c.conn), &cri.ImageSpec{Image: ref}
	found, err := images.ImageStatus(ctx, &cri.ImageStatusRequest{Image: image})
	if err == nil && found.GetImage() == nil {
		_, err = images.PullImage(ctx, &cri.PullImageRequest{Image: image})
	}
	if err != nil {
		return fmt.Errorf("pull %s: %w", ref, criError(err))
	}
	_, err = c.Ctr(ctx, nil, layout.ImageNamespace, "images", "label", ref, pinnedLabel)
	return err
}

// HasLayers returns those of the layers, named by hex digest, that the runtime already has for the kubelet. A
// layer that cannot be asked about counts as missing, which only costs its transfer.
func (c *Client) HasLayers(ctx context.Context, digests []string) ([]string, error) {
	ctx, cancel := context.WithTimeout(metadata.AppendToOutgoingContext(ctx, "containerd-namespace", layout.ImageNamespace), criTimeout)
	defer cancel()
	var present []string
	for _, digest := range digests {
		if _, err := content.NewContentClient(c.conn).Info(ctx, &content.InfoRequest{Digest: "sha256:" + digest}); err == nil {
			present = append(present, digest)
		}
	}
	return present, nil
}
