package component

import (
	"testing"

	"github.com/slipway-k8s/slipway/internal/model/state"
	"github.com/slipway-k8s/slipway/test/golden"
)

// TestGoldenKubeadm has what is rendered only for a cluster that was adopted, or is released.
func TestGoldenKubeadm(t *testing.T) {
	const endpoint = "api: {endpoint: 'lb.example.com:6443'}"
	show := func(s site, released bool) string {
		h := s.host("cp1")
		h.Released = released
		return showHost(h) + showAPI(s.api())
	}
	usual := show(defaultSite(t, endpoint), false)
	golden.Check(t, "testdata/released.diff", changedLines("released", usual, show(defaultSite(t, endpoint), true)))

	adopted := defaultSite(t, endpoint, "{network: {cni: none, podCIDRs: []}, dns: {podNameserver: 169.254.20.10}}")
	adopted.system.Legacy = state.Legacy{Runtime: state.Runtime{Endpoint: "unix:///run/crio/crio.sock", Name: "cri-o"}, KubeletDropIns: []string{"10-kubeadm.conf"}}
	golden.Check(t, "testdata/adopted-w1.txt", showHost(adopted.host("w1")))
	ipvs := defaultSite(t, endpoint, "{network: {kubeProxy: ipvs}, dns: {replicas: 3}}")
	golden.Check(t, "testdata/ipvs.diff", changedLines("ipvs", usual, show(ipvs, false)))
}
