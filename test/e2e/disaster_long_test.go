//go:build e2e && long

package e2e

import (
	"strconv"
	"testing"

	"github.com/slipway-k8s/slipway/test/e2e/rig"
)

// TestLongDisasters takes a cluster of three control-plane nodes and two workers through a
// full etcd, the loss of every control-plane host, and the loss of two.
func TestLongDisasters(t *testing.T) {
	r := rig.Up(t, rig.Size{ControlPlanes: 3, Workers: 2, Spares: 1})
	r.Stage("a cluster with Secrets and an app", func(r *rig.Rig) {
		r.Edit(func(f *rig.File) {
			f.Components.Etcd.Args = map[string]rig.Arg{"quota-backend-bytes": {strconv.Itoa(32 << 20)}}
		})
		r.Apply().OK()
		r.Kube().Replicate(app)
		makeSecrets(r)
	})
	r.Case("certs", testCerts)
	r.Case("backups", testBackup)
	r.Stage("NOSPACE is cleared", testNoSpace)
	r.Stage("every control-plane host is wiped", testRestore)
	r.Stage("two of three are lost", testRecover)
}
