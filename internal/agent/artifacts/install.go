// Package artifacts puts binaries and images on the host, from an upload or a download, and prunes them. Each is
// checked against its digest.
package artifacts

import (
	"context"
	"crypto/sha256"
	"io"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/klauspost/compress/zstd"

	"github.com/slipway-k8s/slipway/internal/agent/containerd"
	"github.com/slipway-k8s/slipway/internal/agent/hostfs"
	"github.com/slipway-k8s/slipway/internal/agent/inventory"
	"github.com/slipway-k8s/slipway/internal/model/agentapi"
	"github.com/slipway-k8s/slipway/internal/model/layout"
	"github.com/slipway-k8s/slipway/internal/model/release"
)

// Installer imports and prunes images, and lists them in the inventory.
type Installer struct {
	Store   *inventory.Store
	Runtime *containerd.Client
}

// PutBinary unpacks a blob into the store. It gets its name only if its digest
// is right.
func PutBinary(_ context.Context, req agentapi.BinaryRequest, blob io.Reader) error {
	plain, err := zstd.NewReader(blob, zstd.WithDecoderConcurrency(1), zstd.IgnoreChecksum(true))
	if err != nil {
		return err
	}
	defer plain.Close()
	return storeBinary(req.Path, req.Artifact.Name, req.Artifact.Digest, plain)
}

func storeBinary(path, name, digest string, program io.Reader) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	return hostfs.WriteStream(path, 0o755, func(w io.Writer) error {
		hash := sha256.New()
		if _, err := io.Copy(io.MultiWriter(w, hash), program); err != nil {
			return err
		}
		return hostfs.CheckDigest(name, hash.Sum(nil), digest)
	})
}

// PutImage enters an image in the inventory, and imports it from an OCI archive.
func (i *Installer) PutImage(ctx context.Context, image release.Artifact, blob io.Reader) error {
	if err := i.enter(image); err != nil {
		return err
	}
	return i.Runtime.ImportImage(ctx, layout.ImageNamespace, image, blob)
}

// PutCheckedImage is PutImage for an archive on this host whose digest has been checked.
func (i *Installer) PutCheckedImage(ctx context.Context, image release.Artifact, blob io.Reader) error {
	if err := i.enter(image); err != nil {
		return err
	}
	return i.Runtime.ImportChecked(ctx, layout.ImageNamespace, image, blob)
}

func (i *Installer) enter(image release.Artifact) error {
	return i.Store.Update(func(inv *inventory.Inventory) error {
		if !slices.Contains(inv.Images, image.Ref()) {
			inv.Images = append(inv.Images, image.Ref())
		}
		return nil
	}, nil)
}

// KeepAgent gives the running agent a lasting path, from which units can start it.
func KeepAgent(_ context.Context, path string) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	// A second name saves a copy, where the file system allows one.
	if program, err := os.Executable(); err == nil && os.Link(program, path) == nil {
		return hostfs.SyncPath(filepath.Dir(path))
	}
	return hostfs.WriteStream(path, 0o755, copySelf)
}

func copySelf(w io.Writer) error {
	file, err := os.Open("/proc/self/exe")
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	_, err = io.Copy(w, file)
	return err
}

// InstallSelf moves an agent that was just uploaded to its final name, once it
// has proved that it arrived whole.
func InstallSelf(digest string) error {
	hash := sha256.New()
	if err := copySelf(hash); err != nil {
		return err
	}
	if err := hostfs.CheckDigest("slipway-node", hash.Sum(nil), digest); err != nil {
		return err
	}
	path, err := os.Executable()
	if err != nil {
		return err
	}
	if err := hostfs.SyncPath(path); err != nil {
		return err
	}
	// An upload that was cut short stays behind. A recent one may be under way.
	for _, upload := range hostfs.OlderThan(time.Hour, layout.Agents+"/*/*.tmp*") {
		if upload != path {
			_ = os.Remove(upload) // it only takes up room
		}
	}
	return os.Rename(path, filepath.Join(filepath.Dir(path), "slipway-node"))
}

// StoredBinaries returns the size of each binary in the store, by its path.
func StoredBinaries() map[string]int64 {
	sizes := map[string]int64{}
	for _, path := range hostfs.Glob(layout.Store + "/*/*") {
		if info, err := os.Stat(path); err == nil && info.Mode()&0o100 != 0 {
			sizes[path] = info.Size()
		}
	}
	return sizes
}
