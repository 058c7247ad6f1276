package bundle

import (
	"archive/tar"
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"

	"github.com/slipway-k8s/slipway/internal/model/release"
)

// Bundle is an open bundle file. Its methods are safe for concurrent use.
type Bundle struct {
	Path string
	Contents

	file    *os.File
	offsets map[release.Blob]int64
}

var (
	errNotBundle = errors.New("not a Slipway bundle: make one with `slipway bundle create`")
	errTruncated = errors.New("the file is truncated: copy or create it again")
)

// Open reads the manifest and finds the blobs. It reads none of their content.
func Open(path string) (*Bundle, error) {
	b := &Bundle{Path: path, offsets: map[release.Blob]int64{}}
	if err := b.open(); err != nil {
		return nil, fmt.Errorf("bundle %s: %w", path, withoutPath(err))
	}
	return b, nil
}

func (b *Bundle) open() error {
	// Opening a named pipe would block, so look first.
	info, err := os.Stat(b.Path)
	switch {
	case err != nil:
		return err
	case info.IsDir():
		return errors.New("is a folder, not a bundle file: pack a folder of binaries with `slipway bundle create --from-binaries`")
	case !info.Mode().IsRegular():
		return errors.New("is not a regular file")
	}
	if b.file, err = os.Open(b.Path); err != nil {
		return err
	}
	archive := tar.NewReader(b.file)
	if err = b.readManifest(archive); err == nil {
		err = b.findBlobs(archive)
	}
	if err != nil {
		b.file.Close()
	}
	return err
}

func (b *Bundle) readManifest(archive *tar.Reader) error {
	header, err := archive.Next()
	if _, unreadable := errors.AsType[*fs.PathError](err); unreadable {
		return err
	}
	if err != nil || header.Name != manifestEntry {
		return errNotBundle
	}
	if header.Size > maxManifestSize {
		return fmt.Errorf("its manifest has %d bytes, over the limit of %d", header.Size, maxManifestSize)
	}
	data, err := io.ReadAll(archive)
	if err != nil {
		return archiveError(err)
	}
	if err := checkFormat(data); err != nil {
		return err
	}

	if header, err = archive.Next(); err != nil {
		return archiveError(err)
	}
	checksum, err := io.ReadAll(io.LimitReader(archive, 1024))
	if err != nil {
		return archiveError(err)
	}
	if header.Name != checksumEntry || !bytes.Equal(checksum, checksumLine(data)) {
		return errors.New("its manifest is damaged: the checksum does not match")
	}

	m, err := parseManifest(data)
	if err != nil {
		return fmt.Errorf("its manifest is invalid: %w", err)
	}
	b.Contents = m.Contents
	return nil
}

// findBlobs walks the headers. The tar reader seeks over the content, and
// leaves the file at the start of it after each header.
func (b *Bundle) findBlobs(archive *tar.Reader) error {
	for {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			return archiveError(err)
		}
		digest, isBlob := strings.CutPrefix(header.Name, blobPrefix)
		if !isBlob || header.Typeflag != tar.TypeReg {
			continue
		}
		offset, err := b.file.Seek(0, io.SeekCurrent)
		if err != nil {
			return err
		}
		b.offsets[release.Blob{Digest: digest, Size: header.Size}] = offset
	}
	for _, a := range b.All() {
		if _, ok := b.offsets[a.Blob]; !ok {
			return fmt.Errorf("%s is missing: %w", a.Item(), errTruncated)
		}
	}
	return nil
}

// Blob returns a new reader of the artifact's stored bytes, valid until Close.
// It does not check them: the receiver does, or Verify.
func (b *Bundle) Blob(a release.Artifact) (*io.SectionReader, error) {
	offset, ok := b.offsets[a.Blob]
	if !ok {
		return nil, fmt.Errorf("bundle %s does not hold %s", b.Path, a.Item())
	}
	return io.NewSectionReader(b.file, offset, a.Blob.Size), nil
}

// Close releases the file.
func (b *Bundle) Close() error { return b.file.Close() }

func archiveError(err error) error {
	switch {
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF):
		return errTruncated
	case errors.Is(err, tar.ErrHeader):
		return fmt.Errorf("the file is damaged: %w", err)
	}
	return err
}

// withoutPath keeps only the cause of a file error, for a message that names
// the file already.
func withoutPath(err error) error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		return pathErr.Err
	}
	return err
}
