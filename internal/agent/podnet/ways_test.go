package podnet

import (
	"fmt"
	"net/netip"
	"slices"
	"testing"

	"github.com/slipway-k8s/slipway/internal/model/daemon"
)

func TestOnlyNodesOnTheOwnSubnetAreRoutedDirectly(t *testing.T) {
	config := daemon.PodNetworkConfig{Node: "me", Address: netip.MustParseAddr("192.0.2.1"), PodCIDR: netip.MustParsePrefix("10.244.0.0/16")}
	nodes := parseNodes(nodeA, "beside 203.0.113.5 10.244.5.0/24", "detour 192.0.2.6 10.244.6.0/24", "far 198.51.100.7 10.244.7.0/24", nodeMe)
	ends := farEnds(config, nodes)
	var others []hostRoute
	for to, direct := range map[string]bool{"0.0.0.0/0": false, "192.0.2.0/24": true, "192.0.2.6/32": false, "203.0.113.0/24": true} {
		others = append(others, hostRoute{netip.MustParsePrefix(to), direct})
	}
	w := chooseWays([]plan{makePlan(config, nodes)}, ends, others)
	var got []string
	for r, name := range w.routes {
		got = append(got, fmt.Sprint(name, " ", r.via, " ", r.source, " ", w.peers[r.via]))
	}
	want := []string{
		"a 192.0.2.2 192.0.2.1 invalid IP", "beside 10.244.5.1 10.244.1.1 203.0.113.5",
		"detour 10.244.6.1 10.244.1.1 192.0.2.6", "far 10.244.7.1 10.244.1.1 198.51.100.7",
	}
	if slices.Sort(got); !slices.Equal(got, want) || w.problems != nil {
		t.Errorf("got %q and %v, want %q", got, w.problems, want)
	}
}

func TestBothEndsFollowEitherOnesWishForTheTunnel(t *testing.T) {
	subnet := []hostRoute{{netip.MustParsePrefix("192.0.2.0/24"), true}}
	for wishing, want := range map[string][]string{"": nil, "a": {"a"}, "me": {"a", "b"}} {
		nodes := parseNodes(nodeA, nodeB, nodeMe)
		for i := range nodes {
			if nodes[i].Name == wishing {
				nodes[i].Tunnel = byTrial
			}
		}
		w := chooseWays([]plan{makePlan(testConfig(), nodes)}, farEnds(testConfig(), nodes), subnet)
		var tunnelled []string
		for r, name := range w.routes {
			if r.tunnel {
				tunnelled = append(tunnelled, name)
			}
		}
		if slices.Sort(tunnelled); !slices.Equal(tunnelled, want) || len(w.routes) != 2 || len(w.peers) != 2 {
			t.Errorf("with a wish of %q, %v are tunnelled, want %v; all: %+v", wishing, tunnelled, want, w)
		}
	}
}
