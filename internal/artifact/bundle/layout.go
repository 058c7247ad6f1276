package bundle

import (
	"archive/tar"
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/slipway-k8s/slipway/internal/model/release"
)

// Layout is an image in a bundle. It is read in place: nothing is unpacked.
type Layout struct {
	// Named is what the image's name leads to: Manifest, or an index that lists it.
	Named, Manifest v1.Descriptor
	// Blobs are the config and the layers.
	Blobs []v1.Descriptor

	archive *io.SectionReader
	files   map[string]*io.SectionReader
	// entries are in the archive's order.
	entries []span
}

// span is where an entry lies in an archive, with its header and padding.
type span struct {
	name       string
	start, end int64
}

// Layout opens an image.
func (b *Bundle) Layout(a release.Artifact) (*Layout, error) {
	blob, err := b.Blob(a)
	if err != nil {
		return nil, err
	}
	l, err := ReadLayout(blob)
	if err != nil {
		return nil, fmt.Errorf("bundle %s: %s: %w", b.Path, a.Item(), err)
	}
	return l, nil
}

// ReadLayout opens an image's archive.
func ReadLayout(archive *io.SectionReader) (*Layout, error) {
	l := &Layout{archive: archive, files: map[string]*io.SectionReader{}}
	const block = 512
	var start int64
	for entries := tar.NewReader(archive); ; {
		header, err := entries.Next()
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			return nil, err
		}
		offset, _ := archive.Seek(0, io.SeekCurrent) // asking cannot fail
		l.files[header.Name] = io.NewSectionReader(archive, offset, header.Size)
		end := (offset + header.Size + block - 1) / block * block
		l.entries, start = append(l.entries, span{header.Name, start, end}), end
	}
	var err error
	if l.Named, err = l.present("index.json"); err != nil {
		return nil, err
	}
	if l.Manifest = l.Named; l.Named.MediaType.IsIndex() {
		if l.Manifest, err = l.present(blobPrefix + l.Named.Digest.Hex); err != nil {
			return nil, err
		}
	}
	raw, err := l.Document(l.Manifest)
	if err != nil {
		return nil, err
	}
	manifest, err := v1.ParseManifest(bytes.NewReader(raw))
	if err != nil {
		return nil, err
	}
	l.Blobs = append([]v1.Descriptor{manifest.Config}, manifest.Layers...)
	return l, nil
}

// present returns the entry of an index that the archive has.
func (l *Layout) present(name string) (v1.Descriptor, error) {
	file, err := l.open(name)
	if err != nil {
		return v1.Descriptor{}, err
	}
	index, err := v1.ParseIndexManifest(io.LimitReader(file, maxManifestSize))
	if err != nil {
		return v1.Descriptor{}, err
	}
	for _, d := range index.Manifests {
		if l.files[blobPrefix+d.Digest.Hex] != nil {
			return d, nil
		}
	}
	return v1.Descriptor{}, errors.New("it lacks its manifest")
}

func (l *Layout) open(name string) (io.Reader, error) {
	file := l.files[name]
	if file == nil {
		return nil, fmt.Errorf("it lacks %s", name)
	}
	return io.NewSectionReader(file, 0, file.Size()), nil
}

// Open returns a new reader of a blob.
func (l *Layout) Open(d v1.Descriptor) (io.Reader, error) { return l.open(blobPrefix + d.Digest.Hex) }

// Document returns a manifest or an index.
func (l *Layout) Document(d v1.Descriptor) ([]byte, error) {
	file, err := l.Open(d)
	if err != nil {
		return nil, err
	}
	return io.ReadAll(io.LimitReader(file, maxManifestSize))
}

// Layers lists the hex digests of the image's layers.
func (l *Layout) Layers() (digests []string) {
	for _, layer := range l.Blobs[1:] {
		digests = append(digests, layer.Digest.Hex)
	}
	return digests
}

// Without returns the archive less some layers, for a runtime that has them.
func (l *Layout) Without(layers []string) io.Reader {
	var pieces []io.Reader
	var from int64
	for _, e := range l.entries {
		if slices.Contains(layers, strings.TrimPrefix(e.name, blobPrefix)) {
			pieces, from = append(pieces, io.NewSectionReader(l.archive, from, e.start-from)), e.end
		}
	}
	return io.MultiReader(append(pieces, io.NewSectionReader(l.archive, from, l.archive.Size()-from))...)
}
