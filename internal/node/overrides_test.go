//go:build linux

package node

import (
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/slipway-k8s/slipway/internal/layout"
	"github.com/slipway-k8s/slipway/internal/state"
)

func TestDropInsThatSetTheCommandAreToldFromOthers(t *testing.T) {
	r := newTestDir(t)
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
	got := commandDropIns([]string{"containerd", "kubelet"}, r.path("etc"), r.path("missing"), r.path("run"))
	want := []string{r.path("etc/kubelet.service.d/override.conf"), r.path("run/containerd.service.d/spaced.conf")}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("overrides (-want +got):\n%s", diff)
	}
}

func TestDropInsAreFoundAsSystemdFindsThem(t *testing.T) {
	r := newTestDir(t)
	const replaces = "[Service]\nExecStart=\nExecStart=/bin/other\n"
	want := []string{"etc/slipway-.service.d/a.conf", "lib/kubelet.service.d/b.conf", "lib/service.d/c.conf"}
	for i, name := range want {
		r.byHand(name, replaces)
		want[i] = r.path(name)
	}
	r.byHand("lib/kubelet.service.d/10-kubeadm.conf", replaces)
	r.byHand("etc/kubelet.service.d/10-kubeadm.conf", "# This hides the packaged one.\n")
	if diff := cmp.Diff(want, commandDropIns([]string{"kubelet", "slipway-service-a"}, r.path("etc"), r.path("lib"))); diff != "" {
		t.Errorf("overrides (-want +got):\n%s", diff)
	}
}

func TestEveryDropInIsNamedAndSomeOverride(t *testing.T) {
	r := newTestDir(t)
	r.byHand("proxy.env", "HTTP_PROXY=http://proxy.example\n# LIVE_ARGS=\n")
	r.byHand("args.env", "LIVE_ARGS=--max-pods=1\n")
	for settings, overrides := range map[string]bool{
		"ExecStart=\nExecStart=/bin/other":        true,
		"BindReadOnlyPaths=/a:/etc/containerd":    true,
		"RootDirectory = /srv":                    true,
		"EnvironmentFile=\r\nLimitCORE=0":         true,
		"Environment=":                            true,
		"UnsetEnvironment=LIVE_ARGS":              true,
		"EnvironmentFile=-" + r.path("args.env"):  true,
		"EnvironmentFile=-" + r.path("proxy.env"): false,
		"Environment=GOGC=50":                     false,
		"LimitNOFILE=1024":                        false,
		"TimeoutStopFailureMode=abort":            false,
		"ExecStartPre=/bin/true":                  false,
		"BindPaths=\nProtectProc=default":         false,
		"# RootDirectory=/srv":                    false,
	} {
		const name = "lib/service.d/a.conf"
		r.byHand(name, "[Service]\n"+settings+"\n")
		overriding, others := sortDropIns(dropInsInForce([]string{"containerd", "kubelet"}, r.path("lib")))
		if !cmp.Equal(append(overriding, others...), []string{r.path(name)}) || overrides != (overriding != nil) {
			t.Errorf("%q: the overrides are %q, and the others %q", settings, overriding, others)
		}
	}
}

func TestUnitsAreAllOfSlipwaysAndNoOthers(t *testing.T) {
	l := newInventory()
	for _, runner := range []state.Runner{{Name: "slipway-service-a"}, {Name: "etcd", Pod: true}, {Name: "containerd", Probe: state.Probe{Only: true}}} {
		l.Processes[runner.Name] = ProcessEntry{Runner: runner}
	}
	for _, name := range []string{"slipway-boot.service", "slipway-service-a.service", "users.service"} {
		l.Entries[layout.Units+"/"+name] = Entry{Kind: kindFile}
	}
	if diff := cmp.Diff([]string{"kubelet", "slipway-boot", "slipway-service-a"}, l.units()); diff != "" {
		t.Errorf("units (-want +got):\n%s", diff)
	}
}

func TestAUnitInAStrongerFolderIsAnOverride(t *testing.T) {
	r := newTestDir(t)
	for _, name := range []string{"control/kubelet.service", "control/ssh.service", "etc/kubelet.service", "lib/kubelet.service"} {
		r.byHand(name, "[Service]\n")
	}
	got := strongerUnits([]string{"containerd", "kubelet"}, r.path("etc"), []string{r.path("control"), r.path("etc"), r.path("lib")})
	if diff := cmp.Diff([]string{r.path("control/kubelet.service")}, got); diff != "" {
		t.Errorf("overrides (-want +got):\n%s", diff)
	}
}

func TestOnlyCopiesOfSlipwaysPodsAreStray(t *testing.T) {
	r := newTestDir(t)
	const etcd, own = "metadata: {name: etcd, namespace: kube-system}", "metadata: {name: a, annotations: {slipway/fingerprint: f}}"
	for name, content := range map[string]string{
		"etcd.yaml": etcd, "etcd.yaml.bak": etcd, ".etcd.yaml.swp": etcd, "pod-a.yaml": own, "pod-a.yaml~": own,
		"vip.yaml": "metadata: {name: vip, namespace: kube-system}", "notes": "{",
	} {
		r.byHand("pods/"+name, content)
	}
	got := strayManifests(r.path("pods"), func(path string) bool { return path == r.path("pods/pod-a.yaml") })
	if diff := cmp.Diff([]string{r.path("pods/etcd.yaml.bak"), r.path("pods/pod-a.yaml~")}, got); diff != "" {
		t.Errorf("stray manifests (-want +got):\n%s", diff)
	}
}
