//go:build e2e

package e2e

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/slipway-k8s/slipway/test/e2e/rig"
)

// expectUntouched expects work to change no file and no PID on any host.
func expectUntouched(r *rig.Rig, work func()) {
	r.Helper()
	processes := func() map[string]map[string][]int {
		all := map[string]map[string][]int{}
		for _, h := range r.Hosts() {
			h.AwaitGone(rig.Helper)
			all[h.Name] = h.Processes()
		}
		return all
	}
	pids, files := processes(), r.Snapshots(rig.ClusterData...)
	work()
	rig.Equal(r, "PIDs", processes(), pids)
	for name, after := range r.Snapshots(rig.ClusterData...) {
		rig.Equal(r, "changes on "+name, files[name].Changes(after), nil)
	}
}

func testSecondApply(r *rig.Rig) {
	other := r.Elsewhere()
	other.Edit(func(f *rig.File) { slices.Reverse(f.Nodes) })
	expectUntouched(r, func() {
		r.Apply().Exits(rig.Done, "Nothing to do")
		r.Slipway("plan", "--exit-code").Exits(rig.Done, "Nothing to do")
		other.Apply().Exits(rig.Done, "Nothing to do")
		r.Apply("--file", other.Path(rig.ClusterFile)).Exits(rig.Done, "Nothing to do")
	})
}

func testLock(r *rig.Rig) {
	edited := r.Elsewhere()
	edited.Edit(func(f *rig.File) { f.Labels["never"] = "applied" })
	// An apply holds the lock for as long as its question stands.
	holder := edited.OnTerminal("apply")
	holder.Await("[y/N]")
	edited.Apply().Exits(rig.Locked, "holds the lock", "slipway apply", "root@")
	r.Slipway("status").Exits(rig.Done)
	r.Kube("--user=meanwhile")
	r.Slipway("history").Exits(rig.Done, "for meanwhile, until")

	waiter := r.OnTerminal("apply", "--lock-timeout=5m")
	waiter.Await("Waiting for the lock")
	holder.Answer("n")
	holder.Wait().Exits(rig.Failed, "nothing was changed")
	waiter.Wait().Exits(rig.Done, "Nothing to do")
	rig.Equal(r, "nodes with the declined label", len(rig.Get[corev1.NodeList](r.Kube(), "nodes", "--selector=never").Items), 0)
}

func testFixedRange(r *rig.Rig) {
	edited := r.Elsewhere()
	edited.Edit(func(f *rig.File) {
		f.Network.PodCIDRs, f.Network.ServiceCIDRs = []string{"10.200.0.0/16"}, []string{"10.100.0.0/16"}
	})
	expectUntouched(r, func() {
		edited.Slipway("plan").Exits(rig.Refused, "network.podCIDRs")
		edited.Apply().Exits(rig.Refused, "network.podCIDRs", "10.244.0.0/16", "10.200.0.0/16", "network.serviceCIDRs")
	})
}
