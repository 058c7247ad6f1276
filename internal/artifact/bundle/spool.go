package bundle

import (
	"archive/tar"
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"hash"
	"io"
	"os"
	"time"

	"github.com/klauspost/compress/zstd"

	"github.com/slipway-k8s/slipway/internal/model/release"
)

// windowSize bounds the memory that a host needs to decompress a blob.
const windowSize = 4 << 20

// A spool holds bytes on disk between being hashed and being archived, as a
// tar header and a manifest both come before the content that they describe.
// Its file has no name, so a killed process leaves nothing behind.
type spool struct {
	file *os.File
	blob release.Blob
}

// newSpool stores in dir what fill writes.
func newSpool(dir string, fill func(io.Writer) error) (*spool, error) {
	file, err := os.CreateTemp(dir, ".slipway-spool-")
	if err != nil {
		return nil, err
	}
	stored := newDigester()
	if err = os.Remove(file.Name()); err == nil {
		err = fill(io.MultiWriter(file, stored))
	}
	if err != nil {
		file.Close()
		return nil, err
	}
	return &spool{file, stored.blob()}, nil
}

// compress writes what fill writes as a zstd stream, and identifies the plain bytes.
func compress(w io.Writer, fill func(io.Writer) error) (release.Blob, error) {
	// Every reader checks a SHA-256, so zstd's own checksum would only slow it.
	encoder, err := zstd.NewWriter(w, zstd.WithWindowSize(windowSize), zstd.WithEncoderCRC(false), zstd.WithEncoderConcurrency(1))
	if err != nil {
		return release.Blob{}, err
	}
	plain := newDigester()
	if err := fill(io.MultiWriter(encoder, plain)); err != nil {
		return release.Blob{}, err
	}
	return plain.blob(), encoder.Close()
}

func (s *spool) reader() io.Reader { return io.NewSectionReader(s.file, 0, s.blob.Size) }

func (s *spool) close() { s.file.Close() }

// digester hashes and counts what is written to it.
type digester struct {
	hash hash.Hash
	size int64
}

func newDigester() *digester { return &digester{hash: sha256.New()} }

func (d *digester) Write(p []byte) (int, error) {
	d.size += int64(len(p))
	return d.hash.Write(p)
}

func (d *digester) blob() release.Blob {
	return release.Blob{Digest: hex.EncodeToString(d.hash.Sum(nil)), Size: d.size}
}

// Identify reads a blob to its end, for its digest and size.
func Identify(ctx context.Context, content io.Reader) (release.Blob, error) {
	found := newDigester()
	_, err := io.Copy(found, contextReader{ctx, content})
	return found.blob(), err
}

// contextReader ends a long copy when its context does.
type contextReader struct {
	ctx context.Context
	r   io.Reader
}

func (c contextReader) Read(p []byte) (int, error) {
	if err := c.ctx.Err(); err != nil {
		return 0, err
	}
	return c.r.Read(p)
}

// epoch is every timestamp in a bundle, so that equal input gives equal bytes.
var epoch = time.Unix(0, 0).UTC()

// An entry is one file or folder of a tar archive.
type entry struct {
	header  tar.Header
	content io.Reader
}

func streamEntry(name string, size int64, content io.Reader) entry {
	return entry{tar.Header{Typeflag: tar.TypeReg, Name: name, Mode: 0o644, Size: size}, content}
}

func bytesEntry(name string, content []byte) entry {
	return streamEntry(name, int64(len(content)), bytes.NewReader(content))
}

func folderEntry(name string, mode int64) entry {
	return entry{tar.Header{Typeflag: tar.TypeDir, Name: name + "/", Mode: mode}, bytes.NewReader(nil)}
}

// writeTar writes the entries in order. Of several with one name, the first counts.
func writeTar(ctx context.Context, w io.Writer, entries []entry) error {
	archive := tar.NewWriter(w)
	buffer := make([]byte, 256<<10)
	written := map[string]bool{}
	for _, e := range entries {
		if written[e.header.Name] {
			continue
		}
		written[e.header.Name] = true
		e.header.ModTime = epoch
		if err := archive.WriteHeader(&e.header); err != nil {
			return err
		}
		n, err := io.CopyBuffer(archive, contextReader{ctx, e.content}, buffer)
		if errors.Is(err, tar.ErrWriteTooLong) || err == nil && n != e.header.Size {
			return fmt.Errorf("%s changed while it was being read", e.header.Name)
		}
		if err != nil {
			return err
		}
	}
	return archive.Close()
}
