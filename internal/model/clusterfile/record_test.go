package clusterfile

import (
	"bytes"
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/slipway-k8s/slipway/internal/model/yamltree"
)

func mustRecord(t *testing.T, c *Cluster) []byte {
	t.Helper()
	data, err := c.Record()
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func checkRecordRoundTrip(t *testing.T, c *Cluster) *Cluster {
	t.Helper()
	data := mustRecord(t, c)
	back, err := ParseRecord(data)
	if err != nil {
		t.Fatal(err)
	}
	equal(t, "the record of a record", string(mustRecord(t, back)), string(data))
	return back
}

func TestRecordIsTheSameFromAnywhere(t *testing.T) {
	here := mustRecord(t, resolveFull(t, "/work", map[string]string{"API_TOKEN": "t0ken"}))
	var text bytes.Buffer
	if err := json.Indent(&text, here, "", "  "); err != nil {
		t.Fatal(err)
	}
	golden(t, "testdata/full.record.json", text.String()+"\n")

	there := resolveFull(t, "/ci/checkout", map[string]string{"API_TOKEN": "other", EnvSSHUser: "ci"})
	slices.Reverse(there.Nodes)
	equal(t, "record", string(mustRecord(t, there)), string(here))
}

func TestRecordReadsBack(t *testing.T) {
	env := map[string]string{"API_TOKEN": "t0ken"}
	c := resolveFull(t, "/work", env)
	before := string(yamltree.ToJSON(c))
	back := checkRecordRoundTrip(t, c)
	equal(t, "the cluster after Record", string(yamltree.ToJSON(c)), before)
	equal(t, "secret values", back.SecretValues(), nil)

	if err := back.Resolve("/work", workstation("/work", env)); err != nil {
		t.Fatal(err)
	}
	c.Nodes[0].Components.APIServer.Files[0].Source = ""
	for i, n := range c.Nodes {
		n.SSH = SSH{}
		equal(t, "settings of "+n.IP().String(), back.Nodes[i].Settings, n.Settings)
	}
	equal(t, "kube-proxy", back.Components.KubeProxy, c.Components.KubeProxy)
}

func TestRecordStoresSharedContentOnce(t *testing.T) {
	content := strings.Repeat("x", 100_000)
	c := mustParse(t, header+manyNodes(50)+"components: {kubelet: {files: [{name: a, path: /a, content: "+content+"}]}}")
	if size := len(mustRecord(t, c)); size > 2*len(content) {
		t.Errorf("the record takes %d bytes", size)
	}
}

func TestRecordErrors(t *testing.T) {
	if _, err := mustParse(t, readTestFile(t, "testdata/full.yaml")).Record(); err == nil {
		t.Error("recorded a cluster whose source files were not read")
	}
	for text, want := range map[string]string{
		`{"format":1`:                           "unexpected end",
		`{"format":2}`:                          "has format 2",
		`{"format":1,"cluster":{"gadgets":[]}}`: "newer Slipway",
		`{"format":1,"cluster":{"components":{"etcd":{"files":[{"path":"/a"}]}}}}`: "lacks the content of /a",
	} {
		if _, err := ParseRecord([]byte(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", text, err, want)
		}
	}
}

func TestNeitherARecordNorParseIncludesAnything(t *testing.T) {
	for _, key := range []string{"extends", "nodesFrom"} {
		wantProblem(t, minimal+key+": [a]", "other files cannot be read here")
		if _, err := ParseRecord([]byte(`{"format": 1, "cluster": {"` + key + `": null}}`)); err == nil {
			t.Errorf("a record may have %s", key)
		}
	}
}
