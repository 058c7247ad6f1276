package bundle

import (
	"archive/tar"
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/slipway-k8s/slipway/internal/model/state"
)

func tarOf(namesAndContents ...string) []byte {
	var out bytes.Buffer
	archive := tar.NewWriter(&out)
	for i := 0; i < len(namesAndContents); i += 2 {
		check(archive.WriteHeader(&tar.Header{Name: namesAndContents[i], Size: int64(len(namesAndContents[i+1]))}))
		must(io.WriteString(archive, namesAndContents[i+1]))
	}
	check(archive.Close())
	return out.Bytes()
}

// FuzzOpen gives the manifest its right checksum, and lets any bytes follow.
func FuzzOpen(f *testing.F) {
	digest := state.Digest([]byte("x"))
	f.Add(fmt.Sprintf(`{"format":1,"kubernetes":"v1.34.3","artifacts":[{"kind":"binary","name":"runc","version":"1.4","arch":"amd64",
		"digest":%q,"blob":{"digest":%[1]q,"size":1}}]}`, digest), tarOf(blobPrefix+digest, "x"))
	f.Fuzz(func(t *testing.T, manifest string, rest []byte) {
		head := tarOf(manifestEntry, manifest, checksumEntry, string(checksumLine([]byte(manifest))))
		b, err := Open(writeTemp(t, append(head[:len(head)-1024], rest...)))
		if err != nil {
			return
		}
		defer b.Close()
		for _, a := range b.Artifacts {
			if n := must(io.Copy(io.Discard, must(b.Blob(a)))); n != a.Blob.Size || strings.Contains(a.Name+a.Version+a.Arch, "/") {
				t.Errorf("%+v has %d bytes", a, n)
			}
		}
	})
}

func FuzzLayout(f *testing.F) {
	digest := strings.Repeat("a", 64)
	descriptor := must(json.Marshal(v1.Descriptor{Size: 2, Digest: v1.Hash{Algorithm: "sha256", Hex: digest}}))
	f.Add(fmt.Sprintf(`{"manifests":[%s]}`, descriptor), fmt.Sprintf(`{"config":%s,"layers":[%[1]s]}`, descriptor))
	f.Fuzz(func(t *testing.T, index, manifest string) {
		data := tarOf("index.json", index, blobPrefix+digest, manifest)
		l, err := ReadLayout(io.NewSectionReader(bytes.NewReader(data), 0, int64(len(data))))
		if err == nil && (l.Manifest.Digest.Hex != digest || len(l.Blobs) == 0) {
			t.Errorf("got %+v", l)
		}
	})
}

func FuzzLinkage(f *testing.F) {
	seed := filepath.Join(f.TempDir(), "program")
	fakeELF{loader: testLoader, needs: []string{"libc.so.6"}}.write(seed)
	f.Add(must(os.ReadFile(seed)))
	f.Fuzz(func(t *testing.T, program []byte) {
		l, err := readLinkage(writeTemp(t, program))
		if err == nil && (l.arch == "" || l.loader != "" && l.loader != filepath.Join("/", l.loader)) {
			t.Errorf("got %+v", l)
		}
	})
}
