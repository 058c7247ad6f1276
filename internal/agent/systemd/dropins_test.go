package systemd

import (
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/slipway-k8s/slipway/test/fakes/hosttest"
)

func TestDropInsThatSetTheCommandAreToldFromOthers(t *testing.T) {
	r := hosttest.NewDir(t)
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
		r.ByHand(name, content)
	}
	got := CommandDropIns([]string{"containerd", "kubelet"}, r.Path("etc"), r.Path("missing"), r.Path("run"))
	want := []string{r.Path("etc/kubelet.service.d/override.conf"), r.Path("run/containerd.service.d/spaced.conf")}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("overrides (-want +got):\n%s", diff)
	}
}

func TestDropInsAreFoundAsSystemdFindsThem(t *testing.T) {
	r := hosttest.NewDir(t)
	const replaces = "[Service]\nExecStart=\nExecStart=/bin/other\n"
	want := []string{"etc/slipway-.service.d/a.conf", "lib/kubelet.service.d/b.conf", "lib/service.d/c.conf"}
	for i, name := range want {
		r.ByHand(name, replaces)
		want[i] = r.Path(name)
	}
	r.ByHand("lib/kubelet.service.d/10-kubeadm.conf", replaces)
	r.ByHand("etc/kubelet.service.d/10-kubeadm.conf", "# This hides the packaged one.\n")
	if diff := cmp.Diff(want, CommandDropIns([]string{"kubelet", "slipway-service-a"}, r.Path("etc"), r.Path("lib"))); diff != "" {
		t.Errorf("overrides (-want +got):\n%s", diff)
	}
}

func TestEveryDropInIsNamedAndSomeOverride(t *testing.T) {
	r := hosttest.NewDir(t)
	r.ByHand("proxy.env", "HTTP_PROXY=http://proxy.example\n# LIVE_ARGS=\n")
	r.ByHand("args.env", "LIVE_ARGS=--max-pods=1\n")
	for settings, overrides := range map[string]bool{
		"ExecStart=\nExecStart=/bin/other":        true,
		"BindReadOnlyPaths=/a:/etc/containerd":    true,
		"RootDirectory = /srv":                    true,
		"EnvironmentFile=\r\nLimitCORE=0":         true,
		"Environment=":                            true,
		"UnsetEnvironment=LIVE_ARGS":              true,
		"EnvironmentFile=-" + r.Path("args.env"):  true,
		"EnvironmentFile=-" + r.Path("proxy.env"): false,
		"Environment=GOGC=50":                     false,
		"LimitNOFILE=1024":                        false,
		"TimeoutStopFailureMode=abort":            false,
		"ExecStartPre=/bin/true":                  false,
		"BindPaths=\nProtectProc=default":         false,
		"# RootDirectory=/srv":                    false,
	} {
		const name = "lib/service.d/a.conf"
		r.ByHand(name, "[Service]\n"+settings+"\n")
		overriding, others := SortDropIns(DropInsInForce([]string{"containerd", "kubelet"}, r.Path("lib")))
		if !cmp.Equal(append(overriding, others...), []string{r.Path(name)}) || overrides != (overriding != nil) {
			t.Errorf("%q: the overrides are %q, and the others %q", settings, overriding, others)
		}
	}
}

func TestAUnitInAStrongerFolderIsAnOverride(t *testing.T) {
	r := hosttest.NewDir(t)
	for _, name := range []string{"control/kubelet.service", "control/ssh.service", "etc/kubelet.service", "lib/kubelet.service"} {
		r.ByHand(name, "[Service]\n")
	}
	got := StrongerUnits([]string{"containerd", "kubelet"}, r.Path("etc"), []string{r.Path("control"), r.Path("etc"), r.Path("lib")})
	if diff := cmp.Diff([]string{r.Path("control/kubelet.service")}, got); diff != "" {
		t.Errorf("overrides (-want +got):\n%s", diff)
	}
}
