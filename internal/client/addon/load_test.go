package addon

import (
	"context"
	"errors"
	"os"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/google/go-cmp/cmp"

	"github.com/slipway-k8s/slipway/internal/model/clusterfile"
)

const (
	configMap = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a}\n"
	chartFile = "apiVersion: v2\nname: c\nversion: 1.0.0\n"
	installer = "apiVersion: v1\nkind: Pod\nmetadata: {name: p}\nspec:\n  initContainers: [{image: first}]\n  containers: [{image: second}]\n  volumes: [{hostPath: {path: /etc/cni/net.d}}]\n"
)

func load(t *testing.T, addons string, files map[string]string) ([]Addon, error) {
	t.Helper()
	dir, tree := t.TempDir(), fstest.MapFS{}
	for name, text := range files {
		tree[name] = &fstest.MapFile{Data: []byte(text)}
	}
	c, err := clusterfile.Parse([]byte("{apiVersion: slipway/v1, kind: Cluster, name: a, kubernetes: v1.34.3, nodes: [{address: 192.0.2.1, role: control-plane}], addons: [" + addons + "]}"))
	if err == nil {
		err = errors.Join(os.CopyFS(dir, tree), c.Resolve(dir, clusterfile.Sources{ReadFile: os.ReadFile, LookupEnv: func(name string) (string, bool) { return files[name], files[name] != "" }}))
	}
	if err != nil {
		t.Fatal(err)
	}
	return Load(t.Context(), c, func(context.Context, clusterfile.Chart) ([]byte, error) { return nil, errors.New("no network") })
}

func TestManifestsAsPeopleSaveThem(t *testing.T) {
	for name, text := range map[string]string{
		"CRLF and a BOM":  "\ufeff" + strings.ReplaceAll("---\n"+configMap+"---\n", "\n", "\r\n"),
		"UTF-16":          "\xff\xfe" + strings.Join(strings.Split(configMap, ""), "\x00") + "\x00",
		"empty documents": "# a comment\n---\n---\n" + configMap + "--- # end\n",
		"a list in JSON":  "{\n\t\"apiVersion\": \"v1\", \"kind\": \"List\", \"items\": [{\"apiVersion\": \"v1\", \"kind\": \"ConfigMap\", \"metadata\": {\"name\": \"a\"}}]}",
	} {
		addons, err := load(t, "{name: a, manifests: m}", map[string]string{"m/a.YML": text, "m/README.md": "[", "m/.git/b.yaml": "["})
		if err != nil || len(addons[0].objects) != 1 || refOf(addons[0].objects[0]).String() != "ConfigMap/a" {
			t.Errorf("%s: got %v, %v", name, addons[0].objects, err)
		}
	}
}

func TestFaultsAreNamed(t *testing.T) {
	for _, c := range []struct {
		addons string
		files  map[string]string
		want   string
	}{
		{"{name: a, manifests: m}", nil, "no such file"},
		{"{name: a, manifests: m}", map[string]string{"m/a.yaml": "# nothing"}, "holds no object"},
		{"{name: a, manifests: m}", map[string]string{"m": configMap + "---\nkind: Secret\nstringData: {a: hunter2}"}, "document 2: an object needs apiVersion"},
		{"{name: a, manifests: m}", map[string]string{"m/kustomization.yaml": "resources: []"}, "name its folder under kustomize"},
		{"{name: a, kustomize: m}", map[string]string{"m/kustomization.yaml": "resources: [gone.yaml]"}, "gone.yaml"},
		{"{name: a, kustomize: m}", map[string]string{"m/kustomization.yaml": "resources: [base]", "m/base/kustomization.yaml": "resources: ['http://127.0.0.1:1/a.yaml']"}, "download it"},
		{"{name: a, manifests: m}, {name: b, manifests: o}", map[string]string{"m": configMap, "o": configMap + "data: {a: b}"}, "add-on b: ConfigMap/a is in the add-on a already"},
		{"{name: a, chart: c}", map[string]string{"c/Chart.yaml": chartFile + "dependencies: [{name: d, version: 1.0.0}]"}, "lacks its dependency d"},
		{"{name: a, chart: 'oci://example.com/c:1.0.0'}", nil, "no network"},
		{"{name: a, chart: c, values: {a: 1}, secretValues: {a.b: {env: X}}}", map[string]string{"c/Chart.yaml": chartFile, "X": "hunter2"}, "a.b lies below a value"},
	} {
		if _, err := load(t, c.addons, c.files); err == nil || !strings.Contains(err.Error(), c.want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s with %v: got %v, want %q", c.addons, c.files, err, c.want)
		}
	}
}

func TestImages(t *testing.T) {
	files := map[string]string{
		"m": installer, "c/Chart.yaml": chartFile,
		"c/templates/pod.yaml":  "apiVersion: v1\nkind: Pod\nmetadata: {name: q}\nspec: {containers: [{image: {{ required \"no image\" .Values.image }} }]}",
		"c/templates/test.yaml": "apiVersion: v1\nkind: Pod\nmetadata: {name: t, annotations: {helm.sh/hook: test}}\nspec: {containers: [{image: unused}]}",
	}
	addons, err := load(t, "{name: a, manifests: m, images: [listed]}, {name: b, chart: c, values: {image: rendered}}", files)
	if err != nil || !addons[0].Network || addons[1].Network {
		t.Fatalf("got %+v, %v; want only the first to be a pod network", addons, err)
	}
	images, err := Images(addons)
	if diff := cmp.Diff([]string{"first", "listed", "rendered", "second"}, images); err != nil || diff != "" {
		t.Error(err, diff)
	}
	if addons, err = load(t, "{name: b, chart: c}", files); err == nil {
		_, err = Images(addons)
	}
	if err == nil || !strings.Contains(err.Error(), "no image") {
		t.Errorf("a chart that cannot be rendered gives %v", err)
	}
}

func TestDigestKeepsSecrets(t *testing.T) {
	digest := func(key, value string) string {
		addons, err := load(t, "{name: a, manifests: m}", map[string]string{"m": "apiVersion: v1\nkind: Secret\nmetadata: {name: a}\nstringData: {" + key + ": " + value + "}"})
		if err != nil {
			t.Fatal(err)
		}
		return addons[0].Digest
	}
	if digest("a", "x") != digest("a", "z") || digest("a", "x") == digest("b", "x") {
		t.Error("the digest must follow a Secret's keys, and not its values")
	}
}

func TestNoDocumentIsLostToALoneCR(t *testing.T) {
	text := strings.ReplaceAll(configMap+"---\n"+installer, "\n", "\r")
	for _, item := range []string{"{name: a, kustomize: k}", "{name: a, manifests: k/a.yaml}"} {
		_, err := load(t, item, map[string]string{"k/kustomization.yaml": "resources: [a.yaml]", "k/a.yaml": text})
		if err == nil || !strings.Contains(err.Error(), "a.yaml: a line before --- ends in CR alone") {
			t.Errorf("%s: got %v", item, err)
		}
	}
}
