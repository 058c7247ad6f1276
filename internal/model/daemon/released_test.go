package daemon

import (
	"testing"

	"github.com/slipway-k8s/slipway/test/golden/released"
)

func parseReleased[T any](t *testing.T, name string, parse func([]byte) (T, error)) T {
	t.Helper()
	written := released.Read(t, name)
	config, err := parse(written)
	if err != nil {
		t.Fatalf("%s: %v", name, err)
	}
	released.Kept(t, written, config)
	return config
}

func TestReleasedFilesOpenWhole(t *testing.T) {
	if c := parseReleased(t, "balancer.json", ParseBalancer); c.Trust != 3 || c.Prefer != c.Backends[0] {
		t.Errorf("the balancer has %+v", c)
	}
	if c := parseReleased(t, "pod-network.json", ParsePodNetwork); !c.Yield || c.SecondPodCIDR.String() != "fd00:10:244::/56" {
		t.Errorf("the pod network has %+v", c)
	}
	if c := parseReleased(t, "virtual-ip.json", ParseVirtualIP); c.Virtual.String() != "192.0.2.10" || c.Node != "cp1" {
		t.Errorf("the virtual address has %+v", c)
	}
}
