package gate

import (
	"net/netip"
	"slices"

	"github.com/slipway-k8s/slipway/internal/plan"
	"github.com/slipway-k8s/slipway/internal/plan/desired"
	"github.com/slipway-k8s/slipway/internal/plan/snapshot"
)

// HostsToRefresh returns the hosts that must be observed again before a rollout's next batch, beside etcd and the API.
// They are the batch's own, the control plane, the batch before, which may have failed since, and any whose Node is not
// Ready. The engine finds out by their connections whether the other hosts are still there.
//
// It returns nil, which stands for all hosts, for a first batch and for any other decision. It also does so for the
// workers of a small cluster, which can afford to find a stopped process before its Node shows it.
func HostsToRefresh(v *desired.View, steps []plan.Step) []netip.Addr {
	needed := map[netip.Addr]bool{}
	for _, step := range steps {
		if step.Rolls() {
			needed[step.Host] = true
		} else if step.Decisive() {
			return nil
		}
	}
	if len(needed) == 0 || !slices.ContainsFunc(v.Run.Done, plan.Step.Rolls) {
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
			last, needed[step.Host] = step.Batch, true
		}
	}
	var addrs []netip.Addr
	for _, h := range v.Hosts {
		notReady := v.Node(h).Address.IsValid() && !v.Node(h).Ready
		ofControlPlane := h.IsControlPlane() || v.IsVoter(h) || h.Facts != nil && h.Retiring()
		if needed[h.IP()] || ofControlPlane || h.Facts != nil && notReady {
			addrs = append(addrs, h.IP())
		}
	}
	return addrs
}
