package local

import (
	"fmt"
	"io"
	"log"
	"net/http/httptest"
	"os"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/registry"

	"github.com/slipway-k8s/slipway/test/clitest"
	"github.com/slipway-k8s/slipway/test/fakes/resolvetest"
)

func TestFromAClusterFileToABundleAndARegistry(t *testing.T) {
	t.Chdir(t.TempDir())
	t.Setenv("SLIPWAY_CACHE", t.TempDir())
	t.Setenv("HOME", t.TempDir())
	t.Setenv("PASSWORD", resolvetest.Password)
	site, builds := resolvetest.Start(t), resolvetest.Fake("official")
	site.Publish(resolvetest.V134, builds)
	site.PublishImage("team/web", "1", builds, resolvetest.Arches...)
	site.PublishChart("web", "1.0.0", resolvetest.Gzip(resolvetest.Tar(map[string][]byte{
		"web/Chart.yaml":         []byte("{apiVersion: v2, name: web, version: 1.0.0}"),
		"web/templates/pod.yaml": fmt.Appendf(nil, "apiVersion: v1\nkind: Pod\nmetadata: {name: web}\nspec: {containers: [{name: web, image: '%s/team/web:1'}]}", site.Host),
	})))
	inside := httptest.NewServer(registry.New(registry.Logger(log.New(io.Discard, "", 0))))
	defer inside.Close()
	clitest.SaveFile(t, "ca.pem", site.CA)
	clitest.SaveFile(t, "cluster.yaml", clitest.OneNodeFile+fmt.Sprintf(`bundles: [all]
addons: [{name: web, chart: {repository: "%[1]s/charts", name: web, version: 1.0.0}}]
artifacts:
  mirrors: {kubernetes: "%[1]s/k8s", github: "%[1]s/github"}
  imageRepository: %[2]s/k8s
  caCert: ca.pem
  lockFile: slipway.lock
  credentials: [{name: "%[2]s", username: %[3]s, password: {env: PASSWORD}}]
`, site.URL, site.Host, resolvetest.User))
	expect := func(line string, want int, phrases ...string) {
		t.Helper()
		code, stdout, stderr := runMain(t, line)
		for _, phrase := range phrases {
			if code != want || !strings.Contains(stdout+stderr, phrase) || strings.Contains(stdout+stderr, resolvetest.Password) {
				t.Errorf("slipway %s: want exit %d and %q, got %d\n%s%s", line, want, phrase, code, stdout, stderr)
			}
		}
	}
	expect("cache list", 0, "Nothing is cached")
	expect("images --upgrade-from 1.33.4", 0, "registry.k8s.io/kube-proxy:v1.33.4\n", "registry.k8s.io/etcd:3.5.37-0\n", "registry.k8s.io/pause:3.10.1\n", site.Host+"/team/web:1\n")
	expect("images -o json", 0, `"source": "`+site.Host+`/k8s/pause:3.10.1"`)
	expect("bundle create --to nowhere/all", 3, "no such file")
	expect("bundle create --arch x86", 3, "use one of")
	expect("bundle create --upgrade-from 1.35.0", 3, "later than the file's")
	expect("bundle create --upgrade-from 1.33.4 --to all", 1, "v1.33.4/bin/linux/amd64/kubelet.sha256: 404", "kube-apiserver:v1.33.4 for amd64: 404")
	expect("bundle verify", 1, "no such file")
	expect("bundle create --arch arm64,amd64 --to all", 0, "download", "Wrote all")
	if locked, _ := os.ReadFile("slipway.lock"); !strings.Contains(string(locked), "chart "+site.URL) || !strings.Contains(string(locked), "team/web:1 for arm64") {
		t.Errorf("the lock file has:\n%s", locked)
	}
	expect("cache list", 0, "kubelet", "arm64", "/charts/web:1.0.0")
	expect("cache prune", 0, "Removed 0 items")
	expect("cache prune --all", 0, "0 are left")

	site.Close()
	expect("images", 0, site.Host+"/team/web:1\n")
	expect("bundle inspect all", 0, "all has Kubernetes v1.34.3 for amd64 and arm64", "/team/web:1", "/charts/web:1.0.0")
	expect("bundle inspect -o json", 0, `"kind": "chart"`)
	expect("bundle verify all", 0, "all is intact: 37 items")
	expect("bundle push all", 3, "name the registry first")
	expect("bundle push "+inside.URL+"/k8s all", 0, "/k8s/coredns/coredns:v1.12.1\n", "/k8s/charts/web:1.0.0\n")
	data, err := os.ReadFile("all")
	if err != nil {
		t.Fatal(err)
	}
	clitest.SaveFile(t, "all", strings.Replace(string(data), "oci-layout\x00", "../../evil\x00", 1))
	expect("bundle verify -o json", 1, `"intact": false`, "is damaged")
	expect("bundle push "+inside.URL, 1, "is damaged")
}
