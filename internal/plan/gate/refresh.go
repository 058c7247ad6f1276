package gate

import (
	"net/netip"
	"slices"

	"github.com/slipway-k8s/slipway/internal/plan"
	"github.com/slipway-k8s/slipway/internal/plan/desired"
	"github.com/slipway-k8s/slipway/internal/plan/snapshot"
)

// HostsToRefresh returns the hosts that a rollout's next batch rests on, beside etcd and the API: its
// own, the control plane, the batch before, which may have failed since, and any whose
// Node is not Ready. For a first batch, and for any other decision, it returns nil. So it does for
// workers of a small cluster, which can afford to find a stopped process before its Node shows it.
// That the other hosts are still there is for the engine to find out, by their connections.
func HostsToRefresh(v *desired.View, steps []plan.Step) []netip.Addr {
	rests := map[netip.Addr]bool{}
	for _, step := range steps {
		if step.Rolls() {
			rests[step.Host] = true
		} else if step.Decisive() {
			return nil
		}
	}
	if len(rests) == 0 || !slices.ContainsFunc(v.Run.Done, plan.Step.Rolls) {
		return nil
	}
	takesWorker := slices.ContainsFunc(steps, func(s plan.Step) bool { return s.Rolls() && s.Disruption.Class == plan.ClassWorker })
	if takesWorker && len(v.Hosts) <= snapshot.SmallCluster {
		return nil
	}
	last := 0
	for _, step := range slices.Backward(v.Run.Done) {
		if step.Rolls() {
			if last != 0 && step.Batch != last {
				break
			}
			last, rests[step.Host] = step.Batch, true
		}
	}
	var addrs []netip.Addr
	for _, h := range v.Hosts {
		ailing := v.Node(h).Address.IsValid() && !v.Node(h).Ready
		if rests[h.IP()] || h.IsControlPlane() || v.IsVoter(h) || h.Facts != nil && (h.Retiring() || ailing) {
			addrs = append(addrs, h.IP())
		}
	}
	return addrs
}
