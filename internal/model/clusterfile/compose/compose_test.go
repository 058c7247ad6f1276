package compose

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"fmt"
	"reflect"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/slipway-k8s/slipway/internal/model/clusterfile"
)

const (
	header  = "apiVersion: slipway/v1\nkind: Cluster\nname: prod\nkubernetes: v1.34.3\n"
	minimal = header + "nodes: [{address: 192.0.2.11, role: control-plane}]\n"
)

// loadIn loads text as /work/prod/cluster.yaml from /work. The other files are named from /work too.
func loadIn(text string, files map[string]string) (*clusterfile.Cluster, View, error) {
	folder := fstest.MapFS{}
	for name, content := range files {
		folder["work/"+name] = &fstest.MapFile{Data: []byte(content)}
	}
	src := clusterfile.Sources{
		LookupEnv: func(name string) (string, bool) { return map[string]string{"TOKEN": "t0ken"}[name], name == "TOKEN" },
		ReadFile:  func(path string) ([]byte, error) { return folder.ReadFile(path[1:]) },
		Home:      "/work/home",
	}
	c, view, err := Load([]byte(text), Location{Path: "prod/cluster.yaml", Dir: "/work/prod", Sources: src})
	if err == nil {
		err = c.Resolve("/work/prod", src)
	}
	return c, view, err
}

// wantSame checks that a file with includes means the same as one without, and so does its view in either format.
func wantSame(t *testing.T, text string, files map[string]string, flat string) {
	t.Helper()
	want, _, err := loadIn(flat, files)
	if err != nil {
		t.Fatalf("%s\n%v", flat, err)
	}
	record := func(c *clusterfile.Cluster) string {
		data, err := c.Record()
		if err != nil {
			t.Fatal(err)
		}
		return string(data)
	}
	check := func(text string) View {
		got, view, err := loadIn(text, files)
		if err != nil {
			t.Fatalf("%s\n%v", text, err)
		}
		if diff := cmp.Diff(record(want), record(got)); diff != "" {
			t.Errorf("%s\nthe record (-want +got):\n%s", text, diff)
		}
		everyField := cmp.Exporter(func(reflect.Type) bool { return true })
		if diff := cmp.Diff(want, got, everyField, cmpopts.IgnoreFields(clusterfile.Cluster{}, "origins")); diff != "" {
			t.Errorf("%s\n(-want +got):\n%s", text, diff)
		}
		return view
	}
	view := check(text)
	asYAML, err := view.YAML()
	if err != nil {
		t.Fatal(err)
	}
	check(string(asYAML))
	check(string(view.JSON()))
}

func TestHowFilesAreMerged(t *testing.T) {
	kubelet := func(text string) string { return "components: {kubelet: " + text + "}" }
	for _, c := range [][3]string{
		{"zone: a\nssh: {user: a, port: 2}", "zone: b\nssh: {user: b}", "zone: b\nssh: {user: b, port: 2}"},
		{"zone: 1.10\ngroups: {g: {zone: b}}", "zone:\ngroups: {g: }", "zone: '1.10'\ngroups: {g: {zone: b}}"},
		{"labels: {a: x, b: x, c-: , d: x}", "labels: {a: , b-: , c: z}", "labels: {a: '', b-: , c: z, d: x}"},
		{"api: {extraNames: [a, b]}", "api: {extraNames: [c]}", "api: {extraNames: [c]}"},
		{"taints: [a:NoSchedule]", "taints: [b:NoSchedule]", "taints: [b:NoSchedule]"},
		{"taints: [a:NoSchedule, b:NoSchedule]", "taints: [a-]", "taints: [b:NoSchedule, a-]"},
		{"ssh: {jump: {host: a, port: 2}}", "ssh: {jump: {host: b}}", "ssh: {jump: {host: b}}"},
		{"ssh: {password: {file: lacking}}", "ssh: {password: {env: TOKEN}}", "ssh: {password: {env: TOKEN}}"},
		{kubelet("{env: {A: {file: lacking}}}"), kubelet("{env: {A: {env: TOKEN}}}"), kubelet("{env: {A: {env: TOKEN}}}")},
		{kubelet("{args: {--v: 2, a: [1, 2], b: 1}}"), kubelet("{args: {v: 3, a: [3], b: }}"), kubelet("{args: {v: 3, a: 3, b: }}")},
		{
			kubelet("{config: {maxPods: 9, kubeReserved: {cpu: 1m}}}"), kubelet("{config: {maxPods: , kubeReserved: {memory: 1Gi}}}"),
			kubelet("{config: {maxPods: 9, kubeReserved: {cpu: 1m, memory: 1Gi}}}"),
		},
		{
			"files: [{name: a, path: /a, mode: 0640, source: lacking}, {name: b, path: /b, content: b}]",
			"files: [{name: c, path: /c, content: c}, {name: a, content: a}]",
			"files: [{name: a, path: /a, mode: 0640, content: a}, {name: b, path: /b, content: b}, {name: c, path: /c, content: c}]",
		},
		{"files: [{name: a, path: /a, content: a}]", "files: []", "files: []"},
		{
			"addons: [{name: a, chart: {repository: 'oci://r.example', name: a, version: 1.0.0}, values: {a: {b: 1, c: 1}, l: [{name: x}]}}]",
			"addons: [{name: a, chart: {version: 2.0.0}, values: {a: {b: null}, l: [{name: z}]}}]",
			"addons: [{name: a, chart: 'oci://r.example/a:2.0.0', values: {a: {b: null, c: 1}, l: [{name: z}]}}]",
		},
		{"addons: [{name: a, chart: c, values: {a: 1}}]", "addons: [{name: a, manifests: m}]", "addons: [{name: a, manifests: m}]"},
		{"x-a: &a {zone: a}\n<<: *a", "x-a: &a {b: c}\nlabels: *a", "zone: a\nlabels: {b: c}"},
	} {
		wantSame(t, minimal+"extends: ../base.yaml\n"+c[1], map[string]string{"base.yaml": c[0]}, minimal+c[2])
	}
}

func TestNodesAreMergedByNameOrElseByAddress(t *testing.T) {
	base := header + "nodes: [{name: a, address: 192.0.2.1, role: control-plane}, {address: 192.0.2.2, role: worker}]"
	wantSame(t, "extends: [../base]\nnodes: [{address: 192.0.2.3, role: worker}, {address: 192.0.2.2, name: b}, {name: a, zone: z}]",
		map[string]string{"base": base}, header+`nodes:
- {name: a, address: 192.0.2.1, role: control-plane, zone: z}
- {name: b, address: 192.0.2.2, role: worker}
- {address: 192.0.2.3, role: worker}`)
}

func TestALaterBaseWinsAndASharedOneCountsOnce(t *testing.T) {
	wantSame(t, minimal+"extends: [../a, ../b]", map[string]string{
		"root": "labels: {a: root, b: root, c: root}",
		"a":    "extends: root\nlabels: {a: a, b: a}",
		"b":    "extends: ./root\nlabels: {b: b}",
	}, minimal+"labels: {a: a, b: b, c: root}")
}

// newCA returns a certificate and its key, as PEM.
func newCA(t *testing.T) (cert, key string) {
	t.Helper()
	private, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		t.Fatal(err)
	}
	template := &x509.Certificate{IsCA: true, BasicConstraintsValid: true, Subject: pkix.Name{CommonName: "root"}}
	certDER, certErr := x509.CreateCertificate(rand.Reader, template, template, private.Public(), private)
	keyDER, keyErr := x509.MarshalECPrivateKey(private)
	if certErr != nil || keyErr != nil {
		t.Fatal(certErr, keyErr)
	}
	return string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certDER})),
		string(pem.EncodeToMemory(&pem.Block{Type: "EC PRIVATE KEY", Bytes: keyDER}))
}

func TestPathsAreRelativeToTheFileThatHasThem(t *testing.T) {
	ca, key := newCA(t)
	settings := fmt.Sprintf(`
bundles: [@bundle, /bundle, ~/bundle]
artifacts: {caCert: @ca, lockFile: @lock}
ssh: {identityFile: @id, knownHostsFile: @known, password: {file: @secret}, jump: [{host: j, identityFile: @id}]}
trust: {caBundle: @ca}
pki: {etcdCA: {cert: @ca, key: {file: @key}}}
security: {auditPolicy: @audit, oidc: {issuerURL: 'https://id.example', clientID: a, caCert: @ca}}
runtime: {registries: [{name: a.example, caCert: @ca}, {name: b.example, caCert: %q}]}
files: [{name: a, path: /a, source: @secret}, {name: b, path: /b, content: {file: @secret}}]
staticPods: [{name: p, manifest: @pod}]
services: [{name: s, command: [/bin/true]}]
addons:
- {name: a, manifests: @m}
- {name: b, kustomize: @k}
- {name: c, chart: @c, values: @values}
- {name: d, chart: {path: @c}}
- {name: e, chart: 'oci://r.example/e:1.0.0'}
components: {kubelet: {config: @kubelet}}
`, ca)
	// These cannot start at ~.
	const actions = `
rollout: {gate: "@bin/gate 'a b' c/d"}
reboot: {command: [@bin/reboot, '{name}']}
repair: {steps: [{name: a, command: [ipmitool], healthCheck: [@bin/check]}]}
backup: {to: @backups, recipients: [age1a]}`
	for lib, settings := range map[string]string{"../lib/": settings + actions, "/work/lib/": settings + actions, "~/lib/": settings} {
		named, dir := lib+"base", lib+"deep/"
		files := map[string]string{}
		for name, text := range map[string]string{
			"base": "extends: deep/more", "deep/more": strings.ReplaceAll(settings, "@", ""),
			"deep/ca": ca, "deep/key": key, "deep/secret": "sesame", "deep/values": "a: 1", "deep/kubelet": "maxPods: 9",
			"deep/audit": "rules: [{level: None}]", "deep/pod": "spec: {containers: [{name: a, image: 'a:1'}]}",
		} {
			files["lib/"+name], files["home/lib/"+name] = text, text
		}
		wantSame(t, minimal+"extends: "+named, files, minimal+strings.ReplaceAll(settings, "@", dir))
	}
}

func TestAProgramInTheClustersOwnFolderStaysAPath(t *testing.T) {
	files := map[string]string{"prod/lib/base": "rollout: {gate: [../gate]}"}
	wantSame(t, minimal+"extends: lib/base", files, minimal+"rollout: {gate: [./gate]}")
}

func TestAConfigMayBeAFile(t *testing.T) {
	const nodes = "nodes: [{address: 192.0.2.1, role: control-plane, groups: [g], components: {scheduler: {config: %s}}}]\n"
	const groups = "groups: {g: {components: {kubelet: {config: %s}}}}\n"
	files := map[string]string{
		"base":           "components: {kubelet: {config: kubelet}, kubeProxy: {config: proxy}}",
		"kubelet":        "\ufeffapiVersion: kubelet.config.k8s.io/v1beta1\r\nkind: KubeletConfiguration\r\nmaxPods: 9\r\npodPidsLimit: 5\r\n",
		"proxy":          "\xff\xfe" + strings.Join(strings.Split(`{"oomScoreAdj": 1}`, ""), "\x00") + "\x00", // UTF-16
		"prod/kubelet":   "maxPods: 7",
		"prod/scheduler": "parallelism: 3",
	}
	wantSame(t, header+fmt.Sprintf(nodes+groups, "scheduler", "kubelet")+"extends: ../base\ncomponents: {kubelet: {config: {maxPods: 8}}}", files,
		header+fmt.Sprintf(nodes+groups, "{parallelism: 3}", "{maxPods: 7}")+
			"components: {kubelet: {config: {maxPods: 8, podPidsLimit: 5}}, kubeProxy: {config: {oomScoreAdj: 1}}}")
}

func TestAChartsValuesAreMergedFromFilesToo(t *testing.T) {
	files := map[string]string{
		"base":      "addons: [{name: a, chart: /c, values: auth}, {name: b, chart: /c, values: {auth: true, image: x}}]",
		"auth":      "{auth: true, image: x}",
		"prod/mine": "image: z",
	}
	wantSame(t, minimal+"extends: ../base\naddons: [{name: a, values: {image: z}}, {name: b, values: mine}]", files,
		minimal+"addons: [{name: a, chart: /c, values: &v {auth: true, image: z}}, {name: b, chart: /c, values: *v}]")
}

func TestProblemsNameTheFileThatHasThem(t *testing.T) {
	for base, want := range map[string]string{
		"\nssh: {port: 0}":                 "base:2:13: ssh.port: must be",
		"\nzones: a":                       `base:2:1: zones: unknown key "zones"; did you mean "zone"?`,
		"extend: a":                        `did you mean "extends"?`,
		"ssh: {x-a: 1}":                    "base:1:7: ssh.x-a: unknown key",
		"a: [":                             "base:1:1: not valid YAML",
		"[a]":                              "base:1:1: the file must be a mapping",
		"":                                 "base:1:1: the file is empty",
		"extends: [lacking]":               "base:1:11: extends[0]: open work/lacking: file does not exist",
		"extends: [{a: b}]":                "base:1:11: extends[0]: must be the path of a file",
		"extends: https://example.com/a":   "base:1:10: extends: must be a local path",
		"extends: base":                    "base:1:10: extends: the files extend each other: prod/cluster.yaml -> base -> base",
		"extends: prod/cluster.yaml":       "each other: prod/cluster.yaml -> base -> prod/cluster.yaml",
		"extends: ~/gate":                  "~/gate:1:11: rollout.gate: a command cannot start at ~",
		"extends: chain0":                  "at most 100 files",
		"ssh: {password: {file: lacking}}": "base:1:24: ssh.password.file: open work/lacking",
		"addons: [{name: a, chart: c, values: lacking}]": "base:1:38: addons[0].values: open work/lacking",
		"components: {kubelet: {config: k}}":             "k:2:1: components.kubelet.config.maxPod: unknown key",
		"components: {kubelet: {config: o}}":             "o:1:14: components.kubelet.config.healthzPort: ",
		"components: {kubelet: {config: x}}":             "base:1:32: components.kubelet.config: open work/x",
		"nodes: [{address: 192.0.2.11, role: worker, name: z}, {address: 192.0.2.11, role: worker, name: y}]": "on line 1 of base also has",
	} {
		files := map[string]string{"base": base, "k": "maxPods: 1\nmaxPod: 1", "o": "healthzPort: 1", "home/gate": "rollout: {gate: [./a]}"}
		for i := range maxBases {
			files[fmt.Sprint("chain", i)] = fmt.Sprint("extends: chain", i+1)
		}
		if _, _, err := loadIn(minimal+"extends: ../base", files); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s\ngot  %v\nwant %s", base, err, want)
		}
	}
}

func TestAKeyInPlaceOfAPathIsNotShown(t *testing.T) {
	key := strings.Repeat("c2VjcmV0", 10)
	_, _, err := loadIn(minimal+"extends: ../base", map[string]string{"base": "trust: {caBundle: " + key + "}"})
	if err == nil || strings.Contains(err.Error(), key) {
		t.Errorf("got %v", err)
	}
}

func TestIncludedFilesShareOneLimit(t *testing.T) {
	text := minimal + "groups:\n"
	for i := range 40 {
		text += fmt.Sprintf("  g%d: {components: {kubelet: {config: large}}}\n", i)
	}
	_, _, err := loadIn(text, map[string]string{"prod/large": "a: " + strings.Repeat("a", 1<<20)})
	if err == nil || !strings.Contains(err.Error(), "32 MiB in all") {
		t.Errorf("got %v", err)
	}
}
