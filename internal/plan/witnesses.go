package plan

import (
	"net/netip"
	"slices"
)

// Rolls says that the step restarts something that is sound, as one of a batch.
func (s Step) Rolls() bool {
	return s.Disruptive() && (s.Disruption.class == ClassControlPlane || s.Disruption.class == ClassWorker)
}

// hostsToRefresh returns the hosts that a rollout's next batch rests on, beside etcd and the API: its
// own, the control plane, the batch before, which may have failed since, and any whose
// Node is not Ready. For a first batch, and for any other decision, it returns nil. So it does for
// workers of a small cluster, which can afford to find a stopped process before its Node shows it.
// That the other hosts are still there is for the engine to find out, by their connections.
func hostsToRefresh(v *View, steps []Step) []netip.Addr {
	rests := map[netip.Addr]bool{}
	for _, step := range steps {
		if step.Rolls() {
			rests[step.Host] = true
		} else if step.Decisive() {
			return nil
		}
	}
	if len(rests) == 0 || !slices.ContainsFunc(v.run.Done, Step.Rolls) {
		return nil
	}
	takesWorker := slices.ContainsFunc(steps, func(s Step) bool { return s.Rolls() && s.Disruption.class == ClassWorker })
	if takesWorker && len(v.hosts) <= smallCluster {
		return nil
	}
	last := 0
	for _, step := range slices.Backward(v.run.Done) {
		if step.Rolls() {
			if last != 0 && step.Batch != last {
				break
			}
			last, rests[step.Host] = step.Batch, true
		}
	}
	var addrs []netip.Addr
	for _, h := range v.hosts {
		ailing := v.node(h).Address.IsValid() && !v.node(h).Ready
		if rests[h.IP()] || h.isControlPlane() || v.isVoter(h) || h.facts != nil && (h.retiring() || ailing) {
			addrs = append(addrs, h.IP())
		}
	}
	return addrs
}
