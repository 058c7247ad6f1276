//go:build e2e && long

package e2e

import (
	"errors"
	"strings"
	"testing"

	"github.com/slipway-k8s/slipway/test/e2e/rig"
)

// TestLongGuards asks for what would cost pods or nodes, and expects to be stopped.
// The workers join after the upgrade, which spares their drains.
func TestLongGuards(t *testing.T) {
	r := rig.Up(t, rig.Size{ControlPlanes: 1, Workers: 2})
	all := r.File().Nodes
	r.Stage("the control plane is installed", func(r *rig.Rig) {
		r.Edit(func(f *rig.File) {
			f.Kubernetes = rig.Previous
			for _, h := range r.Workers() {
				f.Delete(h)
			}
		})
		r.Apply().OK()
	})
	r.Case("staging that would cross the kubelet's threshold is refused", testStagingOnFullDisk)
	r.Stage("the control plane is backed up and upgraded", func(r *rig.Rig) {
		takeBackup(r, "old.age", ageKeyPair(r, "key.txt"))
		setVersion(r, rig.Kubernetes)
		r.Apply("--allow=outage").OK()
		r.Edit(func(f *rig.File) { f.Nodes = all })
	})
	r.Case("a disk under the kubelet's threshold is refused", func(r *rig.Rig) {
		r, w1 := r.Elsewhere(), r.Host("w1")
		r.Edit(func(f *rig.File) {
			f.Node(w1).Components.Kubelet.Config.EvictionHard = map[string]string{"imagefs.available": "99%"}
		})
		r.Apply().Exits(rig.Refused, "w1 has only", "/var/lib/containerd")
		rig.Equal(r, "whether w1 was installed", w1.Exists(kubeletConfigFile), false)
	})
	r.Stage("the workers join", func(r *rig.Rig) { r.Apply("--allow=outage").OK() })
	r.Case("serve spares pods without a controller", testServeSparesPods)
	r.Stage("a worker stays up beside one that has just died", testRebootBesideDeadWorker)
	r.Case("an apply does not restart it either", testApplyBesideDeadWorker)
	r.Stage("a removed node that is still listed needs attention", func(r *rig.Rig) {
		r.Kube().Run("wait", "node/w2", "--for=condition=Ready=Unknown", "--timeout=2m")
		r.Slipway("remove", "w2", "--yes").OK()
		r.Slipway("status").Exits(rig.Attention, "w2 was removed")
		r.Edit(func(f *rig.File) { f.Delete(r.Host("w2")) })
		r.Apply().OK()
		awaitHealthy(r)
	})
	r.Case("a restore that downgrades a live kubelet is refused", func(r *rig.Rig) {
		cp1, w1 := r.Host("cp1"), r.Host("w1")
		kubelet := w1.MainPID("kubelet")
		cp1.Wipe()
		setVersion(r, rig.Previous)
		r.Slipway("restore", "--yes", "--from=old.age", "--identity=key.txt", "--allow=outage").
			Exits(rig.Refused, "w1's kubelet "+rig.Kubernetes, "--allow downgrade")
		rig.Equal(r, "w1's kubelet", w1.MainPID("kubelet"), kubelet)
		rig.Equal(r, "whether cp1 got a CA", cp1.Exists(caCert), false)
	})
}

// testServeSparesPods has one pod whose loss a person has accepted, and one that came after its node was queued.
func testServeSparesPods(r *rig.Rig) {
	kube := r.Kube()
	kube.Serve("named", r.Host("w1"))
	r.Slipway("reboot", "w1", "w2", "--yes", "--no-wait", prunePods).Exits(rig.Done, "LOSS", "default/named")
	defer func() { r.Slipway("queue", "cancel", "--all").OK() }()
	kube.Serve("late", r.Host("w2"))
	rig.Equal(r, "the hosts that rebooted", rebootedBy(r, func() {
		s := r.StartServe("--interval=2s")
		r.Eventually("serve to meet the late pod", func() error {
			if list := r.Slipway("queue", "list").OK(); !strings.Contains(list, "default/late") {
				return errors.New(list)
			}
			return nil
		})
		s.AwaitRound()
		s.Terminate()
	}), nil)
	expectNotEvicted(r, "named", "late")
	rig.Equal(r, "the cordons", cordons(r), "")
}

func testRebootBesideDeadWorker(r *rig.Rig) {
	w1, impatient := r.Host("w1"), r.Elsewhere()
	impatient.Edit(func(f *rig.File) { f.Rollout.DrainTimeout = "10s" })
	boot := w1.BootID()
	r.Host("w2").Stop()
	impatient.Slipway("reboot", "w1", "--yes", prunePods).Exits(rig.Failed, "w1 must stay up", "what is down: w2")
	rig.Equal(r, "w1's boot", w1.BootID(), boot)
	expectNotEvicted(r, "named")
	rig.Equal(r, "the cordons", cordons(r), "")
	r.Slipway("queue", "cancel", "w1").OK()
}

func testApplyBesideDeadWorker(r *rig.Rig) {
	r, w1 := r.Elsewhere(), r.Host("w1")
	kubelet := w1.MainPID("kubelet")
	r.Edit(func(f *rig.File) { f.Node(w1).Components.Kubelet.Config.MaxPods = 50 })
	r.Apply().Exits(rig.Refused, "w1 must stay up", "what is down: w2")
	rig.Equal(r, "w1's kubelet", w1.MainPID("kubelet"), kubelet)
}

func testStagingOnFullDisk(r *rig.Rig) {
	r, cp1 := r.Elsewhere(), r.Host("cp1")
	images := cp1.Images()
	setVersion(r, rig.Kubernetes)
	r.Edit(func(f *rig.File) {
		f.Node(cp1).Components.Kubelet.Config.EvictionHard = map[string]string{"imagefs.available": "99%"}
	})
	r.Apply("--allow=outage").Exits(rig.Refused, "cp1 has", "MiB free for", "/var/lib/containerd")
	rig.Equal(r, "cp1's images", cp1.Images(), images)
}

func expectNotEvicted(r *rig.Rig, pods ...string) {
	r.Helper()
	for _, pod := range pods {
		rig.Equal(r, "the pod "+pod, r.Kube().Run("get", "pod", pod, "--output=jsonpath={.status.phase}{.metadata.deletionTimestamp}"), "Running")
	}
}
