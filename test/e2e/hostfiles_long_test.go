//go:build e2e && long

package e2e

import (
	"testing"

	"github.com/slipway-k8s/slipway/test/e2e/rig"
)

// TestLongFlagFiles follows the files that the API server's flags name.
func TestLongFlagFiles(t *testing.T) {
	const log, hostsCA = "/srv/audit/api.log", "/etc/kubernetes/pki/oidc.crt"
	r := rig.Up(t, rig.Size{ControlPlanes: 1})
	h := r.Host("cp1")
	r.Edit(func(f *rig.File) { f.Components.APIServer.Args = map[string]rig.Arg{"audit-log-path": {log}} })
	r.Apply().OK()
	h.Run("grep", "--quiet", "audit.k8s.io/v1", log)

	pid := h.Process("kube-apiserver").PID
	for path, says := range map[string]string{"/srv/oidc.crt": "cannot see /srv/oidc.crt", hostsCA: "cp1 lacks " + hostsCA} {
		r.Edit(func(f *rig.File) { f.Components.APIServer.Args["oidc-ca-file"] = rig.Arg{path} })
		r.Apply("--allow=outage").Exits(rig.Refused, says)
	}
	rig.Equal(r, "the API server's PID", h.Process("kube-apiserver").PID, pid)
	r.Edit(func(f *rig.File) { f.Components.APIServer.Args["oidc-ca-file"] = rig.Arg{hostsCA} })
	h.Run("cp", caCert, hostsCA)
	r.Slipway("check").Exits(rig.Done, "Nothing is wrong")
}

// TestLongOverrides leaves files on a host that would make its processes run otherwise than the cluster file says.
func TestLongOverrides(t *testing.T) {
	const manifest = "/etc/kubernetes/manifests/kube-scheduler.yaml"
	r := rig.Up(t, rig.Size{ControlPlanes: 1})
	h := r.Host("cp1")
	const listed = "/etc/systemd/system/kubelet.service.d/listed.conf"
	added := []string{"/usr/lib/systemd/system/service.d/10-timeout-abort.conf", "/run/systemd/system/containerd.service.d/proxy.conf"}
	h.Write(added[0], "[Service]\nTimeoutStopFailureMode=abort\n")
	h.Write(added[1], "[Service]\nEnvironment=NO_PROXY=localhost\n")
	r.Edit(func(f *rig.File) {
		f.Files = []rig.HostFile{{Name: "limits", Path: listed, Content: rig.Value{Text: "[Service]\nLimitCORE=0\n"}}}
	})
	r.Apply().OK()
	h.Run("grep", "--quiet", "LimitCORE", listed)
	awaitHealthy(r)
	for _, command := range []string{"check", "status", "plan"} {
		r.Lacks(command, r.Slipway(command).Exits(rig.Done, added...).Output(), listed)
	}

	const bind = "/etc/systemd/system/containerd.service.d/bind.conf"
	h.Write(bind, "[Service]\nBindReadOnlyPaths=/dev/null:/etc/containerd/config.toml\n")
	strays := []string{"/usr/lib/systemd/system/kubelet.service.d/packaged.conf", "/etc/systemd/system.control/slipway-.service.d/all.conf"}
	for _, dropIn := range strays {
		h.Write(dropIn, "[Service]\nExecStart=\nExecStart=/bin/false\n")
	}
	h.Run("cp", manifest, manifest+".bak")
	strays = append(strays, bind, manifest+".bak")
	r.Slipway("check").Exits(rig.Done, strays...)
	r.Slipway("status").Exits(rig.Attention, strays...)
	r.Contains("the plan", r.Slipway("plan", "--verbose").Output(), strays...)
	r.Apply().Exits(rig.Failed, strays...)
	h.Run(append([]string{"rm"}, strays...)...)
	awaitHealthy(r)
}
