package clusterfile

import (
	"bytes"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"golang.org/x/text/encoding/unicode"

	"github.com/slipway-k8s/slipway/internal/model/clusterfile/nodemeta"
	"github.com/slipway-k8s/slipway/internal/model/yamltree"
)

var update = flag.Bool("update", false, "rewrite the golden files and the JSON Schema")

const (
	header  = "apiVersion: slipway/v1\nkind: Cluster\nname: prod\nkubernetes: v1.34.3\n"
	minimal = header + "nodes: [{address: 192.0.2.11, role: control-plane}]\n"
)

func readTestFile(t testing.TB, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func mustParse(t testing.TB, text string) *Cluster {
	t.Helper()
	c, err := Parse([]byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return c
}

// FormatDraft is draft.Format, which these tests cannot import, since that package imports this one. draft_test.go sets it.
var FormatDraft func(*Cluster) ([]byte, error)

func mustFormat(t *testing.T, c *Cluster) string {
	t.Helper()
	text, err := FormatDraft(c)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

// wantProblem checks that the file has exactly one problem, which mentions want.
func wantProblem(t *testing.T, text, want string) {
	t.Helper()
	_, err := Parse([]byte(text))
	if problems, _ := errors.AsType[Problems](err); len(problems) != 1 || !strings.Contains(problems.Error(), want) {
		t.Errorf("%s\ngot %v, want %q", text, err, want)
	}
}

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got, cmp.AllowUnexported(SSH{}, Secret{}), cmpopts.EquateComparable(netip.Addr{})); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func golden(t *testing.T, path, got string) {
	t.Helper()
	if *update {
		if err := os.WriteFile(path, []byte(got), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	equal(t, path+" is stale; run go test ./internal/model/clusterfile -update", got, readTestFile(t, path))
}

func manyNodes(count int) string {
	var text strings.Builder
	text.WriteString("nodes:\n  - {address: 172.20.0.1, role: control-plane}\n")
	for i := 1; i < count; i++ {
		fmt.Fprintf(&text, "  - {name: w%d, address: 172.16.%d.%d, role: worker}\n", i, i/250, i%250+1)
	}
	return text.String()
}

func TestDefaults(t *testing.T) {
	c := mustParse(t, minimal+"api: {endpoint: lb.example.com}")
	equal(t, "network", string(yamltree.ToJSON(c.Network)),
		`{"podCIDRs":["10.244.0.0/16"],"serviceCIDRs":["10.96.0.0/12"],"dnsDomain":"cluster.local","cni":"builtin","kubeProxy":"nftables"}`)
	equal(t, "API address", c.Network.APIAddress().String(), "10.96.0.1")
	equal(t, "DNS address", c.Network.DNSAddress().String(), "10.96.0.10")
	equal(t, "endpoint", c.API.Endpoint, "lb.example.com:6443")
	equal(t, "node", c.Nodes[0].Settings, Settings{SSH: SSH{Host: "192.0.2.11", Port: 22}})
}

func TestNodesAreResolved(t *testing.T) {
	c := mustParse(t, readTestFile(t, "testdata/full.yaml"))
	cp, gpu, plain := c.Nodes[0], c.Nodes[1], c.Nodes[2]

	equal(t, "labels", gpu.Labels, map[string]string{"tier": "gpu", "release": "1.10"})
	equal(t, "zone", gpu.Zone, "a")
	equal(t, "replaced taints", gpu.Taints, []nodemeta.Taint{{Key: "gpu", Effect: "NoSchedule"}})
	equal(t, "cleared taints", cp.Taints, []nodemeta.Taint{})
	equal(t, "unset taints", plain.Taints, nil)
	equal(t, "args", cp.Components.APIServer.Args,
		Args{"audit-log-maxage": {"90"}, "profiling": nil, "tls-sni-cert-key": {"a.crt,a.key", "b.crt,b.key"}})
	equal(t, "the cluster's args", c.Components.APIServer.Args["audit-log-maxage"], []string{"60"})
	equal(t, "kubelet config", string(gpu.Components.Kubelet.Config),
		`{"clusterDNS":["10.64.0.10"],"evictionHard":{"imagefs.available":"10%","memory.available":"1Gi","nodefs.available":"5%"},`+
			`"kubeReserved":{"cpu":"1"},"maxPods":60,"shutdownGracePeriod":"30s"}`)
	equal(t, "a worker's API server", gpu.Components.APIServer, StaticPod{})
	equal(t, "mounts", cp.Components.Etcd.Mounts,
		[]Mount{{Name: "backup", HostPath: "/srv/backup", MountPath: "/srv/backup", Propagation: "HostToContainer", SELinuxLabel: "shared"}})
	files := cp.Components.APIServer.Files
	equal(t, "modes", []Mode{files[0].Mode, files[1].Mode, files[2].Mode}, []Mode{0o644, 0o600, 0o640})

	key, passphrase := "~/.ssh/id_ed25519", &Secret{File: "secrets/passphrase"}
	equal(t, "jumps", cp.SSH.Jump, Jumps{
		{Host: "bastion.example.com", Port: 2200, User: "gate", IdentityFile: key, Passphrase: passphrase, ownUser: true},
		{Host: "inner", Port: 22, User: "ops", IdentityFile: key, Passphrase: passphrase},
	})
	equal(t, "cleared jumps", gpu.SSH, SSH{Host: "198.51.100.7", Port: 2222, User: "ops", IdentityFile: key, Passphrase: passphrase, Jump: Jumps{}})
}

func TestNodesShareNothing(t *testing.T) {
	c := mustParse(t, header+manyNodes(2)+`
labels: {a: b}
taints: [{key: a, effect: NoSchedule}]
components: {kubelet: {args: {v: 1}, env: {A: b}, waitFor: [/a], config: {maxPods: 1}}}`)
	before := yamltree.ToJSON([]Settings{c.Settings, c.Nodes[1].Settings})
	n := c.Nodes[0]
	n.Labels["a"], n.Taints[0].Key = "x", "x"
	k := n.Components.Kubelet
	k.Args["v"][0], k.Env["A"], k.WaitFor[0], k.Config[2] = "x", Value{}, "x", 'x'
	equal(t, "the others", string(yamltree.ToJSON([]Settings{c.Settings, c.Nodes[1].Settings})), string(before))
}

func TestScalarsKeepTheirText(t *testing.T) {
	for _, text := range []string{"1.10", "010", "true", "no", "1e3", "0x1F", "1_000", "2024-01-02", "99999999999999999999"} {
		n := mustParse(t, minimal+fmt.Sprintf(
			"labels: {a: %[1]s}\nannotations: {a: %[1]s}\ncomponents: {etcd: {args: {--a: %[1]s}, env: {A: %[1]s}}}", text)).Nodes[0]
		etcd := n.Components.Etcd
		equal(t, text, []string{n.Labels["a"], n.Annotations["a"], etcd.Args["a"][0], etcd.Env["A"].Text}, []string{text, text, text, text})
	}
}

func TestModes(t *testing.T) {
	for text, want := range map[string]Mode{"0600": 0o600, `"0600"`: 0o600, "0o600": 0o600, "600": 0o600, "440": 0o440, "711": 0o711, "0420": 0o420} {
		c := mustParse(t, minimal+"components: {etcd: {files: [{name: a, path: /a, content: x, mode: "+text+"}]}}")
		equal(t, text, c.Nodes[0].Components.Etcd.Files[0].Mode, want)
	}
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	const plain = header + `nodes:
  - {address: 192.0.2.11, role: control-plane, labels: {a: "1.10"}, annotations: {n: "🚀/\n"}}
  - {address: 192.0.2.12, role: worker, labels: {a: "1.10"}}
`
	const asJSON = "\t" + `{"apiVersion":"slipway\/v1","kind":"Cluster","name":"prod","kubernetes":"v1.34.3","nodes":[` + "\n\t" +
		`{"address":"192.0.2.11","role":"control-plane","labels":{"a":1.10},"annotations":{"n":"\ud83d\ude80/\n"}},` + "\n\t" +
		`{"address":"192.0.2.12","role":"worker","labels":{"a":"1.10"},"zone":null}]}`
	utf16 := func(order unicode.Endianness, text string) string {
		encoded, err := unicode.UTF16(order, unicode.UseBOM).NewEncoder().String(text)
		if err != nil {
			t.Fatal(err)
		}
		return encoded
	}
	want := string(yamltree.ToJSON(mustParse(t, plain)))
	for name, text := range map[string]string{
		"CRLF":           strings.ReplaceAll(plain, "\n", "\r\n"),
		"BOM":            "\ufeff" + plain,
		"UTF-16LE":       utf16(unicode.LittleEndian, plain),
		"UTF-16BE":       utf16(unicode.BigEndian, plain),
		"JSON":           asJSON,
		"JSON in UTF-16": utf16(unicode.LittleEndian, asJSON),
		"markers":        "# comment\n---\n" + plain + "---\n# nothing\n",
		"bare version":   strings.Replace(plain, "v1.34.3", "1.34.3", 1),
		"empty sections": plain + "ssh:\ncomponents:\n  kubelet:\n    config:\n      maxPods:\n",
		"merge keys": header + `nodes:
  - address: 192.0.2.11
    <<: [{role: control-plane}, &worker {role: worker, address: 192.0.2.12, labels: {a: 1.10}}]
    annotations:
      n: |
        🚀/
  - *worker
`,
	} {
		t.Run(name, func(t *testing.T) { equal(t, "cluster", string(yamltree.ToJSON(mustParse(t, text))), want) })
	}
}

func TestProblemsAreReportedTogether(t *testing.T) {
	paths, err := filepath.Glob("testdata/problems/*.yaml")
	if err != nil || len(paths) == 0 {
		t.Fatalf("no samples: %v", err)
	}
	for _, path := range paths {
		t.Run(filepath.Base(path), func(t *testing.T) {
			_, err := Parse([]byte(readTestFile(t, path)))
			if err == nil || strings.Contains(err.Error(), "hunter2") {
				t.Fatalf("want problems that show no secret, got %v", err)
			}
			golden(t, strings.TrimSuffix(path, ".yaml")+".txt", err.Error()+"\n")
		})
	}
}

func TestSingleProblems(t *testing.T) {
	bomb := "a0: &a0 [x, x]\n"
	for i := 1; i < 40; i++ {
		bomb += fmt.Sprintf("a%d: &a%[1]d [*a%d, *a%[2]d]\n", i, i-1)
	}
	var labels strings.Builder
	for i := range 1000 {
		fmt.Fprintf(&labels, "  l%d: x\n", i)
	}
	for name, tc := range map[string]struct{ text, want string }{
		"empty":            {"# nothing\n", "1:1: the file is empty"},
		"list":             {"- a\n", "1:1: a cluster file is a mapping"},
		"second document":  {minimal + "---\nname: b\n", "7:1: a second document"},
		"bad indent":       {minimal + "ssh:\n    user: a\n  port: 22\nzone: a\n", "7:1: not valid YAML, here or below: did not find"},
		"tab":              {minimal + "ssh:\n\tuser: a\n", "7:1: not valid YAML, here or below: found character"},
		"Latin-1":          {minimal + "# caf\xe9\nzone: a\n", "6:6: this is not UTF-8"},
		"no-break space":   {"a:\u00a0b\nc: d\n", "2:1: not valid YAML"},
		"Markdown":         {"```yaml\n" + minimal, "1:1: not valid YAML"},
		"broken JSON":      {"{\n \"a\": 1\n \"b\": 2}", "2:1: not valid YAML, here or below: did not find expected ',' or '}'"},
		"fraction":         {minimal + "components: {kubelet: {config: {maxPods: 1.5}}}", "must be a whole number"},
		"unknown anchor":   {minimal + "ssh: *login\nzone: a\n", "1:1: not valid YAML, here or below: unknown anchor 'login'"},
		"template":         {minimal + "labels: {{ labels }}\n", "6:10: labels: a key must be text"},
		"JSON position":    {`{"apiVersion":"slipway/v1","kind":"Cluster","name":"a","kubernetes":"1.34.3",` + "\n\t" + `"nodes": [], "nodes": []}`, "2:15: nodes: duplicate key"},
		"too large":        {minimal + strings.Repeat(" ", yamltree.MaxFileSize), "larger than 8 MiB"},
		"too dense":        {"a: [" + strings.Repeat("1,", 2*yamltree.MaxValues) + "]", "over 1,000,000 values"},
		"too deep":         {"a: " + strings.Repeat("[", 100) + strings.Repeat("]", 100), "64 levels"},
		"own anchor":       {"a: &a [*a]", "64 levels"},
		"own merge":        {"a: &a {<<: *a}", "64 levels"},
		"alias bomb":       {bomb, "aliases expanded"},
		"too many nodes":   {header + manyNodes(MaxNodes+1), "5006:5: the file has 5001 nodes"},
		"heavy heritage":   {header + manyNodes(MaxNodes) + "labels:\n" + labels.String(), "inherit are too large"},
		"no control plane": {header + "nodes: [{address: 192.0.2.1, role: worker}]", "5:1: nodes: at least one node must have the role control-plane"},
		"short version":    {strings.Replace(minimal, "v1.34.3", "1.30", 1), `4:13: kubernetes: "1.30" is not a full version`},
		"dual-stack":       {minimal + "network: {podCIDRs: [10.0.0.0/16, 'fd00::/48']}", "5:19: nodes[0].address: the cluster has IPv6 ranges, so the node needs an IPv6 address"},
		"two ranges":       {minimal + "network: {podCIDRs: [10.0.0.0/16, 10.1.0.0/16]}", "give one range, or one IPv4 and one IPv6 range"},
		"host bits":        {minimal + "network: {podCIDRs: [10.0.0.1/16]}", "did you mean 10.0.0.0/16?"},
		"loopback range":   {minimal + "network: {podCIDRs: [127.0.0.0/16]}", "loopback"},
		"tiny services":    {minimal + "network: {serviceCIDRs: [10.0.0.0/29]}", "too small"},
		"tiny pod range":   {minimal + "network: {podCIDRs: [10.0.0.0/25]}", "room for 0 of the 1 nodes"},
		"full pod range":   {header + manyNodes(257), "room for 256 of the 257 nodes"},
		"bad mask":         {minimal + "components: {controllerManager: {args: {node-cidr-mask-size: x}}}", "prefix length"},
	} {
		t.Run(name, func(t *testing.T) {
			_, err := Parse([]byte(tc.text))
			if err == nil || !strings.Contains(err.Error(), tc.want) {
				t.Errorf("got %v, want %q", err, tc.want)
			}
		})
	}
}

func TestLargestCluster(t *testing.T) {
	c := mustParse(t, header+manyNodes(MaxNodes)+`
network: {podCIDRs: [10.128.0.0/13]}
components: {controllerManager: {args: {node-cidr-mask-size: 26}}}`)
	equal(t, "nodes", len(c.Nodes), MaxNodes)
}

func TestOwnedConfigs(t *testing.T) {
	c := mustParse(t, minimal)
	configs := map[string]json.RawMessage{
		keyKubelet: c.OwnedKubeletConfig(), keyScheduler: c.OwnedSchedulerConfig(), keyKubeProxy: c.OwnedKubeProxyConfig(),
	}
	var text bytes.Buffer
	if err := json.Indent(&text, yamltree.ToJSON(configs), "", "  "); err != nil {
		t.Fatal(err)
	}
	golden(t, "testdata/owned.json", text.String()+"\n")
	// They fit upstream's types, and a file may repeat them.
	for key, config := range configs {
		mustParse(t, fmt.Sprintf("%scomponents: {%s: {config: %s}}", minimal, key, config))
	}
}

func TestDocumentedFilesAreValid(t *testing.T) {
	var blocks []string
	for _, page := range []string{
		"addons", "artifacts", "bundles", "changes", "cluster-file", "keys", "networks", "nodes",
		"preflight", "reboots", "runtimes", "security", "serve", "services", "ssh",
	} {
		blocks = append(blocks, strings.Split(readTestFile(t, "../../../docs/"+page+".md"), "```yaml\n")[1:]...)
	}
	if len(blocks) == 0 {
		t.Fatal("the reference has no examples")
	}
	for _, block := range blocks {
		block, _, _ = strings.Cut(block, "```")
		switch {
		case strings.Contains(block, "apiVersion: slipway"):
		case strings.Contains("\n"+block, "\nnodes:"):
			block = header + block
		default:
			block = minimal + block
		}
		if _, err := Parse([]byte(block)); err != nil {
			t.Errorf("%s\n%v", block, err)
		}
	}
}

func FuzzParse(f *testing.F) {
	paths, err := filepath.Glob("testdata/problems/*.yaml")
	if err != nil {
		f.Fatal(err)
	}
	for _, path := range append(paths, "testdata/full.yaml") {
		f.Add([]byte(readTestFile(f, path)))
	}
	for _, seed := range []string{"", minimal, "a: &a [*a]", `{"nodes":[{"address":1}]}`, "\xff\xfea\x00", "nodes: !x [{}]"} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		c, err := Parse(data)
		if err != nil {
			problems, ok := errors.AsType[Problems](err)
			if !ok || len(problems) == 0 || problems[0].Line < 1 || problems[0].Column < 1 {
				t.Fatalf("want problems with positions, got %#v", err)
			}
			return
		}
		anything := Sources{
			LookupEnv: func(string) (string, bool) { return "value", true },
			ReadFile:  func(string) ([]byte, error) { return []byte("content"), nil },
			Home:      "/home/ops",
		}
		if c.Resolve("/work", anything) == nil {
			checkRecordRoundTrip(t, c)
		}
	})
}

func BenchmarkParse(b *testing.B) {
	for name, text := range map[string]string{
		"small":   readTestFile(b, "testdata/full.yaml"),
		"largest": header + manyNodes(MaxNodes) + "network: {podCIDRs: [10.128.0.0/9]}\ncomponents: {kubelet: {config: {maxPods: 9}}}",
	} {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				mustParse(b, text)
			}
		})
	}
}
