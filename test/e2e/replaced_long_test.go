//go:build e2e && long

package e2e

import (
	"testing"

	"github.com/slipway-k8s/slipway/test/e2e/rig"
)

// TestLongReplacedControlPlanes boots hosts that a recovery or a restore replaced, while only a worker can tell them so.
func TestLongReplacedControlPlanes(t *testing.T) {
	r := rig.Up(t, rig.Size{ControlPlanes: 3, Workers: 1, Spares: 1})
	r.Stage("two of three are replaced", func(r *rig.Rig) {
		r.Apply().OK()
		r.Host("cp2").Run("rm", "/var/lib/slipway/host.json", "/opt/slipway/host.json")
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
	r.Stage("one that reaches a worker at its boot starts nothing, even without its ledger", func(r *rig.Rig) {
		bootReplaced(r, r.Host("cp2"))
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
	r.Stage("one that has missed a rotation of the CA starts nothing", func(r *rig.Rig) {
		cp2, cp3 := r.Host("cp2"), r.Host("cp3")
		cp2.Stop()
		r.Slipway("recover", "--yes", "--from=cp3", "--lost=cp2").Exits(rig.Done)
		r.Slipway("remove", "--yes", "cp2").Exits(rig.Done)
		r.Edit(func(f *rig.File) { f.Delete(cp2) })
		takeBackup(r, "before.age", ageKeyPair(r, "key.txt"))
		r.Slipway("rotate", "ca", "cluster", "--pods=restart", "--allow=outage", "--yes").OK()
		// OpenSSL passes over the certificates that follow a server's own.
		rig.Equal(r, "the API's answer to curl", cp3.Curl("https://"+cp3.Address+":6443/healthz", "--cacert", caCert).Status, 200)
		cp3.Cut()
		bootReplaced(r, cp2)
		r.Lacks("the worker's CAs", r.Host("w1").Read(caCert), cp2.Read(caCert))
		cp2.Stop()
		cp3.Heal()
	})
	r.Stage("one whose CA is newer than the restored backup starts nothing", func(r *rig.Rig) {
		cp3 := r.Host("cp3")
		cp3.Stop()
		r.Edit(func(f *rig.File) {
			moved, spare := f.Node(cp3), r.Spares()[0]
			moved.Address, moved.SSH = spare.Address, spare.SSH
		})
		r.Slipway("restore", "--yes", "--from=before.age", "--identity=key.txt", "--lost=cp3").Exits(rig.Done, "is back")
		bootReplaced(r, cp3)
		r.Lacks("the worker's CAs", r.Host("w1").Read(caCert), cp3.Read(caCert))
	})
}

// bootReplaced starts a host whose control plane must not run for a moment.
func bootReplaced(r *rig.Rig, h rig.Host) {
	r.Helper()
	h.Start()
	awaitFenced(r, h)
	rig.Equal(r, "what etcd has written since the boot", h.Run("find", "/var/lib/etcd", "-newer", "/run/systemd/system"), "")
}
