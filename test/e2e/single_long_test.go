//go:build e2e && long

package e2e

import (
	"testing"

	"github.com/slipway-k8s/slipway/test/e2e/rig"
)

// TestLongSingleNode has the faults of a one-node cluster that take minutes to show.
func TestLongSingleNode(t *testing.T) {
	r := rig.Up(t, rig.Size{ControlPlanes: 1})
	r.Apply().OK()
	r.Stage("a leader that fails is no success", testFailingLeader)
	r.Stage("a member without its data is not started", testLostData)
}

// testFailingLeader has a setting that a controller manager objects to only once it leads.
func testFailingLeader(r *rig.Rig) {
	r.Edit(func(f *rig.File) {
		f.Components.ControllerManager.Args = map[string]rig.Arg{"node-cidr-mask-size-ipv6": {"64"}}
	})
	r.Apply().Exits(rig.Failed, "stopped as soon as it led", "node-cidr-mask-size")
	r.Slipway("status").Exits(rig.Attention, "halted")
	r.Apply().Exits(rig.Failed, "node-cidr-mask-size") // with no restart left to fail
	r.Edit(func(f *rig.File) { f.Components.ControllerManager.Args = nil })
	r.Apply().OK()
}

// testLostData boots the only member as if its disk had not been mounted. Its manifest is
// still the one that founded the cluster.
func testLostData(r *rig.Rig) {
	const member, aside = "/var/lib/etcd/member", "/var/lib/etcd/aside"
	h := r.Host("cp1")
	rig.Equal(r, "etcd's join state", h.Process("etcd").Flag("initial-cluster-state"), []string{"new"})
	r.Kube().Run("create", "configmap", "before-the-loss")
	h.Run("mv", member, aside)
	h.Stop()
	h.Start()
	r.Eventually("the kubelet to start pods", func() error { return h.Try("pgrep", "--exact", "kube-scheduler").Err() })
	r.Apply().Exits(rig.Refused, "slipway restore")
	rig.Equal(r, "whether an empty member was started", h.Exists(member), false)

	h.Run("mv", aside, member)
	r.Apply().OK()
	r.Kube().Run("get", "configmap", "before-the-loss")
}
