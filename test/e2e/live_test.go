//go:build e2e

package e2e

import (
	"slices"
	"testing"

	"github.com/slipway-k8s/slipway/test/e2e/rig"
)

// TestLiveCluster upgrades and edits a running cluster of three control-plane nodes and two
// workers, with the write probe on w2.
func TestLiveCluster(t *testing.T) {
	r := rig.Up(t, rig.Size{ControlPlanes: 3, Workers: 2, Spares: 1})
	r.Stage("bootstrap runs as planned", func(r *rig.Rig) {
		r.Edit(func(f *rig.File) { f.Kubernetes = rig.Previous })
		events := slices.DeleteFunc(r.ApplyAsPlanned(), func(e rig.Event) bool { return e.Component != "etcd" })
		rig.Equal(r, "the hosts that start etcd together", rig.Batches(events, "install"), [][]string{hostNames(r.ControlPlanes())})
		r.Kube().StartProbe(r.Host("w2"))
	})
	r.Stage("an upgrade from 1.33 to 1.34", testUpgrade)
	r.Stage("every component's settings roll", testRollEverything)
	r.Case("the extra CA is trusted", func(r *rig.Rig) { expectTrust(r, r.Host("w2"), r.Host("w1"), true) })
	r.Stage("a reviewed plan survives a kill", testSavedPlan)
	r.Case("the extra CA is no longer trusted", func(r *rig.Rig) { expectTrust(r, r.Host("w2"), r.Host("w1"), false) })
	r.Stage("a bad flag is reverted", testRevert)
	r.Case("history", testHistory)
	r.Stage("a bad kube-proxy flag is reverted", testProxyRevert)
	r.Stage("a hand edit is saved and replaced", testDrift)
	r.Stage("marks change without a restart", testRemark)
	r.Stage("gate, selector and maintenance", testRolloutControls)
	r.Stage("pending settings and drains", testPending)
}

// nodes are the hosts that the lab's own file lists.
func nodes(r *rig.Rig) []rig.Host { return slices.Concat(r.ControlPlanes(), r.Workers()) }

// pids has the cluster's processes on each host.
func pids(hosts ...rig.Host) map[string]map[string][]int {
	all := map[string]map[string][]int{}
	for _, h := range hosts {
		all[h.Name] = h.Processes()
		delete(all[h.Name], rig.Helper)
	}
	return all
}

// etcdLeader returns the name of the leader's host, among those given.
func etcdLeader(r *rig.Rig, hosts []rig.Host) string {
	r.Helper()
	type status struct {
		Status struct {
			Leader uint64
			Header struct {
				Member uint64 `json:"member_id"`
			}
		}
	}
	for _, h := range hosts {
		if s := rig.Decode[[]status](r, h.Etcdctl("endpoint", "status", "--write-out=json").OK())[0].Status; s.Leader == s.Header.Member {
			return h.Name
		}
	}
	r.Fatal("etcd has no leader")
	return ""
}
