//go:build linux

package node

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/klauspost/compress/zstd"

	"github.com/slipway-k8s/slipway/internal/layout"
	"github.com/slipway-k8s/slipway/internal/release"
	"github.com/slipway-k8s/slipway/internal/wire"
)

// installer imports and prunes images, and lists them in the ledger.
type installer struct {
	store   *Store
	runtime *runtimeClient
}

// newInstaller returns an installer for the host that has these parts.
func newInstaller(store *Store, runtime *runtimeClient) *installer {
	return &installer{store: store, runtime: runtime}
}

// putBinary unpacks a blob into the store. It gets its name only if its digest
// is right.
func putBinary(_ context.Context, req wire.BinaryRequest, blob io.Reader) error {
	if err := os.MkdirAll(filepath.Dir(req.Path), 0o755); err != nil {
		return err
	}
	plain, err := zstd.NewReader(blob, zstd.WithDecoderConcurrency(1), zstd.IgnoreChecksum(true))
	if err != nil {
		return err
	}
	defer plain.Close()
	return writeStream(req.Path, 0o755, func(w io.Writer) error {
		hash := sha256.New()
		if _, err := plain.WriteTo(io.MultiWriter(w, hash)); err != nil {
			return err
		}
		return checkDigest(req.Artifact.Name, hash.Sum(nil), req.Artifact.Digest)
	})
}

// pinnedLabel keeps an image from the kubelet's garbage collection.
const pinnedLabel = "io.cri-containerd.pinned=pinned"

func (r *runtimeClient) ctrLine(namespace string, args ...string) []string {
	return append([]string{layout.Bin + "/" + release.Ctr, "--address", r.socket(), "--namespace", namespace}, args...)
}

func (r *runtimeClient) ctr(ctx context.Context, stdin io.Reader, namespace string, args ...string) (string, error) {
	argv := r.ctrLine(namespace, args...)
	return run(ctx, stdin, argv[0], argv[1:]...)
}

func (i *installer) putImage(ctx context.Context, image release.Artifact, blob io.Reader) error {
	if err := i.store.update(func(l *Inventory) error {
		if !slices.Contains(l.Images, image.Ref()) {
			l.Images = append(l.Images, image.Ref())
		}
		return nil
	}, nil); err != nil {
		return err
	}
	return i.runtime.importImage(ctx, layout.ImageNamespace, image, blob)
}

// importImage streams an OCI archive into containerd, pinned against the kubelet's
// garbage collection, since an air-gapped host cannot pull it again.
func (r *runtimeClient) importImage(ctx context.Context, namespace string, image release.Artifact, blob io.Reader) error {
	hash := sha256.New()
	blob = io.TeeReader(blob, hash)
	// After a power loss containerd would otherwise list an image whose files are empty.
	syncFlag := fmt.Sprint("--sync-fs=", namespace == layout.ImageNamespace)
	if _, err := r.ctr(ctx, blob, namespace, "images", "import", "--local", syncFlag, "--label", pinnedLabel, "-"); err != nil {
		// It may be listed by now, without a layer, and would pass for whole.
		if ids, _ := r.images(ctx); namespace == layout.ImageNamespace && ids[image.Ref()] == image.Digest {
			_, _ = r.ctr(ctx, nil, namespace, "images", "remove", image.Ref()) // the import's is the error to report
		}
		return fmt.Errorf("import %s: %w", image.Ref(), err)
	}
	if _, err := io.Copy(io.Discard, blob); err != nil {
		return err
	}
	if err := checkDigest(image.Ref(), hash.Sum(nil), image.Blob.Digest); err != nil {
		_, _ = r.ctr(ctx, nil, namespace, "images", "remove", image.Ref()) // the mismatch is the error to report
		return err
	}
	return nil
}

func checkDigest(what string, sum []byte, want string) error {
	if got := hex.EncodeToString(sum); got != want {
		return fmt.Errorf("%s arrived with SHA-256 %s, and should have %s", what, got, want)
	}
	return nil
}

const self = "/proc/self/exe"

func keepAgent(_ context.Context, path string) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	// A second name saves a copy, where the file system allows one.
	if program, err := os.Executable(); err == nil && os.Link(program, path) == nil {
		return syncPath(filepath.Dir(path))
	}
	return writeStream(path, 0o755, copySelf)
}

func copySelf(w io.Writer) error {
	file, err := os.Open(self)
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	_, err = io.Copy(w, file)
	return err
}

// InstallSelf moves a helper that was just uploaded to its final name, once it
// has proved that it arrived whole.
func InstallSelf(digest string) error {
	hash := sha256.New()
	if err := copySelf(hash); err != nil {
		return err
	}
	if err := checkDigest("slipway-node", hash.Sum(nil), digest); err != nil {
		return err
	}
	path, err := os.Executable()
	if err != nil {
		return err
	}
	if err := syncPath(path); err != nil {
		return err
	}
	// An upload that was cut short stays behind. A recent one may be under way.
	uploads, _ := filepath.Glob(layout.Helpers + "/*/*.tmp") // the pattern is well-formed
	for _, upload := range uploads {
		if info, err := os.Stat(upload); err == nil && upload != path && time.Since(info.ModTime()) > time.Hour {
			_ = os.Remove(upload) // it only takes up room
		}
	}
	return os.Rename(path, filepath.Join(filepath.Dir(path), "slipway-node"))
}

func storedBinaries() map[string]int64 {
	sizes := map[string]int64{}
	paths, _ := filepath.Glob(layout.Store + "/*/*") // the pattern is well-formed
	for _, path := range paths {
		if info, err := os.Stat(path); err == nil && info.Mode()&0o100 != 0 {
			sizes[path] = info.Size()
		}
	}
	return sizes
}
