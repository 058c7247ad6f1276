//go:build linux

package node

import (
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestOnlyDropInsThatSetTheCommandAreOverrides(t *testing.T) {
	r := newRig(t)
	const replaces = "[Service]\nExecStart=\nExecStart=/bin/other\n"
	for name, content := range map[string]string{
		"etc/kubelet.service.d/override.conf":    replaces,
		"run/containerd.service.d/spaced.conf":   "[Service]\r\n  ExecStart = /bin/other\r\n",
		"etc/kubelet.service.d/hooks.conf":       "[Service]\nExecStartPre=/bin/true\nExecStartPost=/bin/true\n",
		"etc/kubelet.service.d/comment.conf":     "[Service]\n# ExecStart=/bin/other\n",
		"etc/kubelet.service.d/override.conf.no": replaces,
		"etc/kubelet.service":                    replaces,
		"etc/ssh.service.d/override.conf":        replaces,
	} {
		r.byHand(name, content)
	}
	got := overrides([]string{"containerd", "kubelet"}, r.path("etc"), r.path("missing"), r.path("run"))
	want := []string{r.path("etc/kubelet.service.d/override.conf"), r.path("run/containerd.service.d/spaced.conf")}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("overrides (-want +got):\n%s", diff)
	}
}
