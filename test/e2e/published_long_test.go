//go:build e2e && long

package e2e

import (
	"errors"
	"os"
	"strings"
	"testing"

	"github.com/slipway-k8s/slipway/test/e2e/rig"
)

var storePods = []string{"store-0", "store-1"}

// TestLongPublishedAddons runs metrics-server's own chart and local-path-provisioner's own manifests, both unchanged.
func TestLongPublishedAddons(t *testing.T) {
	r := rig.Up(t, rig.Size{ControlPlanes: 1, Workers: 2})
	r.Stage("install", installPublished)
	r.Case("kubectl top", expectTop)
	r.Case("an upgrade", func(r *rig.Rig) {
		setVersion(r, rig.Kubernetes)
		expectStoreRestarted(r, func() { r.Apply("--allow=outage").OK() })
	})
	r.Case("every host reboots", func(r *rig.Rig) {
		expectStoreRestarted(r, func() {
			rig.Equal(r, "the hosts that rebooted", rebootedBy(r, func() { r.Slipway("reboot", "--all", "--allow=outage", "--yes").OK() }), hostNames(nodes(r)))
		})
	})
	r.Case("a restore", func(r *rig.Rig) {
		takeBackup(r, "backup.age", ageKeyPair(r, "key.txt"))
		r.Host("cp1").Wipe()
		r.Slipway("restore", "--yes", "--from=backup.age", "--identity=key.txt").OK()
		expectStoreRestarted(r, func() { r.Kube().Run("delete", "pods", "--selector=app=store") })
		expectTop(r)
	})
	r.Case("kubectl top after the CAs are rotated", func(r *rig.Rig) {
		r.Slipway("rotate", "ca", "--pods=restart", "--allow=outage", "--yes").OK()
		// A new pod's figures can only have been read since.
		r.Kube().Serve("newcomer", r.Host("w1"))
		r.Eventually("figures of a new pod", func() error { return r.Kube().Try("top", "pod", "newcomer").Err() })
		expectTop(r)
		awaitHealthy(r)
	})
}

func installPublished(r *rig.Rig) {
	setVersion(r, rig.Previous)
	r.Apply().OK()
	for _, h := range r.Workers() {
		h.ImportImages("addons.tar")
	}
	r.NoError(os.CopyFS(r.Path("store"), os.DirFS("testdata/store")))
	r.Edit(func(f *rig.File) {
		f.Addons = []rig.Addon{
			{Name: "metrics-server", Namespace: "kube-system", Chart: rig.PublishedAddon("metrics-server.tgz")},
			{Name: "local-path", Manifests: rig.PublishedAddon("local-path-storage.yaml")},
			{Name: "store", Manifests: "store"},
		}
	})
	r.ApplyAsPlanned()
	r.Apply().Exits(rig.Done, "Nothing to do")
	for _, pod := range storePods {
		r.Kube().Run("exec", pod, "--", "sh", "-c", "echo written by "+pod+" >/data/note")
	}
}

func expectTop(r *rig.Rig) {
	r.Helper()
	r.Eventually("figures of every node", func() error {
		top := r.Kube().Try("top", "nodes", "--no-headers")
		if top.Code == 0 && strings.Count(top.Stdout, "Mi") != len(nodes(r)) {
			return errors.New(top.Stdout)
		}
		return top.Err()
	})
}

// expectStoreRestarted expects work to replace both pods of the store, and each to find its data again.
func expectStoreRestarted(r *rig.Rig, work func()) {
	r.Helper()
	ids := func() string {
		return r.Kube().Run("get", "pods", "--selector=app=store", "--output=jsonpath={.items[*].metadata.uid}")
	}
	before := strings.Fields(ids())
	work()
	kube := r.Kube()
	for _, pod := range storePods {
		var note rig.Result
		r.Eventually(pod+" to run", func() error {
			note = kube.Try("exec", pod, "--", "sh", "-c", "cat /data/note; true")
			return note.Err()
		})
		rig.Equal(r, "the data of "+pod, note.Stdout, "written by "+pod+"\n")
	}
	r.Lacks("the store's pods", ids(), before...)
	awaitHealthy(r)
}
