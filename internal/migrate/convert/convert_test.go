package convert

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/google/go-cmp/cmp"
	"go.yaml.in/yaml/v3"
	"golang.org/x/text/encoding/unicode"

	"github.com/slipway-k8s/slipway/internal/migrate/ansible"
	"github.com/slipway-k8s/slipway/internal/migrate/convert/input"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile"
	"github.com/slipway-k8s/slipway/internal/model/release"
	"github.com/slipway-k8s/slipway/internal/model/yamltree"
	"github.com/slipway-k8s/slipway/test/golden"
)

// secret is part of every secret in the tests' inputs.
const secret = "s3cr3t"

// eachSample runs a test on the input of each folder of testdata.
func eachSample(t *testing.T, test func(t *testing.T, folder string, in Input)) {
	eachSampleThat(t, func(string) bool { return true }, test)
}

// eachYAMLSample is eachSample for the inputs that eachEdit can edit.
func eachYAMLSample(t *testing.T, test func(t *testing.T, folder string, in Input)) {
	eachSampleThat(t, func(text string) bool { return !ansible.IsINI([]byte(text)) }, test)
}

func eachSampleThat(t *testing.T, fits func(text string) bool, test func(t *testing.T, folder string, in Input)) {
	inputs, err := filepath.Glob("testdata/*/input")
	if err != nil || len(inputs) == 0 {
		t.Fatal(inputs, err)
	}
	for _, input := range inputs {
		data, err := os.ReadFile(input)
		if err != nil {
			t.Fatal(err)
		}
		if !fits(string(data)) {
			continue
		}
		folder := filepath.Dir(input)
		t.Run(filepath.Base(folder), func(t *testing.T) {
			in := Input{File: "input", Data: data, Folder: os.DirFS(folder)}
			if name := filepath.Base(folder); name == "cke" || name == "kubespray-old" {
				in.Kubernetes = textInput("").Kubernetes // these files have none
			}
			test(t, folder, in)
		})
	}
}

// transcript is all that a conversion shows to anyone.
func transcript(in Input) string {
	r, err := Convert(in)
	if err != nil {
		return "error: " + err.Error()
	}
	lines := []string{string(r.Text)}
	for _, f := range r.NotCarried {
		lines = append(lines, "left: "+f.String())
	}
	for _, note := range r.Notes {
		lines = append(lines, "note: "+note)
	}
	return strings.Join(lines, "\n") + "\n"
}

func textInput(text string) Input {
	return Input{File: "in", Data: []byte(text), Folder: fstest.MapFS{}, Kubernetes: release.Version{Major: 1, Minor: 34, Patch: 3}}
}

func mustConvert(t *testing.T, in Input) *Result {
	t.Helper()
	r, err := Convert(in)
	if err != nil {
		t.Fatal(err)
	}
	return r
}

func mustLoad(t *testing.T, in Input) *clusterfile.Cluster {
	t.Helper()
	c, err := clusterfile.Parse(mustConvert(t, in).Text)
	if err != nil {
		t.Fatalf("%v\n%s", err, transcript(in))
	}
	return c
}

func TestSamples(t *testing.T) {
	eachSample(t, func(t *testing.T, folder string, in Input) {
		mustLoad(t, in)
		got := transcript(in)
		golden.Check(t, folder+".txt", got)
		if strings.Contains(got, secret) {
			t.Error("a secret is shown")
		}
	})
}

func TestTheUsersChoicesWin(t *testing.T) {
	eachSample(t, func(t *testing.T, _ string, in Input) {
		in.Name, in.Kubernetes = "prod", release.Version{Major: 1, Minor: 35, Patch: 7}
		in.PodRange, in.ServiceRange = netip.MustParsePrefix("10.42.0.0/16"), netip.MustParsePrefix("10.43.0.0/16")
		c := mustLoad(t, in)
		if c.Name != in.Name || c.Kubernetes != in.Kubernetes || c.Network.PodCIDRs[0] != in.PodRange || c.Network.ServiceCIDRs[0] != in.ServiceRange {
			t.Error(transcript(in))
		}
	})
}

func TestAllThatIsMissingIsReportedTogether(t *testing.T) {
	in := textInput(iniHead + "\n[kube_node]\nweb[1:3]\n[all:vars]\nkube_version=1.29.4\nkube_service_addresses={{ a | b }}")
	in.Kubernetes = release.Version{}
	_, err := Convert(in)
	failures, _ := errors.AsType[input.Errors](err)
	var got []string
	for _, f := range failures {
		got = append(got, fmt.Sprint(f.Line, f.Reason[strings.LastIndex(f.Reason, " "):]))
	}
	want := []string{"6 --kubernetes", "7 --service-cidr", "4 host_vars/web1.yml", "4 host_vars/web2.yml", "4 host_vars/web3.yml"}
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q from %v", got, want, err)
	}
}

func TestAKeyThatValidateCannotLocateIsListed(t *testing.T) {
	in := textInput(iniHead + " ansible_private_key_file=~ops/key")
	if got := transcript(in); mustLoad(t, in).SSH.IdentityFile != "" || !strings.Contains(got, "only ~/ is understood") {
		t.Error(got)
	}
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	eachSample(t, func(t *testing.T, _ string, in Input) {
		want, crlf := transcript(in), strings.ReplaceAll(string(in.Data), "\n", "\r\n")
		utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(crlf)
		if err != nil {
			t.Fatal(err)
		}
		forms := map[string]string{"CRLF": crlf, "BOM": "\ufeff" + string(in.Data), "UTF-16": utf16}
		if !ansible.IsINI([]byte(crlf)) {
			forms["CR"] = strings.ReplaceAll(crlf, "\n", "") // Only YAML has this line end.
		}
		for name, text := range forms {
			in.Data = []byte(text)
			if diff := cmp.Diff(want, transcript(in)); diff != "" {
				t.Errorf("%s (-want +got):\n%s", name, diff)
			}
		}
	})
}

// eachEdit offers every node of a YAML sample to edit. After each that it changes,
// check gets the sample with that one change. Both get the sample's line numbers.
func eachEdit(t *testing.T, in Input, edit func(key, n *yaml.Node) bool, check func(key, n *yaml.Node, edited Input)) {
	documents, err := yamltree.ReadDocuments(in.Data)
	if err != nil {
		t.Fatal(err)
	}
	var visit func(key, n *yaml.Node)
	visit = func(key, n *yaml.Node) {
		before := *n
		if edit(key, n) {
			var text strings.Builder
			for _, document := range documents {
				data, err := yaml.Marshal(document)
				if err != nil {
					t.Fatal(err)
				}
				fmt.Fprintf(&text, "---\n%s", data)
			}
			edited := in
			edited.Data = []byte(text.String())
			check(key, &before, edited)
		}
		*n = before
		for i, child := range n.Content {
			if n.Kind == yaml.SequenceNode {
				visit(key, child)
			} else if i%2 == 1 {
				visit(n.Content[i-1], child)
			}
		}
	}
	for _, document := range documents {
		visit(&yaml.Node{}, document)
	}
}

func scalar(text string) *yaml.Node {
	return &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: text}
}

func TestAnUnknownKeyIsNeverLost(t *testing.T) {
	eachYAMLSample(t, func(t *testing.T, _ string, in Input) {
		eachEdit(t, in, func(_, n *yaml.Node) bool {
			if n.Kind == yaml.MappingNode {
				n.Content = append(slices.Clip(n.Content), scalar("novelty"), scalar("x"))
			}
			return n.Kind == yaml.MappingNode
		}, func(_, n *yaml.Node, edited Input) {
			// bootstrapTokens is listed as a whole.
			if got := transcript(edited); !strings.Contains(got, "novelty") && n.Content[0].Value != "token" {
				t.Errorf("a key added to the mapping on line %d is neither carried over nor listed", n.Line)
			}
		})
	})
}

func TestEveryValueThatIsNotListedMatters(t *testing.T) {
	// These say what a document is, or are listed by their parent.
	idle := []string{"apiVersion", "kind", "token"}
	eachYAMLSample(t, func(t *testing.T, _ string, in Input) {
		plain := mustConvert(t, in)
		eachEdit(t, in, func(key, n *yaml.Node) bool {
			listed := slices.ContainsFunc(plain.NotCarried, func(f input.Field) bool { return f.Line == n.Line })
			if n.Kind != yaml.ScalarNode || n.Tag == "!!null" || listed || slices.Contains(idle, key.Value) {
				return false
			}
			*n = *scalar("changed")
			return true
		}, func(_, n *yaml.Node, edited Input) {
			if r, err := Convert(edited); err == nil && string(r.Text) == string(plain.Text) && len(r.NotCarried) == len(plain.NotCarried) {
				t.Errorf("%q on line %d is not listed, and makes no difference", n.Value, n.Line)
			}
		})
	})
}

func TestASecretInAnyFieldIsNeverShown(t *testing.T) {
	// Each field gets one of these in turn, since a conversion is costly.
	forms := []string{
		"-----BEGIN OPENSSH PRIVATE KEY-----\n" + secret + "\n-----END OPENSSH PRIVATE KEY-----\n",
		"https://me:" + secret + "@example.com",
		"--password=" + secret,
	}
	eachYAMLSample(t, func(t *testing.T, _ string, in Input) {
		eachEdit(t, in, func(_, n *yaml.Node) bool {
			if n.Kind != yaml.ScalarNode {
				return false
			}
			*n = *scalar(forms[n.Line%len(forms)])
			return true
		}, func(_, n *yaml.Node, edited Input) {
			if got := transcript(edited); strings.Contains(got, secret) {
				t.Errorf("a secret on line %d is shown:\n%s", n.Line, got)
			}
		})
	})
}

const (
	ckeHead    = "name: a\nservice_subnet: 10.68.0.0/16\nnodes: [{address: 192.0.2.1, control_plane: true}]\n"
	sealosHead = "apiVersion: apps.sealos.io/v1beta1\nkind: Cluster\nmetadata: {name: a}\n"
	sealosHost = sealosHead + "spec: {hosts: [{ips: [192.0.2.1], roles: [master]}], "
	iniHead    = "[kube_control_plane]\ncp1 ip=192.0.2.1"
)

func TestSecretsInMistypedFiles(t *testing.T) {
	for _, text := range []string{
		sealosHost + "ssh: {passwd:s3cr3t}}",
		sealosHost + "ssh: {passwd: *s3cr3t }}",
		sealosHost + "ssh: {passwd: !s3cr3t }}",
		sealosHost + "ssh: {passwd: {s3cr3t}}}",
		sealosHost + "ssh: {passwd: @s3cr3t}}",
		sealosHost + "ssh: {passwd: a,b,s3cr3t}}",
		iniHead + " ansible_password=my s3cr3t=",
		ckeHead + "options: {etcd: {extra_args: [--password, -s3cr3t]}}",
		ckeHead + "options: {etcd: {extra_env: {ETCD_ROOT_PASSWORD: /s3cr3t}}}",
		ckeHead + "options: {kubelet: {config: {maxPods: s3cr3t, staticPodURLHeader: {X-Login: [s3cr3t]}}}}",
		iniHead + " ansible_password=my s3cr3t",
		iniHead + " ansible_password='s3cr3t",
		iniHead + " ansible_password=s3cr3t ansible_user='{{ ansible_password }}'",
		iniHead + " ansible_ssh_common_args='-J me:s3cr3t@gate'",
		iniHead + " ansible_ssh_common_args='-o ProxyCommand=\"sshpass -p s3cr3t ssh gate\"'",
		iniHead + "\nansible_password=s3cr3t",
		iniHead + "\nansible_password:s3cr3t",
		iniHead + "\n[all:vars]\nansible_password: s3cr3t",
		iniHead + "\n[all:vars]\nansible_password: s3cr3t==",
	} {
		if got := transcript(textInput(text)); strings.Contains(got, secret) {
			t.Errorf("%s\nshows its secret:\n%s", text, got)
		}
	}
}

func TestWhatCannotBeConverted(t *testing.T) {
	for text, want := range map[string]string{
		"":                                      "in: the file is empty",
		"just words":                            "in: this is no KubeOne",
		"nodes: [{address: a, role: [b]}]":      "give one the role controlplane",
		"apiVersion: kubeadm.k8s.io/v1beta4":    `lists no hosts; use "slipway adopt"`,
		"apiVersion: k0s.k0sproject.io/v1beta1": "import k0sctl's file",
		k0sHead + "  - {role: boss}":            "in:6: spec.hosts[1].role: the role must be",
		sealosHead + "spec:\n  {{- range .Hosts }}\n  - a\n  {{- end }}": "in:5: this is a template; render it first",
		"[kube_control_plane]\nn[1:2]":                                   "ip of host_vars/n1.yml\nin:2: kube_control_plane.hosts[\"n[1:2]\"]: Slipway needs",
		"[web]\nw1":                                                      "inventory with a kube_control_plane group",
		"apiVersion: slipway/v1":                                         "a Slipway cluster file already",
		"a: b\n\tc: d":                                                   "in:2: not valid YAML",
		"\x00\x01":                                                       "not UTF-8",
		"a: &a [*a]":                                                     "64 levels",
		"kind: KubeOneCluster":                                           "v1beta2 or v1beta3",
		sealosHead + "spec: {{ .Values }}":                               "in:4: a key must be text",
		"kind: KubeOneCluster\napiVersion: kubeone.k8c.io/v1beta2": "as --tfjson",
		`{"kubeone_hosts": {}}`: "import the manifest, and give this file as --tfjson",
		sealosHead:              "give one the role master",
		"service_subnet: 10.68.0.0/16\nnodes: [{control_plane: true}]":    "--name\nin:2: nodes[0]: Slipway needs the host's IPv4 address",
		iniHead + "\ncp2 ip=192.0.2.1":                                    "in:3: kube_control_plane.hosts.cp2: duplicate node: kube_control_plane.hosts.cp1 also has",
		iniHead + "\ncp2 ip=10.233.64.9":                                  "set --pod-cidr to",
		iniHead + "\ncp2 ip=fd00::1":                                      "in:3: kube_control_plane.hosts.cp2.ip: Slipway needs",
		"$ANSIBLE_VAULT;1.1;AES256\n3132":                                 "in: it is encrypted",
		sealosHead + "spec: {hosts: [{ips: 192.0.2.1, roles: [master]}]}": "in:4: spec.hosts[0].ips: must be a list",
		sealosHead + "spec: {hosts: [{ips: [192.0.2.1], roles: master}]}": "in:4: spec.hosts[0].roles: must be a list",
		"nodes: [{address: 192.0.2.1, control_plane: ture}]":              "nodes[0].control_plane: must be true or false",
		"kube_control_plane: {hosts: {a: 192.0.2.1}}":                     "hosts.a: must be empty, or a mapping",
		"apiVersion: kubeone.k8c.io/v1beta2":                              "needs kind: KubeOneCluster",
		"apiVersion: apps.sealos.io/v1beta1":                              "with kind: Cluster",
		iniHead + "\ncp2\u00a0ip=192.0.2.2":                               "in:3: the line starts with a variable",
		strings.ReplaceAll(iniHead, "\n", "\r"):                           "in: this is no KubeOne",
		iniHead + "\nn:ssh":                                               "the port must be",
		"[kube_control_plane]":                                            "no host is in the group",
		"kube_control_plane: {hosts: [a]}":                                "must be a mapping",
		"[kube-master:var]":                                               "in:1: a section is",
		iniHead + "\nn[3:1] a=b":                                          "a range is",
		iniHead + "\nn[1:999999999999] a=b":                               "a range is",
		iniHead + "\n[1:99][1:99][1:99]x":                                 "too many hosts",
		iniHead + "\nn:70000":                                             "the port must be",
		iniHead + "\n[a:children]\na":                                     "a loop",
	} {
		_, err := Convert(textInput(text))
		if _, ok := errors.AsType[input.Errors](err); !ok || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
}

func TestFieldsThatMeetOrHaveTheWrongForm(t *testing.T) {
	const (
		kubeOne = "{apiVersion: kubeone.k8c.io/v1beta3, kind: KubeOneCluster, name: a,\n"
		oneHost = kubeOne + "controlPlane: {hosts: [{privateAddress: 192.0.2.1}]},\n"
		vars    = iniHead + "\n[all:vars]\n"
	)
	for _, tc := range []struct{ name, text, written, left string }{
		{
			"gates join the flag",
			oneHost + "controlPlaneComponents: {scheduler: {flags: {feature-gates: A=true}, featureGates: {B: false}}}}",
			"feature-gates: A=true,B=false", "",
		},
		{
			"a flag wins over a field",
			oneHost + "clusterNetwork: {nodePortRange: 1-2},\ncontrolPlaneComponents: {apiServer: {flags: {service-node-port-range: 3-4}}}}",
			"range: 3-4", "in:3: clusterNetwork.nodePortRange: in:4 overrides it",
		},
		{
			"a default that one host keeps",
			kubeOne + "kubeletConfig: {maxPods: 9}, controlPlane: {hosts: [{privateAddress: 192.0.2.1, kubelet: {maxPods: 8}}, {privateAddress: 192.0.2.2}]}}",
			"maxPods: 9", "",
		},
		{
			"a port that no host keeps",
			sealosHead + "spec:\n  ssh: {port: 23}\n  hosts: [{ips: ['192.0.2.1:24'], roles: [master]}]",
			"port: 24", "in:5: spec.ssh.port: in:6 overrides it",
		},
		{
			"two fields that agree",
			vars + "kubelet_max_pods=9\nkubelet_config_extra_args={'maxPods': 9}",
			"maxPods: 9", "",
		},
		{
			"two fields that differ",
			vars + "kubelet_max_pods=9\nkubelet_config_extra_args={'maxPods': 8}",
			"maxPods: 8", "in:4: all.vars.kubelet_max_pods: in:5 overrides it",
		},
		{
			"a host's port wins over its group's",
			"[kube_control_plane]\ncp1:23 ip=192.0.2.1\n[etcd]\ncp1:23\n[all:vars]\nansible_port=24",
			"port: 23", "in:6: all.vars.ansible_port: in:2 overrides it",
		},
		{
			"a port in a later entry",
			iniHead + "\n[etcd]\ncp1:23",
			"", `in:4: etcd.hosts["cp1:23"].ansible_port: Ansible takes a port only from the first entry of a host`,
		},
		{
			"two jump hosts",
			vars + "ansible_ssh_common_args=-o ProxyJump=one -o ProxyJump=two",
			"host: one", "in:4: all.vars.ansible_ssh_common_args: of ssh's options only the first ProxyJump is carried over; see ssh.jump",
		},
		{"a quantity without a unit", vars + "kube_cpu_reserved=1", `cpu: "1"`, ""},
		{"gates as text", vars + "kube_feature_gates=A=true", "", "in:4: all.vars.kube_feature_gates: it is not a list"},
		{"labels as text", vars + "node_labels=a=b", "", "in:4: all.vars.node_labels: it is not a mapping"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			r := mustConvert(t, textInput(tc.text))
			if left := input.Errors(r.NotCarried).Error(); !strings.Contains(string(r.Text), tc.written) || left != tc.left {
				t.Errorf("want %q written and %q left, got\n%s\n%s", tc.written, tc.left, r.Text, left)
			}
		})
	}
}

func TestJSONAndRepeatedKeys(t *testing.T) {
	var data any
	if err := yaml.Unmarshal([]byte(ckeHead), &data); err != nil {
		t.Fatal(err)
	}
	text, err := json.MarshalIndent(data, "", "\t")
	if err != nil {
		t.Fatal(err)
	}
	if got, want := transcript(textInput(string(text))), transcript(textInput(ckeHead)); got != want {
		t.Errorf("JSON gives\n%s\nand YAML\n%s", got, want)
	}
	got := transcript(textInput(ckeHead + "name: b"))
	if !strings.Contains(got, "name: b\n") || !strings.Contains(got, "left: in:1: name: the key is given again on line 4") {
		t.Errorf("got\n%s", got)
	}
}

func FuzzConvert(f *testing.F) {
	for _, seed := range []string{ckeHead, sealosHead + "spec: {hosts: [{ips: [a], roles: [master]}]}", iniHead + "\n[kube_node]\nn[01:03]"} {
		f.Add(seed)
	}
	paths, _ := filepath.Glob("testdata/*/input") // the pattern is well-formed
	for _, path := range paths {
		seed, err := os.ReadFile(path)
		if err != nil {
			f.Fatal(err)
		}
		f.Add(string(seed))
	}
	f.Fuzz(func(t *testing.T, text string) {
		_, err := Convert(textInput(text))
		if _, ok := errors.AsType[input.Errors](err); err != nil && !ok {
			t.Error(err)
		}
	})
}

func TestAKubeletSettingThatCannotStartIsListed(t *testing.T) {
	got := transcript(textInput(sealosHead + `spec: {hosts: [{ips: [192.0.2.1], roles: [master]}]}
---
apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
enforceNodeAllocatable: [pods, pods]
imageGCHighThresholdPercent: 70
imageGCLowThresholdPercent: 60
`))
	for _, want := range []string{"enforceNodeAllocatable[1]: the value is enforced twice", "imageGCHighThresholdPercent: 70"} {
		if !strings.Contains(got, want) {
			t.Errorf("want %q in:\n%s", want, got)
		}
	}
}

func TestARefusedLabelIsNamedWithoutItsText(t *testing.T) {
	got := transcript(textInput(sealosHead + `spec: {hosts: [{ips: [192.0.2.1], roles: [master]}]}
---
apiVersion: kubeadm.k8s.io/v1beta3
kind: InitConfiguration
nodeRegistration: {kubeletExtraArgs: {node-labels: node-role.kubernetes.io/gpu=}}
`))
	if want := "may not give itself this label, and"; !strings.Contains(got, want) {
		t.Errorf("want %q in:\n%s", want, got)
	}
}
