package networking_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/slipway-k8s/slipway/internal/model/clusterfile"
)

func TestProblemsOfADualStackNode(t *testing.T) {
	const header = "apiVersion: slipway/v1\nkind: Cluster\nname: prod\nkubernetes: v1.34.3\n"
	const both = `[192.0.2.1, "2001:db8::1"]`
	for network, want := range map[string]string{
		`{podCIDRs: [10.1.0.0/16]}`:                                                   "the cluster has no IPv6 ranges",
		`{podCIDRs: [10.1.0.0/16], serviceCIDRs: ["fd02::/112"]}`:                     "of the same families, in the same order",
		`{serviceCIDRs: [10.96.0.0/12, "fd02::/64"]}`:                                 "give a /108 or a narrower one",
		`{nodeCIDRMaskSizeIPv4: 15}`:                                                  "has room for 0 of the 1 nodes",
		`{nodeCIDRMaskSizeIPv6: 80}`:                                                  "may differ by 16 at most",
		`{}` + "\ncomponents: {controllerManager: {args: {node-cidr-mask-size: 25}}}": "set only network.nodeCIDRMaskSizeIPv4",
	} {
		_, err := clusterfile.Parse([]byte(header + "nodes: [{role: control-plane, address: " + both + "}]\nnetwork: " + network))
		if problems, _ := errors.AsType[clusterfile.Problems](err); len(problems) != 1 || !strings.Contains(problems.Error(), want) {
			t.Errorf("%s: got %v, want %q", network, err, want)
		}
	}
}
