package podnet

import (
	"strings"
	"testing"

	"github.com/slipway-k8s/slipway/internal/agent/kubeapi"
)

func FuzzNodeList(f *testing.F) {
	f.Add(`{"kind":"NodeList","metadata":{"resourceVersion":"7"},"items":[{"metadata":{"name":"a"},
		"spec":{"podCIDRs":["10.0.0.1/24","fd00::/64"]},"status":{"addresses":[{"type":"InternalIP","address":"192.0.2.1"}]}}]}`)
	f.Fuzz(func(t *testing.T, text string) {
		nodes, version, err := kubeapi.DecodeList(strings.NewReader(text), nodeKind.decode)
		if err == nil && version == "" {
			t.Error("a list has no version")
		}
		for _, n := range nodes {
			if n.PodCIDR != n.PodCIDR.Masked() || n.PodCIDR.Addr().Is6() || n.PodCIDR6.Addr().Is4() || n.Address.Is6() || n.Address6.Is4() {
				t.Errorf("got %+v", n)
			}
		}
	})
}
