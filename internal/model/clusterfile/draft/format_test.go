package draft

import (
	"os"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/slipway-k8s/slipway/internal/model/clusterfile"
	"github.com/slipway-k8s/slipway/internal/model/yamltree"
)

const minimal = "{apiVersion: slipway/v1, kind: Cluster, name: prod, kubernetes: v1.34.3, nodes: [{address: 192.0.2.11, role: control-plane}]}"

func fullFile(t *testing.T) string {
	t.Helper()
	data, err := os.ReadFile("../testdata/full.yaml")
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func mustParse(t *testing.T, text string) *clusterfile.Cluster {
	t.Helper()
	c, err := clusterfile.Parse([]byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func equal(t *testing.T, what, got, want string) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func mustFormat(t *testing.T, c *clusterfile.Cluster) string {
	t.Helper()
	text, err := Format(c)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

// meaning is all that a cluster says, however its file shares the settings.
func meaning(c *clusterfile.Cluster) string {
	flat := *c
	flat.Groups, flat.Nodes, flat.Settings = nil, nil, clusterfile.Settings{Components: clusterfile.Components{KubeProxy: c.Components.KubeProxy}}
	flat.Components.KubeProxy.Config = yamltree.MergeJSON(c.OwnedKubeProxyConfig(), c.Components.KubeProxy.Config)
	for _, n := range c.Nodes {
		n.Groups, n.Components.Kubelet.Config = nil, yamltree.MergeJSON(c.OwnedKubeletConfig(), n.Components.Kubelet.Config)
		flat.Nodes = append(flat.Nodes, n)
	}
	return string(yamltree.ToJSON(flat))
}

func TestFormatReadsBack(t *testing.T) {
	const head = "{apiVersion: slipway/v1, kind: Cluster, name: \"010\", kubernetes: 1.34.3, nodes: [{address: 192.0.2.1, role: control-plane, taints: []}, {address: 192.0.2.2, role: worker, maintenance: true}],\n"
	for name, text := range map[string]string{
		"full":     fullFile(t),
		"odd text": head + `annotations: {a: " x\ny", b: "no", c: "", d: "1.10", e: "null", f: "x\n", g: "<<", h: "\tx\n"}}`,
		"flags":    head + `components: {apiServer: {args: {a: null, b: [x, y], c: ""}, files: [{name: f, path: /f, content: "", mode: "0640"}]}}}`,
		"all override": `{apiVersion: slipway/v1, kind: Cluster, name: a, kubernetes: 1.34.3, components: {kubelet: {config: {allowedUnsafeSysctls: [a, b]}}},
nodes: [{address: 192.0.2.1, role: control-plane, components: {kubelet: {config: {allowedUnsafeSysctls: [c, d]}}}}]}`,
		"open key": head + `components: {kubelet: {files: [{name: f, path: /f, content: "-----BEGIN PRIVATE KEY-----", mode: "0644"}]}}}`,
		"the rest": head + `pki: {leafLifetime: 90d}, rollout: {maxUnavailable: 25%, drainTimeout: 90s, gate: a "b c"}, upgrade: {hold: true},
security: {encryptSecrets: false, auditPolicy: {rules: [{level: None, namespaces: [""]}]}, oidc: {issuerURL: "https://id.example.com", clientID: k, groupsClaim: g, groupsPrefix: ""}}}`,
	} {
		t.Run(name, func(t *testing.T) {
			c := mustParse(t, text)
			written := mustFormat(t, c)
			again := mustParse(t, written)
			equal(t, "meaning", meaning(again), meaning(c))
			equal(t, "written again", mustFormat(t, again), written)
		})
	}
}

func TestFormatKeepsANodeOffTheJumpHostsOfTheSSHConfiguration(t *testing.T) {
	c := mustParse(t, `{apiVersion: slipway/v1, kind: Cluster, name: a, kubernetes: 1.34.3, nodes: [
{address: 192.0.2.1, role: control-plane, ssh: {jump: none}}, {address: 192.0.2.2, role: worker}]}`)
	written := mustFormat(t, c)
	if nodes := mustParse(t, written).Nodes; nodes[0].SSH.Jump == nil || nodes[1].SSH.Jump != nil {
		t.Errorf("only the first node has no jump host for sure, and the file is:\n%s", written)
	}
}

func TestFormatWritesOnlyWhatDiffersAndEachThingOnce(t *testing.T) {
	c := mustParse(t, `{apiVersion: slipway/v1, kind: Cluster, name: prod, kubernetes: 1.34.3,
network: {podCIDRs: [10.244.0.0/16], serviceCIDRs: [10.43.0.0/16], cni: builtin},
security: {auditPolicy: audit.yaml},
components: {kubelet: {config: {cgroupDriver: systemd}}},
nodes: [
  {address: 192.0.2.1, role: control-plane, ssh: {user: ops, port: 22, host: 192.0.2.1}, components: {etcd: {args: {log-level: warn}}}},
  {address: 192.0.2.2, role: worker, ssh: {user: ops}, labels: {pool: web}},
  {address: 192.0.2.3, role: worker, ssh: {user: ops, host: w2}, labels: {pool: web, disk: ssd}}]}`)
	equal(t, "file", mustFormat(t, c), `apiVersion: slipway/v1
kind: Cluster
name: prod
kubernetes: v1.34.3
network:
  serviceCIDRs: [10.43.0.0/16]
security:
  auditPolicy: audit.yaml
ssh:
  user: ops
components:
  etcd:
    args:
      log-level: warn
groups:
  worker:
    labels:
      pool: web
nodes:
  - address: 192.0.2.1
    role: control-plane
    ssh:
      port: 22
  - {address: 192.0.2.2, role: worker, groups: [worker]}
  - address: 192.0.2.3
    role: worker
    groups: [worker]
    ssh:
      host: w2
    labels:
      disk: ssd
`)
}

func TestFormatShowsNoSecret(t *testing.T) {
	c := mustParse(t, fullFile(t))
	err := c.Resolve("/work", clusterfile.Sources{
		LookupEnv: func(name string) (string, bool) {
			return map[string]string{"API_TOKEN": "t0ken"}[name], name == "API_TOKEN"
		},
		ReadFile: func(path string) ([]byte, error) { return []byte("what is in " + path), nil },
		Home:     "/home/ops",
	})
	if err != nil || len(c.SecretValues()) < 3 {
		t.Fatalf("got the secrets %q, and %v", c.SecretValues(), err)
	}
	written := mustFormat(t, c)
	for _, secret := range c.SecretValues() {
		if strings.Contains(written, secret) {
			t.Errorf("the file has %q", secret)
		}
	}
}

func TestFormatKeepsWhatJoiningKubeletsGet(t *testing.T) {
	c := mustParse(t, `{apiVersion: slipway/v1, kind: Cluster, name: a, kubernetes: 1.34.3, components: {kubelet: {config: {maxPods: 150}}},
nodes: [{address: 192.0.2.1, role: control-plane}, {address: 192.0.2.2, role: worker, components: {kubelet: {config: {maxPods: 60}}}}]}`)
	again := mustParse(t, mustFormat(t, c))
	equal(t, "meaning", meaning(again), meaning(c))
	equal(t, "the cluster's own", string(again.Components.Kubelet.Config), `{"maxPods":150}`)
}
