package bundle

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/klauspost/compress/zstd"

	"github.com/slipway-k8s/slipway/internal/model/release"
)

func TestBinariesComeBackAsTheyWent(t *testing.T) {
	s := newFixture(t)
	b := openBundle(t, createFrom(t, s))
	if missing := b.Artifacts.Missing("amd64"); b.Kubernetes.String() != "v1.34.3" || missing != nil {
		t.Fatalf("the bundle is for %s and lacks %v", b.Kubernetes, missing)
	}
	for _, name := range release.Binaries() {
		a, want := find(t, b, name), must(os.ReadFile(filepath.Join(s.dir, name)))
		decoder := must(zstd.NewReader(must(b.Blob(a)), zstd.WithDecoderMaxWindow(8<<20)))
		got := must(io.ReadAll(decoder))
		decoder.Close()
		if !bytes.Equal(got, want) {
			t.Errorf("%s: the content differs", name)
		}
		if a.Kind != release.Binary || a.Digest != fmt.Sprintf("%x", sha256.Sum256(want)) || a.Size != int64(len(want)) {
			t.Errorf("%s is described as %+v", name, a)
		}
	}
}

func TestEqualBinariesGiveEqualBytes(t *testing.T) {
	other := newFixture(t)
	check(os.Chtimes(filepath.Join(other.dir, release.Etcd), time.Unix(1e9, 0), time.Unix(1e9, 0)))
	check(os.Chmod(filepath.Join(other.dir, release.Pause), 0o700))
	if !bytes.Equal(must(os.ReadFile(createFrom(t, newFixture(t)))), must(os.ReadFile(createFrom(t, other)))) {
		t.Error("the bundles differ")
	}
}

// loadImage reads an image's blob with go-containerregistry, and checks that
// all digests in it are true.
func loadImage(t *testing.T, b *Bundle, a release.Artifact) (ref string, img v1.Image) {
	dir := t.TempDir()
	check(os.MkdirAll(filepath.Join(dir, blobPrefix), 0o755))
	for _, f := range readTar(must(b.Blob(a))) {
		if digest, ok := strings.CutPrefix(f.Name, blobPrefix); ok && digest != fmt.Sprintf("%x", sha256.Sum256(f.content)) {
			t.Errorf("%s has other content than its name says", f.Name)
		}
		check(os.WriteFile(filepath.Join(dir, f.Name), f.content, 0o644))
	}
	index := must(layout.ImageIndexFromPath(dir))
	target := must(index.IndexManifest()).Manifests[0]
	img = must(index.Image(target.Digest))
	if id := must(img.ConfigName()).Hex; id != a.Digest {
		t.Errorf("the image's ID is %s, the artifact's digest %s", id, a.Digest)
	}
	for i, layer := range must(img.Layers()) {
		plain, _, err := v1.SHA256(must(layer.Uncompressed()))
		if want := must(img.ConfigFile()).RootFS.DiffIDs[i]; err != nil || plain != want {
			t.Errorf("layer %d hashes to %s (%v), want %s", i, plain, err, want)
		}
	}
	return target.Annotations["io.containerd.image.name"], img
}

// The paths, users and capabilities are those of upstream's build recipes, which
// the package's comment names.
func TestImagesAreLaidOutAsUpstream(t *testing.T) {
	type shape struct {
		Ref, User         string
		Entrypoint        []string
		Files, Privileged []string
	}
	const libc = testLibs + "libc.so.6"
	b := openBundle(t, createFrom(t, newFixture(t)))
	for name, want := range map[string]shape{
		release.APIServer: {
			Ref: "registry.k8s.io/kube-apiserver:v1.34.3", User: "0",
			Files: []string{testLoader, libc, "/usr/local/bin/kube-apiserver"}, Privileged: []string{"/usr/local/bin/kube-apiserver"},
		},
		release.ControllerManager: {
			Ref: "registry.k8s.io/kube-controller-manager:v1.34.3", User: "0",
			Files: []string{testLoader, libc, "/usr/local/bin/kube-controller-manager"},
		},
		release.Scheduler: {
			Ref: "registry.k8s.io/kube-scheduler:v1.34.3", User: "0",
			Files: []string{testLoader, libc, "/usr/local/bin/kube-scheduler"},
		},
		release.KubeProxy: {
			Ref: "registry.k8s.io/kube-proxy:v1.34.3", User: "0",
			Files: []string{
				testLoader, libc, testLibs + "libmnl.so.0", testLibs + "libnftables.so.1",
				"/usr/local/bin/kube-proxy", "/usr/sbin/nft",
			},
		},
		release.Etcd: {
			Ref: "registry.k8s.io/etcd:3.6.17-0", User: "0",
			Files: []string{"/usr/local/bin/etcd", "/usr/local/bin/etcdctl"},
		},
		release.CoreDNS: {
			Ref: "registry.k8s.io/coredns/coredns:v1.14.6", User: "nonroot:nonroot",
			Entrypoint: []string{"/coredns"}, Files: []string{"/coredns"}, Privileged: []string{"/coredns"},
		},
		release.Pause: {
			Ref: "registry.k8s.io/pause:3.10", User: "65535:65535",
			Entrypoint: []string{"/pause"}, Files: []string{"/pause"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			ref, img := loadImage(t, b, find(t, b, name))
			config := must(img.ConfigFile()).Config
			if !slices.Equal(config.Env, []string{"PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"}) || config.Cmd != nil {
				t.Errorf("it has the environment %q and the default command %q, which upstream's lacks", config.Env, config.Cmd)
			}
			got := shape{Ref: ref, User: config.User, Entrypoint: config.Entrypoint}
			for _, f := range readTar(mutate.Extract(img)) {
				if f.FileInfo().Mode() == 0o755 {
					got.Files = append(got.Files, "/"+f.Name)
				}
				if f.PAXRecords["SCHILY.xattr.security.capability"] != "" {
					got.Privileged = append(got.Privileged, "/"+f.Name)
				}
			}
			slices.Sort(got.Files)
			if diff := cmp.Diff(want, got); diff != "" {
				t.Errorf("(-want +got)\n%s", diff)
			}
		})
	}
}

func TestFailedCreateLeavesTheOldFileAlone(t *testing.T) {
	s := newFixture(t)
	source := must(s.scan(t.Context()))
	path := writeTemp(t, []byte("old"))

	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := Create(ctx, source, path); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v, want the context's error", err)
	}
	check(os.Remove(filepath.Join(s.dir, etcdctl)))
	_, err := Create(t.Context(), source, path)
	wantError(t, err, path, "pack etcd", "etcdctl")

	if left := must(os.ReadDir(filepath.Dir(path))); len(left) != 1 || string(must(os.ReadFile(path))) != "old" {
		t.Errorf("the folder holds %v, want only the old file as it was", left)
	}
}

func TestCreateRefusesABadDestination(t *testing.T) {
	source := must(newFixture(t).scan(t.Context()))
	dir := t.TempDir()
	_, err := Create(t.Context(), source, dir)
	wantError(t, err, "it is a folder")
	_, err = Create(t.Context(), source, filepath.Join(dir, "absent", "bundle"))
	wantError(t, err, "write to folder", "no such file")
}
