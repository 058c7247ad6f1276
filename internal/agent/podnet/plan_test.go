package podnet

import (
	"errors"
	"fmt"
	"log/slog"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/slipway-k8s/slipway/internal/model/daemon"
	"github.com/slipway-k8s/slipway/test/golden"
)

var quiet = slog.New(slog.DiscardHandler)

func testConfig() daemon.PodNetworkConfig {
	return daemon.PodNetworkConfig{
		Format: daemon.Format, Node: "me",
		Address: netip.MustParseAddr("192.0.2.1"), PodCIDR: netip.MustParsePrefix("10.244.0.0/16"),
	}
}

// parseNodes reads "NAME ADDRESS RANGE", with "-" for what a node lacks.
func parseNodes(lines ...string) []node {
	var nodes []node
	for _, line := range lines {
		f := strings.Fields(line)
		// The fake API gives every Node these too.
		n := node{Name: f[0], Address6: netip.MustParseAddr("fd00::1"), PodCIDR6: netip.MustParsePrefix("fd00::/64")}
		n.Address, _ = netip.ParseAddr(f[1])
		n.PodCIDR, _ = netip.ParsePrefix(f[2])
		nodes = append(nodes, n)
	}
	return nodes
}

const (
	nodeA  = "a 192.0.2.2 10.244.2.0/24"
	nodeB  = "b 192.0.2.3 10.244.3.0/24"
	nodeMe = "me 192.0.2.1 10.244.1.0/24"
)

func TestMakePlan(t *testing.T) {
	const own, toA = "own 10.244.1.0/24", "a: 10.244.2.0/24 via 192.0.2.2 from 192.0.2.1"
	for name, tc := range map[string]struct{ nodes, want []string }{
		"alone":          {[]string{nodeMe}, []string{own, "[me]"}},
		"with another":   {[]string{nodeA, nodeMe}, []string{own, toA, "[a me]"}},
		"not registered": {[]string{nodeA}, []string{toA, "[a]", "waiting for node me to register"}},
		"no range yet":   {[]string{"me 192.0.2.1 -"}, []string{"[]", "waiting for node me to be given a pod range"}},
		"others are unfinished or this host's past": {
			[]string{"a 192.0.2.2 -", "b - 10.244.3.0/24", "c 192.0.2.1 10.244.4.0/24", nodeMe}, []string{own, "[me]"},
		},
		"own range outside": {
			[]string{"me - 10.9.0.0/24"}, []string{"[]", "pod range 10.9.0.0/24 of node me is outside the cluster's 10.244.0.0/16"},
		},
		"bad ranges": {
			[]string{nodeA, "b 192.0.2.3 10.244.2.0/24", "c 192.0.2.4 10.244.0.0/15", "d 192.0.2.5 10.244.1.128/25", nodeMe},
			[]string{
				own, toA, "[a me]",
				"nodes a and b both have pod range 10.244.2.0/24",
				"pod range 10.244.0.0/15 of node c is outside the cluster's 10.244.0.0/16",
				"pod range 10.244.1.128/25 of node d overlaps this node's 10.244.1.0/24",
			},
		},
	} {
		t.Run(name, func(t *testing.T) {
			p := makePlan(testConfig(), parseNodes(tc.nodes...))
			var got []string
			if p.own.IsValid() {
				got = append(got, "own "+p.own.String())
			}
			_, routes := diffRoutes(nil, p.routes)
			for _, r := range routes {
				got = append(got, fmt.Sprintf("%s: %s via %s from %s", p.routes[r], r.pods, r.via, r.source))
			}
			got = append(got, fmt.Sprint(p.names))
			for _, err := range p.problems {
				got = append(got, err.Error())
			}
			if diff := cmp.Diff(tc.want, got); diff != "" {
				t.Error(diff)
			}
		})
	}
}

func TestDiffRoutes(t *testing.T) {
	to := func(pods, via string) route {
		return route{pods: netip.MustParsePrefix(pods), via: netip.MustParseAddr(via)}
	}
	kept, gone, added := to("10.0.1.0/24", "192.0.2.1"), to("10.0.2.0/24", "192.0.2.2"), to("10.0.4.0/24", "192.0.2.4")
	before, after := to("10.0.3.0/24", "192.0.2.3"), to("10.0.3.0/24", "192.0.2.33")
	stale, missing := diffRoutes([]route{kept, gone, before}, map[route]string{kept: "a", after: "c", added: "d"})
	if !slices.Equal(stale, []route{gone, before}) || !slices.Equal(missing, []route{after, added}) {
		t.Errorf("stale %v, missing %v", stale, missing)
	}
}

func TestRenderCNI(t *testing.T) {
	golden.Check(t, "testdata/10-slipway.conflist", string(must(renderCNI(1450, netip.MustParsePrefix("10.244.1.0/24")))))
}

func TestRenderTable(t *testing.T) {
	config := testConfig()
	config.SecondAddress, config.SecondPodCIDR = netip.MustParseAddr("fd00::2"), netip.MustParsePrefix("fd00:10:244::/56")
	nodes := parseNodes(nodeA, "b - -", nodeMe)
	nodes[0].ControlPlane = true
	var text string
	for _, family := range families(config) {
		text += renderTable(family, nodes).String()
	}
	golden.Check(t, "testdata/worker.nft", text)
	nodes[2].ControlPlane = true
	golden.Check(t, "testdata/control-plane.nft", renderTable(config, nodes).String())
}

func TestRetryDelay(t *testing.T) {
	for _, tc := range []struct{ failingFor, least, most time.Duration }{
		{0, 100 * time.Millisecond, 250 * time.Millisecond},
		{59 * time.Second, 100 * time.Millisecond, 250 * time.Millisecond},
		{time.Hour, time.Second, 5 * time.Second},
	} {
		if least, most := retryDelay(tc.failingFor, 0), retryDelay(tc.failingFor, 0.999); least < tc.least || most > tc.most {
			t.Errorf("after %s: %s to %s", tc.failingFor, least, most)
		}
	}
}

func TestHealthAnswer(t *testing.T) {
	h := newHealth(quiet)
	want := func(status int, body string) {
		t.Helper()
		if s, b := h.answer(); s != status || b != body {
			t.Errorf("got %d %q, want %d %q", s, b, status, body)
		}
	}
	want(503, "starting\n")
	h.setAPIError(nodeKind.name, errors.New("two\nlines"))
	h.set(routing, slices.Repeat([]error{errors.New("x")}, 5)...)
	want(503, "x; x; x; and 2 more (last error: two lines)\n")
	h.setNames([]string{"a", "me"})
	h.setAPIError(nodeKind.name, nil)
	h.set(routing)
	h.set(filtering, nil)
	h.set(policing, errors.New("no rules"))
	want(503, "no rules\n")
	h.set(policing, nil)
	want(200, "a\nme\n")
}
