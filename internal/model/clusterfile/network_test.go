package clusterfile

import (
	"fmt"
	"testing"
)

func TestFamiliesFollowTheRangesOrElseTheNodes(t *testing.T) {
	const both = `[192.0.2.1, "2001:db8::1"]`
	for _, tc := range []struct{ address, network, want string }{
		{`"2001:db8::1"`, "{}", "[2001:db8::1] [fd00:10:244::/56] [fd00:10:96::/112] fd00:10:96::a"},
		{`["2001:db8::1", 192.0.2.1]`, "{}", "[192.0.2.1 2001:db8::1] [10.244.0.0/16 fd00:10:244::/56] [10.96.0.0/12 fd00:10:96::/112] 10.96.0.10"},
		{both, `{podCIDRs: ["fd01::/56", 10.1.0.0/16]}`, "[2001:db8::1 192.0.2.1] [fd01::/56 10.1.0.0/16] [fd00:10:96::/112 10.96.0.0/12] fd00:10:96::a"},
	} {
		c := mustParse(t, header+"nodes: [{role: control-plane, address: "+tc.address+"}]\nnetwork: "+tc.network)
		for _, c := range []*Cluster{c, mustParse(t, mustFormat(t, c)), checkRecordRoundTrip(t, c)} {
			equal(t, tc.address, fmt.Sprint(c.Nodes[0].Address, c.Network.PodCIDRs, c.Network.ServiceCIDRs, c.Network.DNSAddress()), tc.want)
		}
	}
}
