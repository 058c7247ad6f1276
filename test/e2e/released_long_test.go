//go:build e2e && long

package e2e

import (
	"os"
	"strings"
	"testing"

	"github.com/slipway-k8s/slipway/test/e2e/rig"
)

// TestLongReleasedTakeover gives the current build a cluster and the files that the last release made.
func TestLongReleasedTakeover(t *testing.T) {
	r := rig.Up(t, rig.Size{ControlPlanes: 3, Workers: 2})
	r.Stage("the release makes a cluster and its files", func(r *rig.Rig) {
		old := r.Released()
		old.Slipway("bundle", "create", "--from-binaries", rig.Binaries(rig.Kubernetes), "--to=released.bundle").OK()
		r.Edit(func(f *rig.File) { f.Bundles, f.Artifacts.LockFile = []string{"released.bundle"}, "slipway.lock" })
		old.Apply().OK()
		old.Kube().Replicate(app)
		old.Kube().StartProbe(r.Host("w2"))
		makeSecrets(old)
		applyPolicy(old, "closed", `{podSelector: {matchLabels: {app: closed}}, policyTypes: [Ingress]}`)
		old.Kube().Serve("closed", r.Host("w1"))
		old.Kube().Serve("client", r.Host("w2"))
		awaitAnswer(old, "client", podURL(old, "closed"), true)
		takeBackup(old, "released.age", ageKeyPair(r, "key.txt"))
		r.Edit(func(f *rig.File) { f.Labels = map[string]string{"planned": "by-the-release"} })
		old.Slipway("plan", "--out=released.json").OK()
	})
	r.Case("its files open", func(r *rig.Rig) {
		r.Slipway("bundle", "verify", "released.bundle").Exits(rig.Done, "is intact")
		r.Slipway("backup", "verify", "released.age", "--identity=key.txt").Exits(rig.Done, "all readable")
		// The plan is read and compared. It lacks the steps that bring the hosts to this build.
		r.Apply("--plan=released.json", "--allow=outage").Exits(rig.Refused, "steps that were not reviewed")
	})
	r.Stage("the current build takes over", testTakeover)
	r.Case("the release no longer changes the cluster", func(r *rig.Rig) {
		r.Released().Apply().Exits(rig.Refused, "newer Slipway")
	})
	r.Stage("its backup is restored", func(r *rig.Rig) {
		r.Kube().StopProbe()
		r.Kube().Run("delete", "namespace", "many", "--wait=false")
		r.Slipway("restore", "--yes", "--allow=outage", "--from=released.age", "--identity=key.txt").OK()
		expectSecrets(r, r.ControlPlanes()...)
		expectWorkloads(r, "after-restore")
		awaitHealthy(r)
	})
}

func testTakeover(r *rig.Rig) {
	locked, err := os.ReadFile(r.Path("slipway.lock"))
	r.NoError(err)
	r.Apply().Exits(rig.Refused, "NetworkPolicies, such as default/closed", "--allow outage")
	kube := r.Kube()
	kube.AlwaysAnswering(app, r.Host("w1"), func() {
		withoutFailedWrite(r, func() { r.Apply("--allow=outage").OK() })
	})
	r.Slipway("status").Exits(rig.Done, "other nodes' pods from 5 of 5 nodes")
	r.Apply().Exits(rig.Done, "Nothing to do")
	awaitAnswer(r, "client", podURL(r, "closed"), false)
	r.Lacks("the Nodes", kube.Run("get", "nodes", "--output=jsonpath={.items[*].metadata.annotations}"), "slipway/tunnel")
	now, err := os.ReadFile(r.Path("slipway.lock"))
	r.NoError(err)
	rig.Equal(r, "the lock file", string(now), string(locked))
}

// TestLongReleasedKilled has the current build finish what the last release was killed in.
func TestLongReleasedKilled(t *testing.T) {
	r := rig.Up(t, rig.Size{ControlPlanes: 3, Workers: 2})
	r.Stage("an upgrade", func(r *rig.Rig) {
		old := r.Released()
		setVersion(r, rig.Previous)
		old.Apply().OK()
		old.Kube().StartProbe(r.Host("w2"))
		setVersion(r, rig.Kubernetes)
		withoutFailedWrite(old, func() {
			old.KillApply(inSecondRestart())
			r.Apply().OK()
		})
		expectVersions(r, versions{controlPlane: rig.Kubernetes, nodes: rig.Kubernetes, etcd: "3.6"})
		r.Slipway("status").OK()
	})
	r.Stage("a rotation", func(r *rig.Rig) {
		r.Slipway("destroy", r.File().Name, "--yes").OK()
		old := r.Released()
		old.Apply().OK()
		makeSecrets(old)
		before := r.Host("w1").Read(caCert)
		old.Kill(inSecondRestart(), "rotate", "ca")
		r.Slipway("rotate", "ca", "--yes").OK()
		r.Lacks("the trust file", r.Host("w1").Read(caCert), strings.Split(before, "\n")[2])
		expectSecrets(r, r.ControlPlanes()...)
		r.Apply().OK()
		r.Slipway("status").OK()
	})
}
