//go:build e2e && long

package e2e

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/slipway-k8s/slipway/test/e2e/rig"
)

var codeBlock = regexp.MustCompile("(?s)```(\\w+)\n(.*?)```")

// TestLongWalkThrough follows the manual's walk-through: it runs its commands, makes its edits, and
// expects the output that it shows. The hosts and the two versions of Kubernetes are the lab's.
func TestLongWalkThrough(t *testing.T) {
	r := rig.Up(t, rig.Size{ControlPlanes: 3, Workers: 2})
	page, err := os.ReadFile("../../docs/walk-through.md")
	r.NoError(err)
	labVersions := strings.NewReplacer("v1.36.8", rig.Previous, "v1.37.4", rig.Kubernetes)
	r.NoError(os.Remove(r.Path(rig.ClusterFile)))

	var output string
	for _, block := range codeBlock.FindAllStringSubmatch(labVersions.Replace(string(page)), -1) {
		switch language, text := block[1], block[2]; language {
		case "sh":
			output = r.Shell(text).OK()
			if strings.HasPrefix(text, "slipway init") {
				moveToLab(r)
			}
		case "yaml":
			r.Edit(func(f *rig.File) { r.NoError(yaml.UnmarshalStrict([]byte(text), f)) })
		case "text":
			r.Contains("the output", output, text)
		default:
			r.Fatalf("the page has a block of %s", language)
		}
	}
	expectVersions(r, versions{controlPlane: rig.Kubernetes, nodes: rig.Kubernetes, etcd: "3.6"})
	rig.Equal(r, "the kubelet's setting", liveKubeletConfig(r, "w1").MaxPods, 150)
	r.Contains("the history", output, "allow more pods")
}

// moveToLab replaces the example hosts of the file that init wrote, before anything contacts them.
func moveToLab(r *rig.Rig) {
	r.Helper()
	written, file := r.File(), r.LabFile()
	rig.Equal(r, "how many nodes the file has", len(written.Nodes), len(file.Nodes))
	file.Name, file.Kubernetes = written.Name, written.Kubernetes
	r.Save(file)
}
