package main

import (
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"testing"

	"github.com/slipway-k8s/slipway/internal/artifact/bundle"
	"github.com/slipway-k8s/slipway/internal/model/agentapi"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile"
	"github.com/slipway-k8s/slipway/internal/model/release"
	"github.com/slipway-k8s/slipway/test/fakes/resolvetest"
)

const (
	kubernetesPath = "/k8s/release/v1.34.3/bin/linux/" + runtime.GOARCH + "/"
	builds         = resolvetest.Fake("official")
)

var testVersion = release.Version{Major: 1, Minor: 34, Patch: 3}

// serveUpstream has the versions that the lab asks for.
func serveUpstream(t *testing.T) (*resolvetest.Site, official) {
	t.Chdir("../..")
	site, published, versions := resolvetest.Start(t), resolvetest.V134, must(officialVersions())
	published.CoreDNS = versions.CoreDNS
	site.Publish(published, builds)
	site.PublishEtcd(published.Etcd, builds)
	for _, name := range kubernetesBinaries {
		site.Put(kubernetesPath+name, builds.Program(name, runtime.GOARCH))
		site.Put(kubernetesPath+name+".sha256", []byte(resolvetest.Sum(builds.Program(name, runtime.GOARCH))))
	}
	login := clusterfile.Credential{Name: site.Host, Username: resolvetest.User, Password: &clusterfile.Secret{Env: "P"}}
	c := clusterfile.Cluster{Artifacts: clusterfile.Artifacts{
		Mirrors: clusterfile.Mirrors{Kubernetes: site.URL + "/k8s", GitHub: site.URL + "/github"}, ImageRepository: site.Host + "/k8s", CACert: site.CA, Credentials: []clusterfile.Credential{login},
	}}
	check(c.Resolve("/", clusterfile.Sources{LookupEnv: func(name string) (string, bool) {
		return map[string]string{"P": resolvetest.Password}[name], name == "P"
	}}))
	return site, official{c.Artifacts, agentapi.Access{CAs: site.CA, Logins: map[string]agentapi.Login{site.Host: {Username: resolvetest.User, Password: resolvetest.Password}}}}
}

func TestOfficialDownloads(t *testing.T) {
	t.Setenv("SLIPWAY_CACHE", t.TempDir())
	_, from := serveUpstream(t)
	c := newCache(t)
	parts := slices.DeleteFunc(must(binaryParts(from, testVersion)), func(p part) bool { return p.files[0] == release.CoreDNS || p.files[0] == release.Pause })
	for _, p := range parts {
		check(c.install(t.Context(), p, "out"))
	}
	for _, name := range slices.Concat(release.Binaries(), kubernetesBinaries, []string{release.Etcd, release.Etcdctl}) {
		wantInstalled(t, c, name, string(builds.Program(name, runtime.GOARCH)))
		if mode := must(os.Stat(filepath.Join(c.dir, "out", name))).Mode(); mode&0o100 == 0 {
			t.Errorf("%s has mode %s", name, mode)
		}
	}
	path := filepath.Join(t.TempDir(), "bundle")
	check(from.pack(t.Context(), testVersion, "", "", path))
	b := must(bundle.Open(path))
	defer b.Close()
	pause, _ := b.Artifacts.Find(release.Pause, runtime.GOARCH)
	if err := b.Verify(t.Context()); err != nil || b.Whole || b.Artifacts.Missing(runtime.GOARCH) != nil || pause.Digest != resolvetest.Sum(builds.Image("pause", runtime.GOARCH).Config) {
		t.Errorf("the bundle has %v (%v)", b.Contents, err)
	}
}

func TestABadDownloadInstallsNothing(t *testing.T) {
	site, from := serveUpstream(t)
	c := newCache(t)
	site.Break("/kube-proxy", resolvetest.Corrupt)
	wantError(t, c.install(t.Context(), must(binaryParts(from, testVersion))[0], "out"), "kube-proxy: its SHA-256 is")
	if _, err := os.Stat(filepath.Join(c.dir, "out")); err == nil {
		t.Error("files were installed")
	}
}
