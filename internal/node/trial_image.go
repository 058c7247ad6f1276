//go:build linux

package node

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
	"path/filepath"
	"slices"
	"strings"

	"github.com/klauspost/compress/zstd"

	"github.com/slipway-k8s/slipway/internal/release"
	"github.com/slipway-k8s/slipway/internal/wire"
)

// imageBin is where upstream's images have their programs. Those are linked statically, and so need nothing else of the image.
const imageBin = "usr/local/bin"

// prepareUnpacked makes dir the root for a program that is taken out of its image, on a host that has no runtime yet.
func prepareUnpacked(ctx context.Context, dir string, trial wire.Trial, blob io.Reader) ([]string, error) {
	// Programs are told to write to /dev/null, for which a plain file does.
	for _, f := range append(trial.Files, wire.File{Path: os.DevNull}) {
		name := filepath.Join(dir, path.Join("/", f.Path))
		if err := errors.Join(os.MkdirAll(filepath.Dir(name), 0o700), os.WriteFile(name, f.Content, 0o600)); err != nil {
			return nil, err
		}
	}
	program := "/" + path.Base(trial.Command[0])
	argv := append([]string{program}, trial.Command[1:]...)
	unpack := func(image release.Artifact, archive io.Reader) error {
		return unpackProgram(image, archive, dir+program)
	}
	if trial.From != nil {
		return argv, pullArchive(ctx, wire.FetchRequest{Artifact: trial.Artifact, From: *trial.From}, func(string) {}, nil, unpack)
	}
	return argv, unpack(trial.Artifact, blob)
}

// unpackProgram writes the program of that name from an OCI archive. It fails unless the archive has the image's digest.
func unpackProgram(image release.Artifact, archive io.Reader, program string) error {
	hash := sha256.New()
	archive = io.TeeReader(archive, hash)
	if err := eachEntry(archive, func(_ *tar.Header, blob io.Reader) error { return unpackLayer(blob, program) }); err != nil {
		return fmt.Errorf("unpack %s: %w", image.Ref(), err)
	}
	if _, err := io.Copy(io.Discard, archive); err != nil {
		return err
	}
	if err := checkDigest(image.Ref(), hash.Sum(nil), image.Blob.Digest); err != nil {
		return err
	}
	if !exists(program) {
		return fmt.Errorf("%s has no /%s/%s", image.Ref(), imageBin, filepath.Base(program))
	}
	return nil
}

// unpackLayer also writes the files whose names begin with the program's, since etcd's has been a link to one with a version.
// All go into the program's folder, whatever path a link has.
func unpackLayer(blob io.Reader, program string) error {
	layer, err := openLayer(blob)
	if layer == nil || err != nil {
		return err
	}
	defer layer.Close()
	dir, name := filepath.Split(program)
	belongs := func(base string) bool { return base == name || strings.HasPrefix(base, name+"-") }
	return eachEntry(layer, func(entry *tar.Header, content io.Reader) error {
		base, target := path.Base(entry.Name), path.Base(entry.Linkname)
		switch {
		case path.Dir(path.Join("/", entry.Name)) != "/"+imageBin || !belongs(base):
			return nil
		case entry.Typeflag == tar.TypeReg:
			return writeStream(dir+base, 0o755, func(w io.Writer) error {
				_, err := io.Copy(w, content)
				return err
			})
		case slices.Contains([]byte{tar.TypeLink, tar.TypeSymlink}, entry.Typeflag) && belongs(target):
			return os.Symlink(target, dir+base)
		}
		return nil
	})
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
