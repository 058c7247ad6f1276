package kubeadm

import (
	"strings"
	"testing"
)

func FuzzEnvironment(f *testing.F) {
	f.Add("# a\nKUBELET_EXTRA_ARGS=\"--v 2 --a='b c'\" \\\n --bare\nB = 'x\ny'\n", "a\\ \"b\"\nc")
	f.Fuzz(func(t *testing.T, file, value string) {
		flags, env := KubeletSettings(nil, file)
		for name, values := range flags {
			if len(values) == 0 || strings.Contains(name, "=") {
				t.Errorf("flag %q has %q", name, values)
			}
		}
		for name := range env {
			if name == "" || strings.ContainsAny(name, "= \t\n") {
				t.Errorf("a variable is named %q", name)
			}
		}
		quoted := `"` + strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace(value) + `"`
		if got := parseEnvironment("A=" + quoted + "\nB=b"); got["A"] != strings.TrimSpace(value) || got["B"] != "b" {
			t.Errorf("%s is read as %q", quoted, got)
		}
	})
}

func FuzzUnit(f *testing.F) {
	f.Add("[Service]\nRestart=always\nExecStartPre=/bin/a \\\n b=c\n; Nice=1\n")
	f.Fuzz(func(t *testing.T, unit string) {
		for _, name := range UnusualDirectives(unit) {
			if strings.ContainsAny(name, "=\n") {
				t.Errorf("%q may hold a value", name)
			}
		}
	})
}

func FuzzPod(f *testing.F) {
	f.Add(`{"spec":{"volumes":[{"name":"v","hostPath":{"path":"/h"}}],"containers":[{"name":"etcd","image":"etcd:3.6.4-0",
		"command":["etcd","--data-dir=/d/$(A)$$"],"env":[{"name":"A","value":"a"},{"name":"B","valueFrom":{}}],"volumeMounts":[{"name":"v","mountPath":"/d/"}]}]}}`)
	f.Fuzz(func(t *testing.T, manifest string) {
		pod, err := ParsePod("etcd", []byte(manifest))
		if err != nil {
			return
		}
		if at := pod.OnHost("data-dir"); at != "" && len(pod.Mounts) == 0 || !strings.Contains(pod.Image, pod.Version()) {
			t.Errorf("%+v has its data in %q, and the version %q", pod, at, pod.Version())
		}
	})
}
