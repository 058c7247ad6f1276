package resolve

import (
	"cmp"
	"context"
	"errors"
	"io"
	"slices"

	"github.com/slipway-k8s/slipway/internal/artifact/cache"
	"github.com/slipway-k8s/slipway/internal/artifact/download"
	"github.com/slipway-k8s/slipway/internal/model/release"
)

func (u *upstream) describeImage(ctx context.Context, want release.Artifact) (entry cache.Entry, err error) {
	defer u.exclude(want.Item())()
	refs, archive := u.sites.Image(want), u.sites.File(release.Etcd, want.Version, want.Arch).URL
	stays := want.Reference == "" || want.Digest != "" // a release's tags stay where they are, and any other may have moved
	if entry, found := u.cache.Find(func(e cache.Entry) bool {
		return stays && fits(e, want) && (slices.Contains(refs, e.Source) || e.Source == archive)
	}); found {
		return entry, nil
	}
	var lack error
	err = u.report("the manifest of "+refs[0]+" for "+want.Arch, func(w download.Watcher) (err error) {
		for _, ref := range refs {
			if entry, err = u.lookUp(ctx, want, ref, w); !errors.Is(err, download.ErrNotFound) && !isMismatch(err) {
				lack = nil
				return err
			}
			lack = cmp.Or(lack, err)
		}
		if want.Name == release.Etcd && want.Reference == "" {
			return nil
		}
		return lack
	})
	if err != nil || lack == nil {
		return entry, err
	}
	// Not every patch release of etcd has an image there.
	if entry, err = u.file(ctx, want, false); err != nil {
		return entry, errors.Join(lack, err)
	}
	return entry, nil
}

func (u *upstream) lookUp(ctx context.Context, want release.Artifact, ref string, w download.Watcher) (cache.Entry, error) {
	image, err := u.client.Image(ctx, ref, "", want.Arch, w)
	if err != nil {
		return cache.Entry{}, err
	}
	entry := cache.Entry{Source: ref, Checksum: image.Checksum(), Artifact: want}
	entry.Artifact.Digest, entry.Artifact.Blob = image.ID(), release.Blob{Digest: image.Checksum(), Size: image.Size()}
	if !fits(entry, want) {
		return entry, mismatch{want, ref, image.ID()}
	}
	if known, found := u.cache.Find(func(e cache.Entry) bool { return fits(e, entry.Artifact) && e.Stored.Size > 0 }); found {
		entry.Stored = known.Stored
	}
	return entry, u.cache.Put(entry)
}

func (u *upstream) fetchImage(ctx context.Context, want release.Artifact) (cache.Entry, error) {
	entry, err := u.describeImage(ctx, want)
	if err != nil {
		return entry, err
	}
	if !slices.Contains(u.sites.Image(want), entry.Source) {
		return u.file(ctx, want, true)
	}
	err = u.report(entry.Source+" for "+want.Arch, func(w download.Watcher) error {
		image, err := u.client.Image(ctx, entry.Source, entry.Checksum, want.Arch, w)
		if err != nil {
			return err
		}
		if entry.Stored, err = u.cache.Store(func(out io.Writer) error {
			return u.client.WriteArchive(ctx, image, want.Ref(), out, u.cache.Partial(), w)
		}); err != nil {
			return err
		}
		return u.cache.Put(entry)
	})
	return entry, err
}
