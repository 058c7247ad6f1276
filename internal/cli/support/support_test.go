package support

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"context"
	"encoding/base64"
	"errors"
	"io"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/slipway-k8s/slipway/internal/model/agentapi"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile"
	"github.com/slipway-k8s/slipway/internal/model/layout"
	"github.com/slipway-k8s/slipway/internal/model/state"
	"github.com/slipway-k8s/slipway/internal/plan"
)

// Every secret of these tests has the word "hunter" in it.
const clusterFile = `apiVersion: slipway/v1 # hunter-in-a-comment
kind: Cluster
name: prod
kubernetes: v1.34.3
nodes:
  - {name: cp1, address: 192.0.2.11, role: control-plane, zone: &shared hunter-by-alias}
  - {name: w1, address: 192.0.2.21, role: worker}
components: {kubelet: {env: {A: {env: A}, B: hunter-in-place, C: *shared}, args: {v: "4"}}, apiServer: {args: {oidc-client-secret: [hunter-in-a-list]}}}
dns: {corefile: ".:53 {\n credentials root hunter-of-a-zone\n}"}
staticPods:
  - name: cache
    manifest:
      apiVersion: v1
      kind: Pod
      metadata: {name: cache}
      spec: {containers: [{name: c, image: redis, args: [--requirepass, hunter-in-args], livenessProbe: {httpGet: {port: 80, httpHeaders: [{name: X-Id, value: hunter}]}}}]}
reboot: {command: [ipmitool, -P, hunter-of-a-bmc]}
files: [{name: tokens, path: /etc/tokens.csv, content: "hunter-own,admin,1"}]
`

const ofTheFile = "hunter of the file"

var files = []hostFile{
	{agentapi.File{Path: layout.Manifest("etcd"), Content: []byte(`# hunter-in-a-comment
spec:
  initContainers: [{name: first, env: [{name: A, value: hunter-of-init}]}]
  containers: [{name: etcd, command: [etcd, --name=cp1, --s3-secret=hunter-of-a-flag], env: [{name: B, value: hunter-by-hand}]}]`)}, true},
	{agentapi.File{Path: layout.Manifest("kube-scheduler"), Content: []byte("{hunter-unparsed")}, true},
	{agentapi.File{Path: layout.Config + "/kubelet.env", Content: []byte("A=\"hunter-of-old\nhunter-line-two\"\n"), Secret: true}, false},
	{agentapi.File{Path: layout.Units + "/kubelet.service", Content: []byte("Restart=always\n# hunter\nEnvironment=\"DSN=hunter-of-a-unit\"\nEnvironment=A=1 \\\n B=hunter\n")}, true},
	{agentapi.File{Path: layout.Manifest(layout.OwnPodPrefix + "cache"), Content: []byte(`metadata: {annotations: {slipway/fingerprint: hunter-digest-of-a-file}}
spec: {containers: [{image: redis, args: [-a, hunter], env: [{name: A, value: hunter-in-place}], livenessProbe: {httpGet: {port: 80, httpHeaders: [{name: X-Id, value: hunter}]}}}]}`)}, false},
	{agentapi.File{Path: layout.Units + "/" + layout.OwnServicePrefix + "bmc.service", Content: []byte("ExecStart=ipmitool -P hunter\nExecStopPost=off \\\n hunter\n")}, false},
	{agentapi.File{Path: layout.AuditPolicy, Content: []byte("token: |\n  one\n\n  hunter\nkind: Policy\n")}, true},
	{agentapi.File{Path: layout.ContainerdConfig, Content: []byte("version = 3\npassword = 'hunter of a registry'\n[otel]\nid = ['hunter-of-a-patch']\n")}, false},
	{agentapi.File{Path: "/etc/tokens.csv", Content: []byte("hunter-own,admin,1")}, false},
	{agentapi.File{Path: "/etc/old.secret", Content: []byte("hunter-of-a-file\n"), Secret: true}, false},
}

type fakeHosts struct{}

func (fakeHosts) Inspect(_ context.Context, i plan.Inspection) plan.Inspected {
	found := plan.Inspected{Hosts: map[netip.Addr]state.Fact[state.Survey]{}}
	for addr := range i.Hosts {
		found.Hosts[addr] = state.Observed(&state.Survey{Kernel: "6.1"}, nil)
	}
	return found
}

func (fakeHosts) History(context.Context, state.Cluster) ([]state.Run, error) {
	return []state.Run{{Command: "slipway apply", Message: "set " + ofTheFile}}, nil
}

func (fakeHosts) ReadFiles(_ context.Context, _ netip.Addr, paths ...string) ([]agentapi.File, error) {
	if i := slices.IndexFunc(files, func(f hostFile) bool { return f.Path == paths[0] }); i >= 0 {
		return []agentapi.File{files[i].File}, nil
	}
	return nil, errors.New("input/output error")
}

func (fakeHosts) ReadLog(_ context.Context, _ netip.Addr, req agentapi.LogRequest, emit func(string)) error {
	if req.Name != "etcd" || !req.Pod || req.Tail != 50 {
		return agentapi.ErrNoLog
	}
	for _, secret := range []string{
		ofTheFile, "hunter+of+the+file", base64.StdEncoding.EncodeToString([]byte(ofTheFile)), "hunter-of-init", "hunter-of-a-flag", "hunter-by-hand",
		"hunter-of-old", "hunter-line-two", "hunter-of-a-unit", "hunter of a registry", "hunter-of-a-file", "hunter-in-place",
		"hunter-of-a-patch",
	} {
		emit("saw " + secret)
	}
	return nil
}

func request(t *testing.T) Request {
	t.Helper()
	c, err := clusterfile.Parse([]byte(clusterFile))
	if err == nil {
		err = c.Resolve("/", clusterfile.Sources{LookupEnv: func(name string) (string, bool) { return map[string]string{"A": ofTheFile}[name], name == "A" }})
	}
	if err != nil {
		t.Fatal(err)
	}
	h := state.NewHost(time.Now(), state.System{Arch: "amd64"})
	h.Files[layout.KubeletConfig] = state.File{Digest: "hunter"}
	h.Processes["etcd"], h.Applied = state.Process{Fingerprint: "hunter-digest-of-a-run"}, &state.Applied{Digest: "hunter-digest-of-all"}
	for _, f := range files {
		h.Files[f.Path], h.Edited[f.Path] = state.File{}, f.edited
	}
	kubeadms := &state.Host{Kubeadm: &state.Kubeadm{Claimed: h, KubeletEnv: map[string]string{"A": "hunter"}}}
	return Request{
		Cluster: c, File: []byte(clusterFile), Tail: 50,
		Observed: state.Cluster{Hosts: map[netip.Addr]state.Fact[state.Host]{
			c.Nodes[0].IP(): state.Observed(kubeadms, nil), c.Nodes[1].IP(): state.Observed[state.Host](nil, errors.New("refused "+ofTheFile)),
		}},
	}
}

func unpack(t *testing.T, packed io.Reader) map[string]string {
	t.Helper()
	plain, err := gzip.NewReader(packed)
	if err != nil {
		t.Fatal(err)
	}
	entries := map[string]string{}
	for archive := tar.NewReader(plain); ; {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return entries
		}
		content, readErr := io.ReadAll(archive)
		if err != nil || readErr != nil {
			t.Fatal(err, readErr)
		}
		entries[strings.TrimPrefix(header.Name, "slipway-support/")] = string(content)
	}
}

func TestABundleHasAllButSecrets(t *testing.T) {
	var packed bytes.Buffer
	m, err := Write(t.Context(), &packed, fakeHosts{}, request(t))
	if err != nil {
		t.Fatal(err)
	}
	entries := unpack(t, &packed)
	for name, text := range entries {
		if strings.Contains(text, "hunter") || strings.Contains(text, "aHVudGVy") {
			t.Errorf("%s holds a secret:\n%s", name, text)
		}
	}
	const cp1 = "nodes/cp1/"
	for name, want := range map[string]string{
		"manifest.json": `"format": 1`, "cluster.yaml": `v: "4"`, "status.json": `"reachable": false`, "history.json": "slipway apply",
		cp1 + "facts.json": "/etc/tokens.csv", cp1 + "machine.json": "6.1", cp1 + "logs/etcd.log": "saw " + hidden,
		cp1 + "files" + layout.Manifest("etcd"): "--name=cp1", cp1 + "files" + layout.ContainerdConfig: "version = 3",
		cp1 + "files/etc/slipway/kubelet.env": "A=" + hidden, cp1 + "files" + layout.Units + "/kubelet.service": "Restart=always",
		cp1 + "files" + layout.Manifest("pod-cache"): "image: redis", cp1 + "files" + layout.AuditPolicy: "kind: Policy",
		cp1 + "files" + layout.Units + "/slipway-service-bmc.service": "ExecStart=ipmitool " + hidden,
	} {
		if !strings.Contains(entries[name], want) {
			t.Errorf("%s lacks %q:\n%s", name, want, entries[name])
		}
	}
	if diff := cmp.Diff([][]Gap{
		{{"w1", "the host", "refused " + hidden}, {"", "etcd", "not observed"}, {"", "the API", "not observed"}, {"cp1", layout.KubeletConfig, "input/output error"}},
		{{"cp1", layout.Manifest("kube-scheduler"), ""}, {"cp1", "/etc/old.secret", ""}, {"cp1", "/etc/tokens.csv", ""}},
	}, [][]Gap{m.Missing, m.Withheld}); diff != "" {
		t.Errorf("missing and withheld (-want +got):\n%s", diff)
	}
}

func TestAnUnfinishedBundleIsAnError(t *testing.T) {
	_, closed := io.Pipe()
	closed.Close()
	if _, err := Write(t.Context(), closed, fakeHosts{}, request(t)); !errors.Is(err, io.ErrClosedPipe) {
		t.Errorf("a failed write gave %v", err)
	}
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := Write(ctx, io.Discard, fakeHosts{}, request(t)); !errors.Is(err, context.Canceled) {
		t.Errorf("an interruption gave %v", err)
	}
}

func TestNoEntryLeavesTheFolder(t *testing.T) {
	var packed bytes.Buffer
	a := newArchive(&packed, nothingKnown, time.Now())
	a.addText("nodes/../../../etc/passwd", "text")
	if err := a.close(); err != nil || unpack(t, &packed)["etc/passwd"] != "text" {
		t.Errorf("the entry is not in the folder: %v", err)
	}
}

func TestASecretHostsFileIsPackedOnlyIfSlipwayRenderedIt(t *testing.T) {
	for content, want := range map[string]bool{
		"[header]\nx-id = \"hunter2\"\n":                                       false,
		"# Written by Slipway.\n[header]\nAuthorization = \"Basic hunter2\"\n": true,
	} {
		f := hostFile{File: agentapi.File{Path: layout.Registries + "/reg.example/hosts.toml", Secret: true, Content: []byte(content)}}
		if text, packed := f.shown(); packed != want || strings.Contains(text, "hunter") {
			t.Errorf("%q is packed as %q", content, text)
		}
	}
}
