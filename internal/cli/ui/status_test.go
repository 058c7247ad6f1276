package ui

import (
	"net/netip"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/slipway-k8s/slipway/internal/model/clusterfile"
	"github.com/slipway-k8s/slipway/internal/model/state"
	"github.com/slipway-k8s/slipway/internal/plan/status"
)

func TestACordonShowsBesideReadiness(t *testing.T) {
	if got := nodeState(status.NodeStatus{Ready: new(true), Cordoned: true}); got != "Ready,Cordoned" {
		t.Errorf("got %q", got)
	}
}

func TestStatus(t *testing.T) {
	addr := netip.MustParseAddr("192.0.2.11")
	s := status.Status{
		Name: "prod", Kubernetes: "v1.34.3",
		Nodes: []status.NodeStatus{
			{Name: "cp1", Role: clusterfile.ControlPlane, Address: addr, Reachable: true, Ready: new(true), Version: "v1.34.3", Components: []status.ComponentStatus{{Name: "etcd", Healthy: true}}},
			{Name: "w1", Role: clusterfile.Worker, Address: addr, Reachable: true, Ready: new(false), Version: "v1.34.3", Components: []status.ComponentStatus{{Name: "kubelet"}}},
			{Name: "w2", Role: clusterfile.Worker, Address: addr, Reachable: true},
			{Name: "w3", Role: clusterfile.Worker, Address: addr},
		},
		Etcd:      []state.EtcdMember{{Member: state.Member{Name: "cp1"}, Leader: true}, {Member: state.Member{Address: addr}, Learner: true}},
		Deferred:  []string{"w2 has a drop-in"},
		Attention: []string{"kubelet on w1: \x1b[31mexited\n  with a second line"},
	}
	const table = `Cluster prod v1.34.3

NODE  ROLE           ADDRESS     STATUS    VERSION  COMPONENTS
cp1   control-plane  192.0.2.11  Ready     v1.34.3  1 healthy
w1    worker         192.0.2.11  NotReady  v1.34.3  unhealthy: kubelet
w2    worker         192.0.2.11  Unknown   -        not installed
w3    worker         192.0.2.11  Unknown   -        host unreachable

etcd: cp1 (leader), 192.0.2.11 (learner)

For your information:
  - w2 has a drop-in

`
	for _, ending := range []string{"Needs attention:\n  - kubelet on w1: exited\n    with a second line\n", "The cluster is healthy and matches its file.\n"} {
		if diff := cmp.Diff(table+ending, Status(s)); diff != "" {
			t.Errorf("(-want +got):\n%s", diff)
		}
		s.Attention = nil
	}
}
