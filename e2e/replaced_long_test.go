//go:build e2e && long

package e2e

import (
	"testing"

	"github.com/slipway-k8s/slipway/e2e/rig"
)

// TestLongReplacedControlPlanes boots the two hosts that a recovery replaced, while only a worker can tell them so.
func TestLongReplacedControlPlanes(t *testing.T) {
	r := rig.Up(t, rig.Size{ControlPlanes: 3, Workers: 1})
	r.Stage("two of three are replaced", func(r *rig.Rig) {
		r.Apply().OK()
		r.Host("cp1").Stop()
		r.Host("cp2").Stop()
		r.Slipway("recover", "--yes", "--from=cp3", "--lost=cp1,cp2").Exits(rig.Done)
		r.Host("cp3").Cut()
	})
	r.Stage("one that reaches nobody runs until it reaches a worker", func(r *rig.Rig) {
		cp1 := r.Host("cp1")
		cp1.Cut()
		cp1.Start()
		cp1.AwaitProcess("etcd")
		cp1.Heal()
		awaitFenced(r, cp1)
	})
	r.Stage("one that reaches a worker at its boot starts nothing", func(r *rig.Rig) {
		cp2 := r.Host("cp2")
		cp2.Start()
		awaitFenced(r, cp2)
		rig.Equal(r, "what etcd has written since the boot", cp2.Run("find", "/var/lib/etcd", "-newer", "/run/systemd/system"), "")
	})
	r.Stage("a run that sees only them starts nothing", func(r *rig.Rig) {
		r.Host("w1").Cut()
		r.Apply().Exits(rig.Refused, "has replaced the control plane on cp1")
		r.Host("w1").Heal()
		r.Host("cp3").Heal()
	})
	r.Stage("one is removed, and one joins anew", func(r *rig.Rig) {
		r.Slipway("remove", "--yes", "cp1").Exits(rig.Done)
		r.Edit(func(f *rig.File) { f.Delete(r.Host("cp1")) })
		r.Apply().OK()
		rig.Equal(r, "the voters", etcdVoters(r, r.Host("cp3")), []string{"cp2", "cp3"})
		r.Slipway("status").Exits(rig.Done)
	})
}
