package lab

import (
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"go.yaml.in/yaml/v3"

	"github.com/slipway-k8s/slipway/internal/model/clusterfile"
)

var update = flag.Bool("update", false, "rewrite the golden files")

var sampleBundles = bundleChoice{preferredVersion, []string{"/cache/bundles/k8s-1.33.4", "/cache/bundles/k8s-1.34.3"}}

func sampleLab() *Lab {
	l := &Lab{Dir: `/labs/my "lab" 100%`, record: record{
		Hosts:   Options{ControlPlanes: 1, Workers: 1, Spares: 2}.hosts(),
		APIPort: 40000,
		Cgroups: unifiedLayout("slipway-lab-sample"),
	}}
	for i := range l.Hosts {
		l.Hosts[i].SSHPort = 40001 + i
	}
	return l
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestGolden(t *testing.T) {
	l := sampleLab()
	cluster, err := l.clusterFile(sampleBundles)
	must(t, err)
	container, err := json.MarshalIndent(l.containerSpec(l.Hosts[0], []string{"CAP_SYS_ADMIN"}), "", "  ")
	must(t, err)
	var files []byte
	for _, f := range l.hostFiles(l.Hosts[0], identity{"MACHINE ID", "HOST KEY\n", "PUBLIC KEY\n"}) {
		files = fmt.Appendf(files, "-- %s %v owner %d --\n%s", f.path, f.mode, f.owner, f.content)
	}

	for name, got := range map[string][]byte{
		ClusterFile:     cluster,
		SparesFile:      l.sparesFile(),
		SSHConfigFile:   l.sshConfig(),
		"config.json":   container,
		"hostfiles.txt": files,
	} {
		t.Run(name, func(t *testing.T) {
			path := filepath.Join("testdata", name)
			if *update {
				must(t, os.WriteFile(path, got, 0o644))
			}
			want, err := os.ReadFile(path)
			must(t, err)
			if diff := cmp.Diff(string(want), string(got)); diff != "" {
				t.Errorf("run with -update if this is meant (-want +got):\n%s", diff)
			}
		})
	}
}

func TestClusterFileIsValid(t *testing.T) {
	data, err := sampleLab().clusterFile(sampleBundles)
	must(t, err)
	cluster, err := clusterfile.Parse(data)
	must(t, err)
	if got := cluster.Nodes[1].SSH; got.User != User || got.Port != 40002 {
		t.Errorf("w1 is reached by %+v", got)
	}
}

func TestClusterFileKeepsOddPaths(t *testing.T) {
	for _, dir := range []string{"/a: b #c", "/it's \\ {{x}}", "/two\nlines", "/ü", "/" + strings.Repeat("long name ", 30)} {
		l := sampleLab()
		l.Dir = dir
		data, err := l.clusterFile(bundleChoice{preferredVersion, []string{dir}})
		must(t, err)
		var file struct {
			Bundles []string
			SSH     map[string]string
		}
		must(t, yaml.Unmarshal(data, &file))
		if file.Bundles[0] != dir || file.SSH["identityFile"] != l.Path(IdentityFile) {
			t.Errorf("%q came back as %+v", dir, file)
		}
	}
}
