package resolve

import (
	"archive/tar"
	"bytes"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/klauspost/compress/zstd"

	"github.com/slipway-k8s/slipway/internal/model/clusterfile"
	"github.com/slipway-k8s/slipway/internal/model/event"
	"github.com/slipway-k8s/slipway/internal/model/release"
	"github.com/slipway-k8s/slipway/internal/model/state"
	"github.com/slipway-k8s/slipway/internal/plan"
	"github.com/slipway-k8s/slipway/test/fakes/resolvetest"
)

func must[T any](v T, err error) T {
	check(err)
	return v
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func wantError(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Errorf("got %v, want an error with %q", err, part)
		}
	}
}

const builds = resolvetest.Fake("official")

var amd64 = Situation{Arches: []string{"amd64"}}

// world is a workstation with an empty cache, and upstream.
type world struct {
	*testing.T
	*resolvetest.Site
	dir    string
	mu     sync.Mutex
	events []event.Event
}

func newWorld(t *testing.T) *world {
	w := &world{T: t, Site: resolvetest.Start(t), dir: t.TempDir()}
	w.Publish(resolvetest.V134, builds)
	w.newCache()
	t.Setenv("HOME", w.dir)
	t.Setenv("DOCKER_CONFIG", w.dir)
	return w
}

func (w *world) newCache() { w.Setenv("SLIPWAY_CACHE", w.TempDir()) }

// cluster takes more top-level keys.
func (w *world) cluster(more string) *clusterfile.Cluster {
	c := must(clusterfile.Parse(fmt.Appendf(nil, `apiVersion: slipway/v1
kind: Cluster
name: test
kubernetes: v1.34.3
nodes: [{address: 192.0.2.1, role: control-plane}]
artifacts:
  mirrors: {kubernetes: "https://%[1]s/k8s", github: "https://%[1]s/github/"}
  imageRepository: %[1]s/k8s
  caCert: %q
  credentials: [{name: "%[1]s", username: %[3]s, password: {env: PASSWORD}}]
%s`, w.Host, w.CA, resolvetest.User, more)))
	check(c.Resolve(w.dir, clusterfile.Sources{ReadFile: os.ReadFile, LookupEnv: func(name string) (string, bool) {
		return map[string]string{"PASSWORD": resolvetest.Password}[name], name == "PASSWORD"
	}}))
	return c
}

func (w *world) start(open func(*clusterfile.Cluster, event.Sink) (*Resolver, error), c *clusterfile.Cluster) *Resolver {
	s := must(open(c, func(e event.Event) {
		w.mu.Lock()
		defer w.mu.Unlock()
		w.events = append(w.events, e)
	}))
	s.upstream.client.FirstPause = time.Millisecond
	w.Cleanup(s.Close)
	return s
}

// install does what a run does before it changes hosts.
func (w *world) install(c *clusterfile.Cluster, now Situation) (*Resolver, release.Release, error) {
	s := w.start(Open, c)
	_, target, err := s.Choose(w.Context(), now)
	if err == nil {
		err = s.Prepare(w.Context(), target.Artifacts)
	}
	return s, target, err
}

func (w *world) wantQuiet(what string) {
	w.Helper()
	if requests := w.Requests(""); len(requests) > 0 {
		w.Errorf("%s made %d requests, the first for %s", what, len(requests), requests[0].Path)
	}
}

func settled(r release.Release, arches ...string) Situation {
	return Situation{arches, &state.Applied{Kubernetes: r.Kubernetes, Artifacts: r.Artifacts}, &state.Upgrade{Settled: r}}
}

func TestOfficialArtifactsAreDownloadedOnce(t *testing.T) {
	w := newWorld(t)
	layer := resolvetest.Layer("k8s/etcd", builds.Image("etcd", "amd64"))
	w.Break(layer, resolvetest.Cut)
	w.Break("/token", resolvetest.Unavailable)
	w.Break("/manifests/3.10.1", resolvetest.Unavailable)
	s, target, err := w.install(w.cluster(""), amd64)
	if missing := target.Artifacts.Missing("amd64"); err != nil || len(missing) > 0 {
		t.Fatal(err, missing)
	}
	for _, a := range target.Artifacts {
		body, blob, err := s.Blob(t.Context(), a, nil)
		check(err)
		packed := must(io.ReadAll(body))
		body.Close()
		want, intact := builds.Image(a.Name, "amd64").Config, resolvetest.Sum(packed) == blob.Digest
		if a.Kind == release.Binary {
			want = builds.Program(a.Name, "amd64")
			intact = intact && bytes.Equal(must(must(zstd.NewReader(nil)).DecodeAll(packed, nil)), want)
		}
		if a.Digest != resolvetest.Sum(want) || !intact {
			t.Errorf("%s is not what upstream has", a.Item())
		}
	}
	if asked := w.Requests(layer); len(asked) != 2 || asked[1].Range == "" {
		t.Errorf("the layer was not resumed: %v", asked)
	}
	if n, other := len(w.Requests("containerd-static")), w.Requests("arm64"); n != 2 || len(other) > 0 {
		t.Errorf("containerd's archive and checksum took %d requests, and arm64 %d", n, len(other))
	}
	if !slices.ContainsFunc(w.events, func(e event.Event) bool { return e.Kind == event.Progress && e.Bytes > 0 }) {
		t.Error("no progress was shown")
	}
	w.Forget()
	if _, again, err := w.install(w.cluster(""), amd64); err != nil || !again.Equal(target) {
		t.Errorf("the second run got other artifacts (%v)", err)
	}
	w.wantQuiet("the second run")
}

func TestARecordedClusterNeedsNoNetworkUntilItGrows(t *testing.T) {
	w := newWorld(t)
	older := resolvetest.V134
	older.Runc = "1.2.0"
	w.Publish(older, builds)
	_, target, err := w.install(w.cluster("versions: {runc: 1.2.0}"), amd64)
	check(err)
	w.newCache()
	w.Forget()
	if _, again, err := w.start(Open, w.cluster("")).Choose(t.Context(), settled(target, "amd64")); err != nil || !again.Equal(target) {
		t.Errorf("another default changed the artifacts (%v)", err)
	}
	w.wantQuiet("another workstation")

	_, wider, err := w.install(w.cluster(""), settled(target, "amd64", "arm64"))
	if runc, _ := wider.Artifacts.Find(release.Runc, "arm64"); err != nil || runc.Version != "1.2.0" {
		t.Errorf("a new architecture got %v (%v)", runc, err)
	}
	w.newCache()
	w.Publish(older, resolvetest.Fake("rebuilt"))
	_, _, err = w.install(w.cluster(""), settled(target, "amd64"))
	wantError(t, err, "binary kubelet 1.34.3 for amd64 has the digest", "image pause 3.10.1 for amd64 has the digest", "List the bundle")
}

func TestAllThatIsMissingOrCorruptIsNamedAtOnce(t *testing.T) {
	w := newWorld(t)
	w.Break("/amd64/kubelet", resolvetest.Corrupt)
	w.Break("/manifests/3.10.1", resolvetest.Corrupt)
	w.Put("/github/opencontainers/runc/releases/download/v1.4.5/runc.sha256sum", nil)
	w.PublishImage("k8s/kube-proxy", "v1.34.3", builds, "arm64")
	_, _, err := w.install(w.cluster(""), amd64)
	wantError(t, err, "kubelet: its SHA-256 is", "pause:3.10.1 for amd64: the registry sent", "runc.sha256sum: 404", "kube-proxy:v1.34.3 for amd64: the image is not built")

	w.Publish(resolvetest.V134, builds)
	w.Break(resolvetest.Layer("k8s/etcd", builds.Image("etcd", "amd64")), resolvetest.Corrupt)
	_, _, err = w.install(w.cluster(""), amd64)
	wantError(t, err, "k8s/etcd: its SHA-256 is")
	if _, _, err = w.install(w.cluster(""), amd64); err != nil {
		t.Errorf("a bad download has stayed: %v", err)
	}
}

func TestADamagedCacheRepairsItself(t *testing.T) {
	w := newWorld(t)
	s, _, err := w.install(w.cluster(""), amd64)
	check(err)
	blobs := must(filepath.Glob(filepath.Join(s.upstream.cache.Dir, "blobs", "*")))
	for _, blob := range blobs {
		check(os.WriteFile(blob, []byte("rot"), 0o600))
	}
	_, _, err = w.install(w.cluster(""), amd64)
	for _, blob := range blobs {
		if err != nil || resolvetest.Sum(must(os.ReadFile(blob))) != filepath.Base(blob) {
			t.Fatalf("%s is still damaged (%v)", blob, err)
		}
	}
}

func TestTheLockFileRefusesOtherContent(t *testing.T) {
	w := newWorld(t)
	c := w.cluster("  lockFile: slipway.lock")
	_, target, err := w.install(c, amd64)
	check(err)
	locked := must(os.ReadFile(c.Artifacts.LockFile))
	for _, a := range target.Artifacts {
		if !bytes.Contains(locked, fmt.Appendf(nil, "%q: %q", a.Item(), a.Digest)) {
			t.Errorf("the lock file lacks %s", a.Item())
		}
	}
	w.newCache()
	w.Publish(resolvetest.V134, resolvetest.Fake("tampered"))
	_, _, err = w.install(c, amd64)
	if wantError(t, err, "binary kubelet 1.34.3", "image etcd 3.6.18", "slipway.lock"); !errors.Is(err, plan.ErrRefused) {
		t.Errorf("it is no refusal: %v", err)
	}
	w.Publish(resolvetest.V134, builds)
	if _, _, err = w.install(c, amd64); err != nil || !bytes.Equal(locked, must(os.ReadFile(c.Artifacts.LockFile))) {
		t.Errorf("what was refused has stayed (%v)", err)
	}
	target.Artifacts[0].Digest = resolvetest.Sum(nil)
	_, _, err = w.install(c, settled(target, "amd64"))
	wantError(t, err, "binary bridge 1.9.1 for amd64 has the digest e3b0")

	for text, want := range map[string]string{`{"format": 2}`: "newer Slipway", `{"name": "x"}`: "not Slipway's", "<<<<<<<": "invalid character", `{"format": 1, "digests": {"a": "b"}}`: "a has no SHA-256"} {
		check(os.WriteFile(c.Artifacts.LockFile, []byte(text), 0o600))
		_, err := Open(c, nil)
		wantError(t, err, "slipway.lock", want)
	}
}

func TestHostsThatPullGetOnlyTheirLogin(t *testing.T) {
	w := newWorld(t)
	c := w.cluster("  delivery: pull\nruntime: {registries: [{name: other.test, username: u, password: {env: PASSWORD}}]}")
	s, target, err := w.install(c, amd64)
	check(err)
	for _, a := range target.Artifacts {
		if from := must(s.Origin(t.Context(), a)); len(from.Access.Logins) != 1 || from.Access.Logins[w.Host].Password != resolvetest.Password {
			t.Errorf("%s comes with %d logins", a.Item(), len(from.Access.Logins))
		}
		if a.Kind == release.Image && len(w.Requests(resolvetest.Layer("k8s/"+a.Name, builds.Image(a.Name, "amd64")))) > 0 {
			t.Errorf("the workstation downloaded the layer of %s", a.Name)
		}
	}
}

func TestDockersConfigurationGivesALogin(t *testing.T) {
	w := newWorld(t)
	c := w.cluster("")
	c.Artifacts.Credentials = nil
	pause := release.Set{{Kind: release.Image, Name: release.Pause, Version: "3.10.1", Arch: "amd64"}}
	_, err := w.start(Open, c).describe(t.Context(), pause)
	wantError(t, err, "401 Unauthorized")
	auth := base64.StdEncoding.EncodeToString([]byte(resolvetest.User + ":" + resolvetest.Password))
	check(os.WriteFile(filepath.Join(w.dir, "config.json"), fmt.Appendf(nil, `{"auths": {%q: {"auth": %q}}}`, w.Host, auth), 0o600))
	if _, err = w.start(Open, c).describe(t.Context(), pause); err != nil {
		t.Error(err)
	}
}

func TestImagesThatAreElsewhere(t *testing.T) {
	w := newWorld(t)
	w.PublishEtcd("3.6.11", builds)
	w.PublishImage("k8s/coredns", "v1.13.0", builds, "amd64")
	s, target, err := w.install(w.cluster("  delivery: pull\nversions: {etcd: 3.6.11, coreDNS: 1.13.0}"), amd64)
	check(err)
	etcd, _ := target.Artifacts.Find(release.Etcd, "amd64")
	if from := must(s.Origin(t.Context(), etcd)); from != nil || etcd.Version != "3.6.11" {
		t.Errorf("etcd %s is to be pulled from %v", etcd.Version, from)
	}
	_, _, err = w.install(w.cluster("versions: {etcd: 3.6.99}"), amd64)
	wantError(t, err, "etcd:3.6.99-0 for amd64: 404", "SHA256SUMS: 404")
}

func TestCharts(t *testing.T) {
	w := newWorld(t)
	archive := resolvetest.Gzip([]byte("a chart"))
	for _, repository := range []string{w.URL + "/charts", "oci://" + w.Host + "/charts"} {
		w.PublishChart("web", "1.2.3+x", archive)
		c, chart := w.cluster("  lockFile: slipway.lock"), clusterfile.Chart{Repository: repository, Name: "web", Version: "1.2.3+x"}
		get := func(chart clusterfile.Chart) error {
			got, err := w.start(Open, c).Chart(t.Context(), chart)
			if err == nil && !bytes.Equal(got, archive) {
				t.Errorf("%s has other content", chart)
			}
			return err
		}
		w.Break(map[bool]string{true: resolvetest.Sum(archive), false: ".tgz"}[strings.HasPrefix(repository, "oci")], resolvetest.Corrupt)
		wantError(t, get(chart), "its SHA-256 is")
		check(get(chart))
		w.Forget()
		check(get(chart))
		w.wantQuiet("a cached chart")
		wantError(t, get(clusterfile.Chart{Repository: repository, Name: "web", Version: "9.9.9"}), "web:9.9.9")
		w.newCache()
		w.PublishChart("web", "1.2.3+x", []byte("another"))
		wantError(t, get(chart), "the lock file has")
	}
}

func TestALayerThatAHostHasDoesNotTravel(t *testing.T) {
	w := newWorld(t)
	s, target, err := w.install(w.cluster(""), amd64)
	check(err)
	pause, _ := target.Artifacts.Find(release.Pause, "amd64")
	layer := resolvetest.Gzip(builds.Image(release.Pause, "amd64").Layers[0])
	for has, files := range map[bool]int{false: 5, true: 4} {
		body, blob, err := s.Blob(t.Context(), pause, func(layers []string) ([]string, error) { return map[bool][]string{true: layers}[has], nil })
		check(err)
		sent := must(io.ReadAll(body))
		check(body.Close())
		archive := tar.NewReader(bytes.NewReader(sent))
		for _, err = archive.Next(); err == nil; _, err = archive.Next() {
			files--
		}
		if bytes.Contains(sent, layer) == has || files != 0 || !errors.Is(err, io.EOF) || blob != (release.Blob{Digest: resolvetest.Sum(sent), Size: int64(len(sent))}) {
			t.Errorf("for a host that has it (%v), the archive is %d files short (%v)", has, files, err)
		}
	}
}
