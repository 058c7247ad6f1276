//go:build e2e && long

package e2e

import (
	"slices"
	"strings"
	"testing"

	"github.com/slipway-k8s/slipway/test/e2e/rig"
)

const newProxyImage = "registry.k8s.io/kube-proxy:" + rig.Kubernetes

// TestLongOverlaps follows the parts of an upgrade that share their time with others.
func TestLongOverlaps(t *testing.T) {
	r := rig.Up(t, rig.Size{ControlPlanes: 3, Workers: 4})
	// No drain waits for an evicted CoreDNS to end, and yet no lookup may fail.
	askers := []rig.Host{r.Host("cp1"), r.Host("w1")}
	withLookups := func(test func(*rig.Rig)) func(*rig.Rig) {
		return func(r *rig.Rig) { r.Kube().WithoutFailedLookup(askers, func() { test(r) }) }
	}
	r.Stage("1.33", func(r *rig.Rig) {
		setVersion(r, rig.Previous)
		r.Apply().OK()
		r.Kube().StartProbe(r.Host("cp1"))
		r.Kube().StartLookups([]string{"kubernetes.default.svc.cluster.local."}, askers...)
		r.Edit(func(f *rig.File) { f.Kubernetes, f.Rollout.MaxUnavailable = rig.Kubernetes, "2" })
	})
	r.Stage("a slow worker is staged while the control plane restarts", withLookups(testStagedBesideRestarts))
	r.Stage("a kube-proxy that fails under a drain goes back on every node", withLookups(testProxyFailsUnderDrain))
	r.Stage("so does one that fails on the control plane, after the workers have taken it", withLookups(testProxyFailsLast))
	r.Stage("the next apply finishes", func(r *rig.Rig) {
		withoutFailedWrite(r, func() { r.Apply().OK() })
		expectVersions(r, versions{controlPlane: rig.Kubernetes, nodes: rig.Kubernetes, etcd: "3.6"})
		r.Apply().Exits(rig.Done, "Nothing to do")
	})
}

func testStagedBesideRestarts(r *rig.Rig) {
	// At most one of the two gets the kubelet from the workstation, and the other needs minutes for it.
	slow := []string{"w3", "w4"}
	for _, name := range slow {
		defer filter(r.Host(name), "input", "tcp sport 7451 limit rate over 100 kbytes/second drop")()
	}
	uploading := map[int]bool{}
	r.KillApply(func(e rig.Event) bool {
		switch {
		case e.Kind == "started" && slices.Contains(slow, e.Node) && strings.HasPrefix(e.Message, "upload"):
			uploading[e.Step] = true
		case e.Kind == "done" && uploading[e.Step]:
			delete(uploading, e.Step)
		}
		return e.Kind == "done" && strings.HasPrefix(e.Message, "restart")
	})
	if len(uploading) == 0 {
		r.Errorf("the first control-plane host was upgraded only after %v had all their artifacts", slow)
	}
}

func testProxyFailsUnderDrain(r *rig.Rig) {
	broken := r.Host("w2") // one worker has been upgraded before it, and one is beside it
	broken.ImportWorkload()
	res := r.WatchApply(func(e rig.Event) {
		if e.Kind == "started" && e.Node == broken.Name && strings.HasPrefix(e.Message, "drain") {
			broken.SwapImage(newProxyImage, rig.WorkloadImage)
		}
	})
	res.Exits(rig.Failed, "keeps exiting", "The kube-proxy of every node was reverted")
	rig.Equal(r, "the workers' batches", rig.Batches(res.Events(), "drain, and restart"), [][]string{{"w1"}, {"w2", "w3"}})
	expectOldProxies(r)
}

func testProxyFailsLast(r *rig.Rig) {
	last, broken := r.Host("w4"), r.Host("cp2")
	r.KillApply(func(e rig.Event) bool {
		return e.Node == last.Name && strings.Contains(e.Message, "kube-proxy pods are up to date")
	})
	r.Contains("the worker whose kube-proxy is unproven", r.Kube().Run("get", "node", last.Name), "SchedulingDisabled")
	broken.ImportWorkload()
	res := r.WatchApply(func(e rig.Event) {
		if e.Kind == "started" && e.Component == "kube-proxy" {
			broken.SwapImage(newProxyImage, rig.WorkloadImage)
		}
	})
	res.Exits(rig.Failed, "update kube-proxy, and lift the cordon", "on cp2 keeps exiting", "The change was reverted")
	expectOldProxies(r)
}

func expectOldProxies(r *rig.Rig) {
	r.Helper()
	kube := r.Kube()
	r.Lacks("the pods", kube.Run("get", "pods", "--namespace=kube-system", "--output=jsonpath={.items[*].spec.containers[*].image}"), newProxyImage)
	kube.Run("rollout", "status", "daemonset/kube-proxy", "--namespace=kube-system", "--timeout=2m")
	for _, h := range nodes(r) {
		r.Contains("kube-proxy on "+h.Name, runningVersion(h, "kube-proxy", "/usr/local/bin/kube-proxy"), rig.Previous)
	}
	r.Lacks("the Nodes", kube.Run("get", "nodes"), "SchedulingDisabled")
}
