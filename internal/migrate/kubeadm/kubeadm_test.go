package kubeadm

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
)

func TestKubeletSettings(t *testing.T) {
	two := Flags{"a": {"1"}, "b": {"2"}}
	for name, c := range map[string]struct {
		running []string
		files   []string
		flags   Flags
		env     map[string]string
	}{
		"quoted":         {files: []string{`KUBELET_KUBEADM_ARGS="--a=1 --b=2"` + "\n"}, flags: two},
		"single quotes":  {files: []string{`KUBELET_KUBEADM_ARGS='--a=1 --b=2'`}, flags: two},
		"bare":           {files: []string{"KUBELET_KUBEADM_ARGS=--a=1 --b=2\n"}, flags: two},
		"empty value":    {files: []string{"KUBELET_KUBEADM_ARGS=\"\"\n", "KUBELET_EXTRA_ARGS=\n"}},
		"empty file":     {files: []string{""}},
		"CRLF":           {files: []string{"KUBELET_KUBEADM_ARGS=\"--a=1\"\r\nKUBELET_EXTRA_ARGS=--b=2\r\n"}, flags: two},
		"comments":       {files: []string{"# KUBELET_EXTRA_ARGS=--c=3\n;X=1\n\nKUBELET_EXTRA_ARGS = --a 1 --b=2"}, flags: two},
		"continued":      {files: []string{"KUBELET_EXTRA_ARGS=\"--a=1 \\\n --b=2\"\nX=y"}, flags: two, env: map[string]string{"X": "y"}},
		"inner quotes":   {files: []string{`KUBELET_EXTRA_ARGS=--a="x y" --on`}, flags: Flags{"a": {"x y"}, "on": {"true"}}},
		"escaped quotes": {files: []string{`KUBELET_EXTRA_ARGS="--a=\"x y\""`}, flags: Flags{"a": {"x y"}}},
		"in both":        {files: []string{"KUBELET_EXTRA_ARGS=--a=1", "KUBELET_KUBEADM_ARGS=--a=0"}, flags: Flags{"a": {"0", "1"}}},
		"from a drop-in": {running: []string{"--a=0", "--b", "2"}, files: []string{"KUBELET_EXTRA_ARGS=--a=1"}, flags: two},
		"repeated":       {running: []string{"--a=1", "-a=2"}, flags: Flags{"a": {"1", "2"}}},
	} {
		flags, env := KubeletSettings(c.running, c.files...)
		if diff := cmp.Diff(c.flags, flags, cmpopts.EquateEmpty()) + cmp.Diff(c.env, env, cmpopts.EquateEmpty()); diff != "" {
			t.Errorf("%s (-want +got):\n%s", name, diff)
		}
	}
}

const manifest = `{"spec": {
	"containers": [{"name": "sidecar"}, {"name": "etcd", "image": "mirror.example:5000/etcd:3.5.21-0@sha256:1234",
		"command": ["/usr/local/bin/etcd", "--a=$(A)$$(A)$(UNSET)"], "args": ["--key=/keys/sub/k", "--lost=/elsewhere"],
		"env": [{"name": "A", "value": "x"}, {"name": "B", "valueFrom": {}}],
		"volumeMounts": [{"name": "outer", "mountPath": "/keys/"}, {"name": "inner", "mountPath": "/keys/sub", "subPath": "part"}]}],
	"volumes": [{"name": "outer", "hostPath": {"path": "/outer"}}, {"name": "inner", "hostPath": {"path": "/inner"}}]}}`

func TestParsePod(t *testing.T) {
	pod, err := ParsePod("etcd", []byte(manifest))
	got := []string{pod.Version(), pod.Flags.Last("a"), pod.OnHost("key"), pod.OnHost("lost"), pod.OnHost("unset")}
	if diff := cmp.Diff([]string{"3.5.21", "x$(A)$(UNSET)", "/inner/part/k", "", ""}, got); diff != "" || err != nil {
		t.Errorf("%v (-want +got):\n%s", err, diff)
	}
	for want, text := range map[string]string{
		"not a pod":              "[]",
		"no container named":     "{}",
		"its command is not":     strings.Replace(manifest, "/usr/local/bin/etcd", "sh", 1),
		"is not in the manifest": strings.Replace(manifest, "$(UNSET)", "$(B)", 1),
	} {
		if _, err := ParsePod("etcd", []byte(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestUnusualDirectives(t *testing.T) {
	const unit = `[Unit]
# Requires=commented.service
After=network-online.target containerd.service
RequiresMountsFor=/data
[Service]
Environment="KUBELET_CONFIG_ARGS=--config=/var/lib/kubelet/config.yaml"
Environment="HTTPS_PROXY=http://me:hunter2@proxy"
EnvironmentFile=-/etc/default/kubelet
EnvironmentFile=/etc/theirs
ExecStartPre=/sbin/swapoff -a
ExecStart=
ExecStart=/usr/bin/kubelet \
  --v=2
Restart=always
`
	if diff := cmp.Diff([]string{"RequiresMountsFor", "Environment", "EnvironmentFile", "ExecStartPre"}, UnusualDirectives(unit)); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}
