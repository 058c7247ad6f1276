package bundle

import (
	"context"
	"errors"
	"fmt"
	"io"
	"runtime"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/klauspost/compress/zstd"
	"golang.org/x/sync/errgroup"

	"github.com/slipway-k8s/slipway/internal/model/release"
)

// Verify hashes the blobs of the artifacts, or all if none is named, and
// reports every one that differs from the manifest.
func (b *Bundle) Verify(ctx context.Context, artifacts ...release.Artifact) error {
	if len(artifacts) == 0 {
		artifacts = b.All()
	}
	return b.verifyEach(ctx, artifacts, b.verify)
}

func (b *Bundle) verifyEach(ctx context.Context, artifacts release.Set, verify func(context.Context, release.Artifact) error) error {
	problems := make([]error, len(artifacts))
	var group errgroup.Group
	group.SetLimit(runtime.GOMAXPROCS(0))
	for i, a := range artifacts {
		group.Go(func() error {
			problems[i] = verify(ctx, a)
			return ctx.Err()
		})
	}
	if err := group.Wait(); err != nil {
		return fmt.Errorf("verify bundle %s: %w", b.Path, err)
	}
	return errors.Join(problems...)
}

func (b *Bundle) verify(ctx context.Context, a release.Artifact) error {
	blob, err := b.Blob(a)
	if err != nil {
		return err
	}
	got, err := Identify(ctx, blob)
	if err != nil {
		return fmt.Errorf("bundle %s: read %s: %w", b.Path, a.Item(), withoutPath(err))
	}
	if got != a.Blob {
		return fmt.Errorf("bundle %s: %s is damaged (SHA-256 %.12s, expected %.12s): copy or create the bundle again",
			b.Path, a.Item(), got.Digest, a.Blob.Digest)
	}
	return nil
}

// VerifyContents does what Verify does for every item, and also looks inside each blob, as a host
// will: a program must have its digest and size, and an image its ID and the digests of its parts.
func (b *Bundle) VerifyContents(ctx context.Context) error {
	return b.verifyEach(ctx, b.All(), func(ctx context.Context, a release.Artifact) error {
		if err := b.verify(ctx, a); err != nil {
			return err
		}
		if err := b.verifyInside(ctx, a); err != nil {
			return fmt.Errorf("bundle %s: %s is not what the manifest says (%w): create the bundle again", b.Path, a.Item(), err)
		}
		return nil
	})
}

// verifyInside has nothing to do for a chart, whose digest is that of its blob.
func (b *Bundle) verifyInside(ctx context.Context, a release.Artifact) error {
	blob, err := b.Blob(a)
	switch {
	case err != nil:
		return err
	case a.Kind == release.Binary:
		return verifyProgram(ctx, blob, a)
	case a.Kind == release.Image:
		return verifyImage(ctx, blob, a)
	}
	return nil
}

func verifyProgram(ctx context.Context, blob io.Reader, a release.Artifact) error {
	plain, err := zstd.NewReader(blob, zstd.WithDecoderConcurrency(1))
	if err != nil {
		return err
	}
	defer plain.Close()
	return expectBytes(ctx, "the program", plain, release.Blob{Digest: a.Digest, Size: a.Size})
}

func verifyImage(ctx context.Context, blob *io.SectionReader, a release.Artifact) error {
	layout, err := ReadLayout(blob)
	if err != nil {
		return err
	}
	if id := layout.Blobs[0].Digest.Hex; id != a.Digest {
		return fmt.Errorf("its ID is %.12s, expected %.12s", id, a.Digest)
	}
	for _, part := range append([]v1.Descriptor{layout.Named, layout.Manifest}, layout.Blobs...) {
		content, err := layout.Open(part)
		if err != nil {
			return err
		}
		if err := expectBytes(ctx, "a part of it", content, release.Blob{Digest: part.Digest.Hex, Size: part.Size}); err != nil {
			return err
		}
	}
	return nil
}

// expectBytes reads at most one byte more than it expects.
func expectBytes(ctx context.Context, what string, content io.Reader, want release.Blob) error {
	switch got, err := Identify(ctx, io.LimitReader(content, want.Size+1)); {
	case err != nil:
		return err
	case got.Size != want.Size:
		return fmt.Errorf("%s does not have %d bytes", what, want.Size)
	case got.Digest != want.Digest:
		return fmt.Errorf("%s has the SHA-256 %.12s, expected %.12s", what, got.Digest, want.Digest)
	}
	return nil
}
