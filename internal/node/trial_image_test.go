//go:build linux

package node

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

	"github.com/slipway-k8s/slipway/internal/release"
	"github.com/slipway-k8s/slipway/internal/state"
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

func TestUnpackProgram(t *testing.T) {
	plain := tarOf(t, "usr/local/bin/etcdctl", "another", "./usr/local/bin/etcd", "the program", "etc/etcd", "another")
	var zipped bytes.Buffer
	zipper := gzip.NewWriter(&zipped)
	_, writeErr := io.WriteString(zipper, plain)
	encoder, err := zstd.NewWriter(nil)
	if err := errors.Join(writeErr, zipper.Close(), err); err != nil {
		t.Fatal(err)
	}
	for name, c := range map[string]struct{ layer, damage, want string }{
		"tar":             {plain, "", "the program"},
		"gzip":            {zipped.String(), "", "the program"},
		"zstd":            {string(encoder.EncodeAll([]byte(plain), nil)), "", "the program"},
		"behind a link":   {tarOf(t, "usr/local/bin/etcd", "->/usr/local/bin/etcd-3.6", "usr/local/bin/etcd-3.6", "the program"), "", "the program"},
		"a link to other": {tarOf(t, "usr/local/bin/etcd", "->/bin/sh"), "", "has no /usr/local/bin/etcd"},
		"damaged":         {plain, "x", "arrived with SHA-256"},
	} {
		archive := tarOf(t, "index.json", "{}", "blobs/sha256/a", tarOf(t, "etc/passwd", "root"), "blobs/sha256/b", c.layer)
		image := release.Artifact{Name: release.Etcd, Blob: release.Blob{Digest: state.Digest([]byte(archive))}}
		program := filepath.Join(t.TempDir(), "etcd")
		err := unpackProgram(image, strings.NewReader(archive+c.damage), program)
		got := []byte(fmt.Sprint(err))
		if err == nil {
			got, err = os.ReadFile(program)
		}
		if !bytes.Contains(got, []byte(c.want)) {
			t.Errorf("%s: got %q, %v", name, got, err)
		}
	}
}
