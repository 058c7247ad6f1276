package main

import (
	"archive/tar"
	"bytes"
	"io"
	"maps"
	"os"
	"runtime"
	"slices"
	"strings"
	"sync"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
)

// A standIn is an image that is made here, under the name of a published one that the lab cannot pull.
type standIn struct {
	ref             string
	layers          []layer
	entrypoint, cmd []string
}

// A layer is made once, when the first image needs it.
type layer func() (v1.Layer, error)

// tarLayer has the files of an archive.
func tarLayer(archive string) layer {
	return sync.OnceValues(func() (v1.Layer, error) { return tarball.LayerFromFile(archive, tarball.WithCompressedCaching) })
}

// appletFolder has busybox's commands. It comes last in the search path, so that any real program wins.
const appletFolder = "/usr/local/applets"

// writeStandIns makes one archive, in which the images share their layers.
func writeStandIns(archive string, standIns []standIn) error {
	images := map[name.Reference]v1.Image{}
	for _, s := range standIns {
		tag, err := name.NewTag(s.ref)
		if err != nil {
			return err
		}
		image, err := mutate.ConfigFile(empty.Image, &v1.ConfigFile{
			OS: "linux", Architecture: runtime.GOARCH, RootFS: v1.RootFS{Type: "layers"},
			// The author gives each name an ID of its own, by which a pod's status tells them apart.
			Author: s.ref,
			Config: v1.Config{
				Entrypoint: s.entrypoint, Cmd: s.cmd,
				Env: []string{"PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin:" + appletFolder},
			},
		})
		if err != nil {
			return err
		}
		for _, made := range s.layers {
			l, err := made()
			if err != nil {
				return err
			}
			if image, err = mutate.AppendLayers(image, l); err != nil {
				return err
			}
		}
		images[tag] = image
	}
	return tarball.MultiRefWriteToFile(archive, images)
}

// An item is what a layer has at one path.
type item struct {
	kind byte
	mode int64
	// A file has the content of source, or else text. A link leads to target.
	source, text, target string
}

func program(source string) item { return item{kind: tar.TypeReg, mode: 0o755, source: source} }
func copied(source string) item  { return item{kind: tar.TypeReg, mode: 0o644, source: source} }
func written(text string) item   { return item{kind: tar.TypeReg, mode: 0o644, text: text} }
func linkTo(target string) item  { return item{kind: tar.TypeSymlink, mode: 0o777, target: target} }
func folder(mode int64) item     { return item{kind: tar.TypeDir, mode: mode} }

// contents are a layer's items, by their absolute paths.
type contents map[string]item

func (c contents) layer() layer { return sync.OnceValues(c.pack) }

func (c contents) pack() (v1.Layer, error) {
	var plain bytes.Buffer
	archive := tar.NewWriter(&plain)
	for _, path := range slices.Sorted(maps.Keys(c)) {
		if err := c[path].write(archive, path); err != nil {
			return nil, err
		}
	}
	if err := archive.Close(); err != nil {
		return nil, err
	}
	return tarball.LayerFromOpener(func() (io.ReadCloser, error) {
		return io.NopCloser(bytes.NewReader(plain.Bytes())), nil
	}, tarball.WithCompressedCaching)
}

func (i item) write(archive *tar.Writer, path string) (err error) {
	content := []byte(i.text)
	if i.source != "" {
		if content, err = os.ReadFile(i.source); err != nil {
			return err
		}
	}
	header := tar.Header{Name: strings.TrimPrefix(path, "/"), Typeflag: i.kind, Mode: i.mode, Linkname: i.target, Size: int64(len(content))}
	if err := archive.WriteHeader(&header); err != nil {
		return err
	}
	_, err = archive.Write(content)
	return err
}
