package resolve

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"

	"github.com/slipway-k8s/slipway/internal/artifact/bundle"
	"github.com/slipway-k8s/slipway/internal/artifact/cache"
	"github.com/slipway-k8s/slipway/internal/artifact/download"
	"github.com/slipway-k8s/slipway/internal/model/release"
)

// file gets an artifact that upstream publishes as a file. With whole, its blob must be intact too.
func (u *upstream) file(ctx context.Context, want release.Artifact, whole bool) (cache.Entry, error) {
	from := u.sites.File(want.Name, want.Version, want.Arch)
	defer u.exclude(from.URL)()
	usable := func(e cache.Entry) bool { return fits(e, want) && (!whole || u.cache.Intact(ctx, e.Stored)) }
	if entry, found := u.cache.Find(func(e cache.Entry) bool { return e.Source == from.URL && usable(e) }); found {
		return entry, nil
	}
	if err, failed := u.failed.Load(from.URL); failed { // for another of its members
		return cache.Entry{}, err.(error)
	}
	if err := u.report(fmt.Sprintf("%s (%s)", path.Base(from.URL), want.Version), func(w download.Watcher) error {
		checksum, err := u.client.Checksum(ctx, from.URL, from.Checksums, w)
		if err != nil {
			return err
		}
		if known, found := u.cache.Find(func(e cache.Entry) bool { return e.Checksum == checksum && usable(e) }); found {
			known.Source = from.URL
			return u.cache.Put(known)
		}
		file, err := u.client.File(ctx, from.URL, checksum, u.cache.Partial(), w)
		if err != nil {
			return err
		}
		defer file.Close()
		defer os.Remove(file.Name())
		if err := u.keep(ctx, file, from.Members, cache.Entry{Source: from.URL, Checksum: checksum, Artifact: want}); err != nil {
			return fmt.Errorf("unpack %s: %w", from.URL, err)
		}
		return nil
	}); err != nil {
		u.failed.Store(from.URL, err)
		return cache.Entry{}, err
	}
	entry, _ := u.cache.Find(func(e cache.Entry) bool { return e.Source == from.URL && e.Artifact.Item() == want.Item() })
	if !fits(entry, want) {
		return entry, mismatch{want, from.URL, entry.Artifact.Digest}
	}
	return entry, nil
}

// keep packs each program of a download as a bundle would have it.
func (u *upstream) keep(ctx context.Context, file io.Reader, members []string, e cache.Entry) error {
	if e.Artifact.Kind == release.Image {
		return u.keepEtcd(ctx, file, members, e)
	}
	pack := func(name string, program io.Reader) (err error) {
		var plain release.Blob
		if e.Stored, err = u.cache.Store(func(w io.Writer) (err error) {
			plain, err = bundle.PackBinary(ctx, w, program)
			return err
		}); err != nil {
			return err
		}
		e.Artifact.Name, e.Artifact.Digest, e.Artifact.Size, e.Artifact.Blob = name, plain.Digest, plain.Size, e.Stored
		return u.cache.Put(e)
	}
	if members == nil {
		return pack(e.Artifact.Name, file)
	}
	return download.Unpack(file, members, pack)
}

// keepEtcd makes an image of etcd's own release, whose programs are static.
func (u *upstream) keepEtcd(ctx context.Context, file io.Reader, members []string, e cache.Entry) error {
	dir, err := os.MkdirTemp(u.cache.Partial(), "etcd-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	var programs []bundle.File
	if err := download.Unpack(file, members, func(name string, program io.Reader) error {
		saved, err := os.Create(filepath.Join(dir, name))
		if err != nil {
			return err
		}
		programs = append(programs, bundle.File{Path: "/usr/local/bin/" + name, Source: saved.Name()})
		_, err = io.Copy(saved, program)
		return errors.Join(err, saved.Close())
	}); err != nil {
		return err
	}
	image := bundle.Image{Ref: e.Artifact.Ref(), Arch: e.Artifact.Arch, Layers: [][]bundle.File{programs}}
	if e.Stored, err = u.cache.Store(func(w io.Writer) (err error) {
		e.Artifact.Digest, err = image.WriteArchive(ctx, w, dir)
		return err
	}); err != nil {
		return err
	}
	e.Artifact.Blob = e.Stored
	return u.cache.Put(e)
}
