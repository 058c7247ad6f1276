package clusterfile

import (
	"strings"
	"testing"
)

const ownThings = header + `groups: {gpu: {}}
nodes: [{name: cp1, address: 192.0.2.1, role: control-plane}, {address: 192.0.2.2, role: worker, groups: [gpu]}]
runtime: {registries: [{name: quay.io, username: me, password: {env: A}}]}
services: [{name: s, nodes: [gpu], command: run, env: {B: {env: B}}, files: [{name: f, path: /f, content: {env: C}}]}]
files: [{name: g, path: /g, content: open, nodes: [cp1, worker]}]
staticPods:
  - {name: p, nodes: [], manifest: {spec: {containers: [{name: c, image: i, livenessProbe: {tcpSocket: {port: 80}}}]}}}
`

func TestOwnThingsAreRecordedWithoutTheirSecrets(t *testing.T) {
	c := mustParse(t, ownThings)
	if err := c.Resolve("/site", workstation("/site", map[string]string{"A": "hunter2a", "B": "hunter2b", "C": "hunter2c"})); err != nil {
		t.Fatal(err)
	}
	back := checkRecordRoundTrip(t, c)
	written := mustFormat(t, back)
	equal(t, "whether a secret is stored", strings.Contains(string(mustRecord(t, c))+written, "hunter2"), false)
	equal(t, "the secrets, after recording", c.SecretValues(), []string{"bWU6aHVudGVyMmE=", "hunter2a", "hunter2b", "hunter2c"})
	again := mustParse(t, written)
	var placed [][]string
	for _, p := range again.placements() {
		placed = append(placed, p.Nodes)
	}
	equal(t, "the nodes, without their groups", placed, [][]string{{"192.0.2.2"}, {}, {"cp1", "worker"}})
	equal(t, "the file", again.Files[0].Content.Text, "open")
	equal(t, "the pod's port", again.StaticPods[0].Manifest.Decode().Spec.Containers[0].LivenessProbe.TCPSocket.Port.IntVal, 80)
}

func TestManifestFilesAreHeldToTheSameRules(t *testing.T) {
	const sound = "spec: {containers: [{name: c, image: i}]}"
	for manifest, want := range map[string]string{
		"\ufeff---\r\nmetadata: {name: first}\r\n" + sound: `staticPods[1].manifest: "first" is the pod default/first too`,
		"spec: {containers: [{name: c, imge: i}]}":         `pod.yaml:1:31: spec.containers[0].imge: unknown key "imge"; did you mean "image"?`,
		"just text": "must be a mapping",
	} {
		c := mustParse(t, minimal+"staticPods: [{name: first, manifest: {"+sound+"}}, {name: second, manifest: pod.yaml}]")
		sources := workstation("/site", nil)
		sources.ReadFile = func(string) ([]byte, error) { return []byte(manifest), nil }
		if err := c.Resolve("/site", sources); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", manifest, err, want)
		}
	}
}
