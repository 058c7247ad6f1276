package resolve

import (
	"bytes"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/validate"

	"github.com/slipway-k8s/slipway/internal/artifact/bundle"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile"
	"github.com/slipway-k8s/slipway/internal/model/release"
	"github.com/slipway-k8s/slipway/test/fakes/resolvetest"
)

var (
	previous = release.Version{Major: 1, Minor: 33, Patch: 4}
	chart    = resolvetest.Gzip([]byte("a chart"))
)

// packed makes a bundle for an upgrade on two architectures, with a chart, an add-on's
// image, and a service's that is built for one and named by its digest.
func (w *world) packed() (*clusterfile.Cluster, Order) {
	w.Publish(resolvetest.V133, builds)
	w.PublishChart("web", "1.2.3", chart)
	w.PublishImage("team/web", "1", builds, resolvetest.Arches...)
	digest := w.PublishImage("team/agent", "1", builds, "amd64")
	c := w.cluster(fmt.Sprintf("bundles: [all]\naddons: [{name: web, chart: 'oci://%s/charts/web:1.2.3'}]\nservices: [{name: agent, image: '%[1]s/team/agent:1@%s'}]", w.Host, digest))
	order := Order{From: previous, Arches: resolvetest.Arches, AddonImages: []string{w.Host + "/team/web:1"}}
	s := w.start(OpenToPack, c)
	contents, leftOut, err := s.Gather(w.Context(), order)
	check(err)
	if want := "image " + w.Host + "/team/agent@" + digest + " for arm64"; !slices.Equal(leftOut, []string{want}) {
		w.Errorf("left out %q, want %q", leftOut, want)
	}
	check(s.Write(w.Context(), c.Bundles[0], contents))
	return c, order
}

func TestOneBundleHasAllThatAFileNeeds(t *testing.T) {
	w := newWorld(t)
	c, order := w.packed()
	w.newCache()
	w.Forget()
	s := w.start(Open, c)
	catalog, target, err := s.Choose(t.Context(), amd64)
	check(err)
	for _, arch := range resolvetest.Arches {
		if missing := append(target.Artifacts.Missing(arch), catalog[previous].Missing(arch)...); len(missing) > 0 {
			t.Errorf("%s lacks %v", arch, missing)
		}
	}
	if steps := must(catalog.EtcdSteps("3.5.24", target.Artifacts.Version(release.Etcd))); len(steps) != 1 || len(steps[0]) != 2 {
		t.Errorf("etcd's steps are %v", steps)
	}
	extraImages := must(s.ExtraImages(order.AddonImages))
	if len(extraImages.Carried) != 3 || !extraImages.Whole || !bytes.Equal(must(s.Chart(t.Context(), c.Addons[0].Chart)), chart) {
		t.Errorf("the chart, or an image, is missing from %+v", extraImages)
	}
	check(s.Prepare(t.Context(), append(catalog.All(), extraImages.Carried...)))

	again, packer := filepath.Join(w.dir, "again"), w.start(OpenToPack, c)
	order.Arches = []string{"amd64"}
	contents, _, err := packer.Gather(t.Context(), order)
	check(err)
	check(packer.Write(t.Context(), again, contents))
	narrower := must(bundle.Open(again))
	defer narrower.Close()
	if err := narrower.Verify(t.Context()); err != nil || !slices.Equal(narrower.Arches(), order.Arches) {
		t.Errorf("a bundle made from the bundle is for %v (%v)", narrower.Arches(), err)
	}
	w.wantQuiet("a file with its bundle")
	if left := must(os.ReadDir(os.Getenv("SLIPWAY_CACHE"))); len(left) > 0 {
		t.Errorf("the cache has %v", left)
	}

	data := must(os.ReadFile(c.Bundles[0]))
	data[bytes.Index(data, chart)+len(chart)/2] ^= 1
	check(os.WriteFile(c.Bundles[0], data, 0o600))
	_, err = w.start(Open, c).Chart(t.Context(), c.Addons[0].Chart)
	wantError(t, err, "web:1.2.3 is damaged")
}

func TestPushFillsARegistryThatCanStandInForUpstream(t *testing.T) {
	w := newWorld(t)
	c, _ := w.packed()
	var uploads atomic.Int32
	inner := registry.New(registry.Logger(log.New(io.Discard, "", 0)))
	server := httptest.NewServer(http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodPatch {
			uploads.Add(1)
		}
		inner.ServeHTTP(rw, r)
	}))
	defer server.Close()
	b, prefix := must(bundle.Open(c.Bundles[0])), server.Listener.Addr().String()+"/inside"
	defer b.Close()
	var pushed []Pushed
	check(Push(t.Context(), c, []*bundle.Bundle{b}, "http://"+prefix, func(p Pushed) { pushed = append(pushed, p) }))
	if len(pushed) != 2*7+3 || !slices.Contains(pushed, Pushed{w.Host + "/team/web:1", prefix + "/team/web:1"}) {
		t.Errorf("pushed %v", pushed)
	}
	for _, arch := range resolvetest.Arches {
		image := must(remote.Image(must(name.ParseReference(prefix+"/coredns/coredns:v1.12.0")), remote.WithPlatform(v1.Platform{OS: "linux", Architecture: arch})))
		if err := validate.Image(image); err != nil || must(image.ConfigName()).Hex != resolvetest.Sum(builds.Image("coredns", arch).Config) {
			t.Errorf("CoreDNS for %s is another image (%v)", arch, err)
		}
	}
	first := uploads.Swap(0)
	check(Push(t.Context(), c, []*bundle.Bundle{b}, prefix, func(Pushed) {}))
	if first == 0 || uploads.Load() > 0 {
		t.Errorf("the first push sent %d blobs, and the second %d", first, uploads.Load())
	}

	w.newCache()
	w.Forget()
	inside := w.cluster("")
	inside.Artifacts.ImageRepository = "http://" + prefix
	s, _, err := w.install(inside, amd64)
	check(err)
	got := must(s.Chart(t.Context(), clusterfile.Chart{Repository: "oci://" + prefix + "/charts", Name: "web", Version: "1.2.3"}))
	if !bytes.Equal(got, chart) || len(w.Requests("/v2/")) > 0 {
		t.Error("the registry did not serve all")
	}
}
