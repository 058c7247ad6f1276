package bundle

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/slipway-k8s/slipway/internal/model/release"
)

func writeTemp(t *testing.T, data []byte) string {
	path := filepath.Join(t.TempDir(), "bundle")
	check(os.WriteFile(path, data, 0o644))
	return path
}

func TestOpenExplainsWhatIsWrong(t *testing.T) {
	good := must(os.ReadFile(createFrom(t, newFixture(t))))
	archive := func(entries ...entry) string {
		var buf bytes.Buffer
		check(writeTar(t.Context(), &buf, entries))
		return writeTemp(t, buf.Bytes())
	}
	sealed := func(data []byte) string {
		return archive(bytesEntry(manifestEntry, data), bytesEntry(checksumEntry, checksumLine(data)))
	}
	edited := func(edit func(*manifest)) string {
		m := must(parseManifest(readTar(bytes.NewReader(good))[0].content))
		edit(&m)
		return sealed(must(json.Marshal(m)))
	}
	replaced := func(from, to string) string { return writeTemp(t, bytes.Replace(good, []byte(from), []byte(to), 1)) }
	pipe := filepath.Join(t.TempDir(), "pipe")
	check(syscall.Mkfifo(pipe, 0o600))

	for name, c := range map[string]struct{ path, want string }{
		"absent":         {filepath.Join(t.TempDir(), "none"), "no such file"},
		"folder":         {t.TempDir(), "is a folder"},
		"pipe":           {pipe, "not a regular file"},
		"empty":          {writeTemp(t, nil), "not a Slipway bundle"},
		"text":           {writeTemp(t, bytes.Repeat([]byte("text\n"), 500)), "not a Slipway bundle"},
		"another tar":    {archive(bytesEntry("index.json", nil)), "not a Slipway bundle"},
		"newer":          {sealed([]byte(`{"format": 3, "artifacts": "elsewhere"}`)), "has format 3"},
		"no format":      {sealed([]byte(`{}`)), "no format number"},
		"no version":     {sealed([]byte(`{"format": 1}`)), "names no Kubernetes version"},
		"huge manifest":  {sealed(make([]byte, maxManifestSize+1)), "over the limit"},
		"broken JSON":    {replaced(`"format":`, `"format"!`), "manifest is damaged"},
		"changed value":  {replaced("v1.34.3", "v1.34.4"), "checksum does not match"},
		"broken header":  {replaced(blobPrefix, strings.ToUpper(blobPrefix)), "file is damaged"},
		"no blobs":       {edited(func(*manifest) {}), "binary kubelet 1.34.3 for amd64 is missing"},
		"path as a name": {edited(func(m *manifest) { m.Artifacts[0].Name = "../x" }), "not a valid name"},
		"short digest":   {edited(func(m *manifest) { m.Artifacts[0].Digest = "ab" }), "not a SHA-256 digest"},
		"unknown kind":   {edited(func(m *manifest) { m.Artifacts[0].Kind = "chart" }), `unknown kind "chart"`},
		"duplicate":      {edited(func(m *manifest) { m.Artifacts[1] = m.Artifacts[0] }), "listed twice"},
	} {
		t.Run(name, func(t *testing.T) {
			_, err := Open(c.path)
			wantError(t, err, "bundle "+c.path+": ", c.want)
		})
	}
}

func TestOpenNoticesACutAnywhere(t *testing.T) {
	const block, trailer = 512, 1024
	path := createFrom(t, newFixture(t))
	for size := must(os.Stat(path)).Size() - trailer - block; size >= block; size -= block / 2 {
		check(os.Truncate(path, size))
		if _, err := Open(path); !errors.Is(err, errTruncated) {
			t.Fatalf("cut at %d bytes: got %v, want it called truncated", size, err)
		}
	}
}

func TestVerifyNamesEveryDamagedArtifact(t *testing.T) {
	path := createFrom(t, newFixture(t))
	b := openBundle(t, path)
	check(b.Verify(t.Context()))

	data := must(os.ReadFile(path))
	for _, name := range []string{release.Runc, release.Etcd} {
		data[b.offsets[find(t, b, name).Blob]+10] ^= 1
	}
	check(os.WriteFile(path, data, 0o644))

	wantError(t, b.Verify(t.Context()), path, "binary runc 1.4.4 for amd64 is damaged", "image etcd 3.6.17 for amd64 is damaged")
	if err := b.Verify(t.Context(), find(t, b, release.Kubelet)); err != nil {
		t.Errorf("verifying an intact artifact alone: %v", err)
	}
	stranger := release.Artifact{Kind: release.Binary, Name: "crictl", Version: "1.0.0", Arch: "amd64"}
	wantError(t, b.Verify(t.Context(), stranger), path, "does not hold binary crictl")
}

func TestVerifyStopsWithItsContext(t *testing.T) {
	b := openBundle(t, createFrom(t, newFixture(t)))
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if err := b.Verify(ctx); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v, want the context's error", err)
	}
}

func TestBlobsAreReadConcurrently(t *testing.T) {
	b := openBundle(t, createFrom(t, newFixture(t)))
	var readers sync.WaitGroup
	for _, a := range slices.Repeat(b.Artifacts, 4) {
		readers.Go(func() {
			got := newDigester()
			must(io.CopyBuffer(got, must(b.Blob(a)), make([]byte, 7)))
			if got.blob() != a.Blob {
				t.Errorf("%s: read %v, want %v", a.Name, got.blob(), a.Blob)
			}
		})
	}
	readers.Wait()
}

func TestVerifyContentsFindsAWrongDigestBehindAWholeBlob(t *testing.T) {
	b := openBundle(t, createFrom(t, newFixture(t)))
	check(b.VerifyContents(t.Context()))

	wrong := b.Contents
	wrong.Artifacts = slices.Clone(b.Artifacts)
	blobs := map[string][]byte{}
	for i, a := range wrong.Artifacts {
		data := must(io.ReadAll(must(b.Blob(a))))
		switch a.Name {
		case release.Runc, release.Etcd:
			a.Digest = strings.Repeat("0", 64)
		case release.Kubelet:
			a.Size--
		case release.Pause:
			layout := must(b.Layout(a))
			_, offset, _ := layout.files[blobPrefix+layout.Layers()[0]].Outer()
			data[offset] ^= 1
			a.Blob.Digest = fmt.Sprintf("%x", sha256.Sum256(data))
		}
		wrong.Artifacts[i], blobs[a.Name] = a, data
	}
	path := filepath.Join(t.TempDir(), "wrong")
	check(Write(t.Context(), path, wrong, func(a release.Artifact) (io.ReadCloser, error) {
		return io.NopCloser(bytes.NewReader(blobs[a.Name])), nil
	}))
	b = openBundle(t, path)
	check(b.Verify(t.Context()))
	wantError(t, b.VerifyContents(t.Context()), "binary runc 1.4.4 for amd64 is not what", "image etcd 3.6.17 for amd64 is not what",
		"binary kubelet 1.34.3 for amd64 is not what", "image pause")
}
