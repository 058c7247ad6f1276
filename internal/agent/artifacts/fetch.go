package artifacts

import (
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"os"
	"sync"
	"time"

	"github.com/slipway-k8s/slipway/internal/agent/containerd"
	"github.com/slipway-k8s/slipway/internal/agent/hostfs"
	"github.com/slipway-k8s/slipway/internal/artifact/download"
	"github.com/slipway-k8s/slipway/internal/model/agentapi"
	"github.com/slipway-k8s/slipway/internal/model/layout"
	"github.com/slipway-k8s/slipway/internal/model/release"
)

// downloadsDir holds what a host is pulling. A later run goes on from what is there.
const downloadsDir = layout.Agents + "/downloads"

// Downloads fetches binaries, and remembers the files that it has completed. They stay until Clear, since one
// archive has several binaries.
type Downloads struct{ files sync.Map }

// Clear removes the completed downloads, and any that has been unfinished for a day.
func (d *Downloads) Clear() {
	for name := range d.files.Range {
		_ = os.Remove(name.(string)) // it only takes up room
	}
	for _, unfinished := range hostfs.OlderThan(24*time.Hour, downloadsDir+"/*") {
		_ = os.Remove(unfinished)
	}
}

// reporting says how far a download has come, once a second.
func reporting(a release.Artifact, report func(string)) download.Watcher {
	var last time.Time
	return download.Watcher{
		Waiting: func(message string) { report(a.Name + ": " + message) },
		Progress: func(have, total int64) {
			if time.Since(last) >= time.Second {
				last = time.Now()
				report(fmt.Sprintf("pulling %s: %d of %d MiB", a.Name, have>>20, max(have, total)>>20))
			}
		},
	}
}

// FetchBinary downloads a binary. The binary gets its name only if its digest is right.
func (d *Downloads) FetchBinary(ctx context.Context, req agentapi.FetchRequest, report func(string)) error {
	if err := os.MkdirAll(downloadsDir, 0o755); err != nil {
		return err
	}
	client := download.New(req.From.Access)
	defer client.Close()
	file, err := client.File(ctx, req.From.Source, req.From.Checksum, downloadsDir, reporting(req.Artifact, report))
	if err != nil {
		return err
	}
	defer file.Close()
	d.files.Store(file.Name(), nil)
	store := func(name string, program io.Reader) error {
		return storeBinary(req.Path, name, req.Artifact.Digest, program)
	}
	if req.From.Archive {
		return download.Unpack(file, []string{req.Artifact.Name}, store)
	}
	return store(req.Artifact.Name, file)
}

// FetchImage pulls the layers of an image that the runtime lacks, and imports the image.
func (i *Installer) FetchImage(ctx context.Context, req agentapi.FetchRequest, report func(string)) error {
	load := func(image release.Artifact, archive io.Reader) error { return i.PutCheckedImage(ctx, image, archive) }
	return PullArchive(ctx, req, report, i.Runtime, load)
}

// PullArchive pulls an image, checks every part against its digest, and hands it to load as an OCI archive. Unless
// has is nil, the archive leaves out the layers which that runtime already has.
func PullArchive(
	ctx context.Context, req agentapi.FetchRequest, report func(string), has *containerd.Client,
	load func(release.Artifact, io.Reader) error,
) error {
	if err := os.MkdirAll(downloadsDir, 0o755); err != nil {
		return err
	}
	client, watcher := download.New(req.From.Access), reporting(req.Artifact, report)
	defer client.Close()
	image, err := client.Image(ctx, req.From.Source, req.From.Checksum, req.Artifact.Arch, watcher)
	if err != nil {
		return err
	}
	if image.ID() != req.Artifact.Digest {
		return fmt.Errorf("%s has the ID %s, and should have %s", req.From.Source, image.ID(), req.Artifact.Digest)
	}
	if has != nil {
		present, err := has.HasLayers(ctx, image.Layers())
		if err != nil {
			return err
		}
		image.Omit(present)
	}
	archive, err := os.CreateTemp(downloadsDir, "image-")
	if err != nil {
		return err
	}
	defer archive.Close()
	if err := os.Remove(archive.Name()); err != nil {
		return err
	}
	hash := sha256.New()
	if err := client.WriteArchive(ctx, image, req.Artifact.Ref(), io.MultiWriter(archive, hash), downloadsDir, watcher); err != nil {
		return err
	}
	if _, err := archive.Seek(0, io.SeekStart); err != nil {
		return err
	}
	req.Artifact.Blob.Digest = fmt.Sprintf("%x", hash.Sum(nil))
	return load(req.Artifact, archive)
}
