package trial

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/klauspost/compress/zstd"

	"github.com/slipway-k8s/slipway/internal/model/release"
	"github.com/slipway-k8s/slipway/internal/model/state"
)

// tarOf takes pairs of a name and its content, which is a link's target if it starts with "->".
func tarOf(t *testing.T, pairs ...string) string {
	t.Helper()
	var archive bytes.Buffer
	w := tar.NewWriter(&archive)
	for i := 0; i < len(pairs); i += 2 {
		header, content := &tar.Header{Name: pairs[i], Size: int64(len(pairs[i+1]))}, pairs[i+1]
		if target, isLink := strings.CutPrefix(content, "->"); isLink {
			header, content = &tar.Header{Name: pairs[i], Typeflag: tar.TypeSymlink, Linkname: target}, ""
		}
		headerErr := w.WriteHeader(header)
		if _, err := io.WriteString(w, content); errors.Join(headerErr, err) != nil {
			t.Fatal(headerErr, err)
		}
	}
	if err := w.Close(); err != nil {
		t.Fatal(err)
	}
	return archive.String()
}

func TestUnpackImage(t *testing.T) {
	plain := tarOf(t, "usr/local/bin/etcdctl", "another", "./usr/local/bin/etcd", "the program", "etc/etcd", "another")
	var zipped bytes.Buffer
	zipper := gzip.NewWriter(&zipped)
	_, writeErr := io.WriteString(zipper, plain)
	encoder, err := zstd.NewWriter(nil)
	if err := errors.Join(writeErr, zipper.Close(), err); err != nil {
		t.Fatal(err)
	}
	outside := t.TempDir()
	for name, c := range map[string]struct{ layer, damage, want string }{
		"tar":           {plain, "", "the program"},
		"gzip":          {zipped.String(), "", "the program"},
		"zstd":          {string(encoder.EncodeAll([]byte(plain), nil)), "", "the program"},
		"behind a link": {tarOf(t, "usr/local/bin/etcd", "->etcd-3.6", "usr/local/bin/etcd-3.6", "the program"), "", "the program"},
		"beside paths that lead out": {
			tarOf(t, "../a", "x", "out", "->"+outside, "out/b", "x", "usr/local/bin/etcd", "the program"), "", "the program",
		},
		"damaged": {plain, "x", "arrived with SHA-256"},
	} {
		archive := tarOf(t, "index.json", "{}", "blobs/sha256/a", tarOf(t, "etc/passwd", "root"), "blobs/sha256/b", c.layer)
		image := release.Artifact{Name: release.Etcd, Blob: release.Blob{Digest: state.Digest([]byte(archive))}}
		dir := filepath.Join(outside, "root")
		mkdirErr := os.Mkdir(dir, 0o700)
		root, err := os.OpenRoot(dir)
		if err := errors.Join(mkdirErr, err); err != nil {
			t.Fatal(err)
		}
		err = unpackImage(root, image, strings.NewReader(archive+c.damage))
		got := []byte(fmt.Sprint(err))
		if err == nil {
			got, err = root.ReadFile("usr/local/bin/etcd")
		}
		if !bytes.Contains(got, []byte(c.want)) {
			t.Errorf("%s: got %q, %v", name, got, err)
		}
		if err := errors.Join(root.Close(), os.RemoveAll(dir)); err != nil {
			t.Fatal(err)
		}
		if strays, _ := os.ReadDir(outside); len(strays) > 0 {
			t.Errorf("%s: it wrote %v outside its root", name, strays)
		}
	}
}
