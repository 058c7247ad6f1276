package bundle

import (
	"bytes"
	"io"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/slipway-k8s/slipway/internal/model/release"
	"github.com/slipway-k8s/slipway/test/golden/released"
)

// openReleased checks that the bundle gives all that its file holds.
func openReleased(t *testing.T, name string, format int) *Bundle {
	b := openBundle(t, released.Path(name))
	if err := b.VerifyContents(t.Context()); err != nil {
		t.Error(err)
	}
	files := readTar(bytes.NewReader(released.Read(t, name)))
	released.Kept(t, files[0].content, manifest{format, b.Contents})
	for _, blob := range files[2:] {
		if !slices.ContainsFunc(b.All(), func(a release.Artifact) bool { return bytes.Equal(must(io.ReadAll(must(b.Blob(a)))), blob.content) }) {
			t.Errorf("no item has %s", blob.Name)
		}
	}
	return b
}

func TestTheReleasedFormat1OpensWhole(t *testing.T) {
	b := openReleased(t, "format-1.bundle", 1)
	if missing := b.Artifacts.Missing("amd64"); len(missing) > 0 {
		t.Errorf("it lacks %v", missing)
	}
	if b.Kubernetes.String() != "v1.34.3" || find(t, b, release.Etcd).Version != "3.6.17" || b.Whole {
		t.Errorf("got %+v", b.Contents)
	}
}

func TestTheReleasedFormat2OpensWhole(t *testing.T) {
	b := openReleased(t, "format-2.bundle", 2)
	items := map[string][]string{}
	for version, set := range b.Catalog() {
		for _, a := range set {
			items[version.String()] = append(items[version.String()], a.Name+" "+a.Version+" "+a.Arch)
		}
	}
	for _, a := range b.Extras {
		items["extras"] = append(items["extras"], string(a.Kind))
	}
	want := map[string][]string{
		"v1.33.4": {"etcd 3.5.24 amd64", "kubelet 1.33.4 amd64", "kubelet 1.33.4 arm64"},
		"v1.34.3": {"etcd 3.6.5 amd64", "kubelet 1.34.3 amd64", "kubelet 1.34.3 arm64", "etcd 3.5.32 amd64"},
		"extras":  {"image", "image", "chart"},
	}
	if diff := cmp.Diff(want, items); diff != "" || !b.Whole {
		t.Errorf("it is whole: %v; its items (-want +got):\n%s", b.Whole, diff)
	}
}
