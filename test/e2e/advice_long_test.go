//go:build e2e && long

package e2e

import (
	"testing"

	"github.com/slipway-k8s/slipway/test/e2e/rig"
)

// TestLongAdvice has two control-plane nodes, so that the absence of one takes the quorum.
func TestLongAdvice(t *testing.T) {
	r := rig.Up(t, rig.Size{ControlPlanes: 2, Workers: 1})
	r.Apply().OK()
	cp1, cp2 := r.Host("cp1"), r.Host("cp2")
	drastic := []string{"slipway recover", "slipway restore", "slipway remove", "new cluster", "out of the file"}

	r.Case("a cordon", func(r *rig.Rig) { testCordonIsShown(r, "w1") })
	r.Case("a wrong user", func(r *rig.Rig) {
		wrong := r.Elsewhere()
		wrong.Edit(func(f *rig.File) { f.SSH.User = "nobody" })
		r.Lacks("the advice", expectAdvice(wrong, "login-failed", "accepted no key", "Correct the login"), drastic...)
	})
	r.Stage("a deleted manifest", func(r *rig.Rig) {
		const manifest = "/etc/kubernetes/manifests/kube-scheduler.yaml"
		cp1.Run("rm", manifest)
		cp1.AwaitGone("kube-scheduler")
		r.Slipway("status").Exits(rig.Attention, "its manifest "+manifest+" is missing", "slipway apply puts it back")
		r.Apply().OK()
	})
	r.Stage("a reboot that takes the quorum", func(r *rig.Rig) {
		other := r.Elsewhere()
		other.Edit(func(f *rig.File) { f.Reboot = rig.Reboot{Command: r.LabCommand("stop", "{{name}}")} })
		other.Kill(func(e rig.Event) bool { return e.Kind == "done" && e.Message == "reboot" }, "reboot", "cp2", "--allow=outage")
		r.Lacks("the advice", expectAdvice(r, "rebooting", "The reboot of cp2 is under way"), drastic...)
	})
	r.Stage("a reboot that is overdue", func(r *rig.Rig) {
		impatient := r.Elsewhere()
		impatient.Edit(func(f *rig.File) { f.Reboot.Timeout = "1s" })
		r.Log(expectAdvice(impatient, "quorum-lost", "slipway recover --from cp1 --lost cp2"))
	})
	r.Stage("no control plane answers", func(r *rig.Rig) {
		cp1.Stop()
		r.Lacks("the advice", expectAdvice(r, "unreachable", "If a reboot is under way, wait for it"), drastic...)
	})
	r.Stage("all control planes are wiped", func(r *rig.Rig) {
		cp1.Wipe()
		cp2.Wipe()
		expectAdvice(r, "control-plane-lost", "every control-plane host is blank", "slipway restore --from BACKUP")
	})
}
