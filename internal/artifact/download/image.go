package download

import (
	"archive/tar"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/types"
)

// ErrNoPlatform is wrapped by the error for an image that is not built for an architecture.
var ErrNoPlatform = errors.New("the image is not built for that architecture")

// Image is all of an image but its layers.
type Image struct {
	repository name.Repository
	// top is what the reference stands for: an index, or the manifest itself.
	top, manifest, config Document
	layers                []v1.Descriptor
}

// Image finds the image of an architecture. With a checksum, it takes what that identifies, wherever a tag has moved.
func (c *Client) Image(ctx context.Context, reference, checksum, arch string, w Watcher) (*Image, error) {
	image, err := c.image(ctx, reference, checksum, arch, w)
	if err != nil {
		return nil, fmt.Errorf("image %s for %s: %w", reference, arch, err)
	}
	return image, nil
}

func (c *Client) image(ctx context.Context, reference, checksum, arch string, w Watcher) (*Image, error) {
	ref, err := c.Reference(reference)
	if err != nil {
		return nil, err
	}
	if checksum != "" {
		ref = ref.Context().Digest("sha256:" + checksum)
	}
	img := &Image{repository: ref.Context()}
	if img.top, err = c.Manifest(ctx, ref, w); err != nil {
		return nil, err
	}
	platform := v1.Platform{OS: "linux", Architecture: arch}
	if img.manifest = img.top; img.top.MediaType.IsIndex() {
		index, err := v1.ParseIndexManifest(bytes.NewReader(img.top.Raw))
		if err != nil {
			return nil, err
		}
		i := slices.IndexFunc(index.Manifests, func(d v1.Descriptor) bool { return d.Platform != nil && d.Platform.Satisfies(platform) })
		if i < 0 {
			return nil, ErrNoPlatform
		}
		if img.manifest, err = c.Manifest(ctx, img.repository.Digest(index.Manifests[i].Digest.String()), w); err != nil {
			return nil, err
		}
	}
	manifest, err := v1.ParseManifest(bytes.NewReader(img.manifest.Raw))
	if err != nil || !img.manifest.MediaType.IsImage() || !manifest.Config.MediaType.IsConfig() {
		return nil, errors.New("it is not a container image")
	}
	img.layers = manifest.Layers
	if img.config, err = c.document(ctx, img.repository, "blobs", manifest.Config.Digest.String(), w); err != nil {
		return nil, err
	}
	var built v1.Platform
	if err := json.Unmarshal(img.config.Raw, &built); err != nil || !built.Satisfies(platform) {
		return nil, ErrNoPlatform
	}
	return img, nil
}

// ID is the hex digest of the config, by which a runtime knows the image.
func (img *Image) ID() string { return img.config.Descriptor().Digest.Hex }

// Checksum is the hex digest of the index or manifest that the reference stood for.
func (img *Image) Checksum() string { return img.top.Descriptor().Digest.Hex }

// Size is that of the layers.
func (img *Image) Size() (size int64) {
	for _, layer := range img.layers {
		size += layer.Size
	}
	return size
}

// Layers lists the hex digests of the image's layers.
func (img *Image) Layers() (digests []string) {
	for _, layer := range img.layers {
		digests = append(digests, layer.Digest.Hex)
	}
	return digests
}

// Omit leaves layers out of the image's archive, for a runtime that has them.
func (img *Image) Omit(digests []string) {
	img.layers = slices.DeleteFunc(img.layers, func(layer v1.Descriptor) bool { return slices.Contains(digests, layer.Digest.Hex) })
}

// WriteArchive downloads the layers through dir, and writes the image as an OCI layout in
// a tar archive, under the name as. Layers stay in dir until the archive is complete.
func (c *Client) WriteArchive(ctx context.Context, img *Image, as string, out io.Writer, dir string, w Watcher) error {
	documents := []Document{img.manifest, img.config}
	// A name with a digest must lead to that very document.
	if strings.Contains(as, "@") && img.top.MediaType.IsIndex() {
		documents = slices.Insert(documents, 0, img.top)
	}
	target := documents[0].Descriptor()
	target.Annotations = map[string]string{"io.containerd.image.name": as}
	index, err := json.Marshal(v1.IndexManifest{SchemaVersion: 2, MediaType: types.OCIImageIndex, Manifests: []v1.Descriptor{target}})
	archive := tar.NewWriter(out)
	add := func(name string, size int64, content io.Reader) {
		if err == nil {
			err = archive.WriteHeader(&tar.Header{Typeflag: tar.TypeReg, Name: name, Mode: 0o644, Size: size})
		}
		if err == nil {
			_, err = io.Copy(archive, content)
		}
	}
	const blobs, layout = "blobs/sha256/", `{"imageLayoutVersion":"1.0.0"}`
	add("oci-layout", int64(len(layout)), strings.NewReader(layout))
	add("index.json", int64(len(index)), bytes.NewReader(index))
	for _, d := range documents {
		add(blobs+d.Descriptor().Digest.Hex, int64(len(d.Raw)), bytes.NewReader(d.Raw))
	}
	var before int64
	whole := Watcher{Waiting: w.Waiting}
	if w.Progress != nil {
		whole.Progress = func(have, _ int64) { w.Progress(before+have, img.Size()) }
	}
	saved := map[v1.Hash]string{}
	for _, layer := range img.layers {
		if err == nil && saved[layer.Digest] == "" {
			var file *os.File
			if file, err = c.Layer(ctx, img.repository, layer.Digest, dir, whole); err == nil {
				add(blobs+layer.Digest.Hex, layer.Size, file)
				saved[layer.Digest] = file.Name()
				file.Close()
			}
		}
		before += layer.Size
	}
	if err != nil {
		return err
	}
	for _, name := range saved {
		_ = os.Remove(name) // it only takes up room
	}
	return archive.Close()
}
