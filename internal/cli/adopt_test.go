package cli

import (
	"io"
	"os"
	"path/filepath"
	"testing"

	"github.com/slipway-k8s/slipway/internal/migrate/adopt"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile"
)

func TestAnAdoptedFileWithAPrivateKeyIsPrivate(t *testing.T) {
	cluster, err := clusterfile.Parse([]byte(`{apiVersion: slipway/v1, kind: Cluster, name: a, kubernetes: v1.34.3,
  nodes: [{name: cp1, address: 192.0.2.1, role: control-plane}],
  addons: [{name: a, chart: ./a, values: {key: "-----BEGIN PRIVATE KEY-----"}}]}`))
	if err != nil {
		t.Fatal(err)
	}
	var o adoptOptions
	o.File = filepath.Join(t.TempDir(), "cluster.yaml")
	cmd := newAdoptCommand()
	cmd.SetOut(io.Discard)
	if err := o.write(cmd, adopted{Result: adopt.Result{Cluster: cluster}}); err != nil {
		t.Fatal(err)
	}
	if info, err := os.Stat(o.File); err != nil || info.Mode().Perm() != 0o600 {
		t.Errorf("the file is %v, %v", info, err)
	}
}
