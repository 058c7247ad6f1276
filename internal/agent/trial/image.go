package trial

import (
	"archive/tar"
	"bufio"
	"bytes"
	"compress/gzip"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"path"

	"github.com/klauspost/compress/zstd"

	"github.com/slipway-k8s/slipway/internal/agent/artifacts"
	"github.com/slipway-k8s/slipway/internal/agent/hostfs"
	"github.com/slipway-k8s/slipway/internal/model/agentapi"
	"github.com/slipway-k8s/slipway/internal/model/release"
)

// imageBin is where upstream's images have their programs.
const imageBin = "/usr/local/bin"

// prepareUnpacked makes dir the root of an image's program, on a host that has no runtime yet.
func prepareUnpacked(ctx context.Context, dir string, trial agentapi.Trial, blob io.Reader) ([]string, error) {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return nil, err
	}
	defer root.Close()
	unpack := func(image release.Artifact, archive io.Reader) error { return unpackImage(root, image, archive) }
	if err := loadImage(ctx, trial, blob, unpack); err != nil {
		return nil, err
	}
	// Programs are told to write to /dev/null, for which a plain file does.
	for _, f := range append(trial.Files, agentapi.File{Path: os.DevNull}) {
		name := inRoot(f.Path)
		if err := errors.Join(root.MkdirAll(path.Dir(name), 0o700), root.WriteFile(name, f.Content, 0o600)); err != nil {
			return nil, err
		}
	}
	return append([]string{path.Join(imageBin, path.Base(trial.Command[0]))}, trial.Command[1:]...), nil
}

// loadImage hands the trial's image to load. It pulls the image if the trial names a source, and otherwise takes blob.
func loadImage(ctx context.Context, trial agentapi.Trial, blob io.Reader, load func(release.Artifact, io.Reader) error) error {
	if trial.From == nil {
		return load(trial.Artifact, blob)
	}
	return artifacts.PullArchive(ctx, agentapi.FetchRequest{Artifact: trial.Artifact, From: *trial.From}, func(string) {}, nil, load)
}

func inRoot(name string) string { return "." + path.Join("/", name) }

// unpackImage writes the files and links of an OCI archive's layers, and fails unless the archive has the image's digest.
// It takes the layers as they come and deletes nothing, which is enough to run a program that upstream adds to a base image.
func unpackImage(root *os.Root, image release.Artifact, archive io.Reader) error {
	hash := sha256.New()
	archive = io.TeeReader(archive, hash)
	if err := eachEntry(archive, func(_ *tar.Header, blob io.Reader) error {
		layer, err := openLayer(blob)
		if layer == nil || err != nil {
			return err
		}
		defer layer.Close()
		return eachEntry(layer, func(entry *tar.Header, content io.Reader) error { return unpackEntry(root, entry, content) })
	}); err != nil {
		return fmt.Errorf("unpack %s: %w", image.Ref(), err)
	}
	if _, err := io.Copy(io.Discard, archive); err != nil {
		return err
	}
	return hostfs.CheckDigest(image.Ref(), hash.Sum(nil), image.Blob.Digest)
}

// unpackEntry skips what has no place in the root, such as a file below an absolute link or one that another layer has too.
func unpackEntry(root *os.Root, entry *tar.Header, content io.Reader) error {
	name := inRoot(entry.Name)
	_ = root.MkdirAll(path.Dir(name), 0o755)
	switch entry.Typeflag {
	case tar.TypeSymlink:
		_ = root.Symlink(entry.Linkname, name)
	case tar.TypeLink:
		_ = root.Link(inRoot(entry.Linkname), name)
	case tar.TypeReg:
		if file, err := root.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, entry.FileInfo().Mode().Perm()); err == nil {
			_, err := io.Copy(file, content)
			return errors.Join(err, file.Close())
		}
	}
	return nil
}

// openLayer returns nil for a blob that is no layer, such as a manifest.
func openLayer(blob io.Reader) (io.ReadCloser, error) {
	const tarMagic, tarMagicAt = "ustar", 257
	buffered := bufio.NewReader(blob)
	head, _ := buffered.Peek(tarMagicAt + len(tarMagic)) // a short blob is no layer, and a failed read fails the archive
	switch {
	case bytes.HasPrefix(head, []byte("\x1f\x8b")):
		return gzip.NewReader(buffered)
	case bytes.HasPrefix(head, []byte("\x28\xb5\x2f\xfd")):
		plain, err := zstd.NewReader(buffered, zstd.WithDecoderConcurrency(1))
		if err != nil {
			return nil, err
		}
		return plain.IOReadCloser(), nil
	case len(head) > tarMagicAt && string(head[tarMagicAt:]) == tarMagic:
		return io.NopCloser(buffered), nil
	}
	return nil, nil
}

func eachEntry(archive io.Reader, visit func(*tar.Header, io.Reader) error) error {
	for entries := tar.NewReader(archive); ; {
		entry, err := entries.Next()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err == nil {
			err = visit(entry, entries)
		}
		if err != nil {
			return err
		}
	}
}
