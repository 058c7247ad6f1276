package podnet

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/slipway-k8s/slipway/internal/agent/datapath"
	"github.com/slipway-k8s/slipway/internal/agent/firewall"
	"github.com/slipway-k8s/slipway/internal/model/state"
)

// sampleOf is that of one of the nodes n00, n01 and on.
func sampleOf(self, nodes int, tunnelled []int, silent ...string) (names []string) {
	w, down := ways{routes: map[route]string{}}, map[string]bool{}
	for i := range nodes {
		if i != self {
			w.routes[route{pods: netip.MustParsePrefix(fmt.Sprintf("10.244.%d.0/24", i)), tunnel: slices.Contains(tunnelled, i)}] = fmt.Sprintf("n%02d", i)
		}
	}
	for _, name := range silent {
		down[name] = true
	}
	for _, p := range samplePeers(fmt.Sprintf("n%02d", self), w, nil, down) {
		names = append(names, p.name)
	}
	return names
}

func TestEveryNodeProbesAndIsProbedByAFew(t *testing.T) {
	for _, nodes := range []int{1, 2, 4, 5, 90} {
		probed, want := map[string]int{}, min(nodes-1, sampleSize)
		for self := range nodes {
			for _, name := range sampleOf(self, nodes, nil) {
				probed[name]++
			}
		}
		for i := range nodes {
			if got := probed[fmt.Sprintf("n%02d", i)]; got != want {
				t.Errorf("of %d nodes, number %d is probed by %d, want %d", nodes, i, got, want)
			}
		}
	}
}

func TestASampleSkipsTheDeadAndTakesEachWay(t *testing.T) {
	if got, want := sampleOf(7, 10, []int{4, 5}, "n09"), []string{"n08", "n00", "n01", "n04"}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestOnlyANetworkThatDropsPodAddressesLeadsToTheTunnel(t *testing.T) {
	var (
		working       = evidence{pods: true, gateways: true, tunnel: true}
		dropped       = evidence{tunnel: true}
		dead          = evidence{}
		notForwarding = evidence{gateways: true, tunnel: true}
		tunnelBlocked = evidence{pods: true, gateways: true}
	)
	for name, tc := range map[string]struct {
		peers []evidence
		want  bool
	}{
		"alone":                          {nil, false},
		"all well":                       {[]evidence{working, working}, false},
		"a cloud's subnet":               {[]evidence{dropped, dropped}, true},
		"one host's port drops them":     {[]evidence{working, dropped, dead}, true},
		"a dead peer":                    {[]evidence{working, dead}, false},
		"a host that forwards nothing":   {[]evidence{notForwarding}, false},
		"the tunnel would break another": {[]evidence{dropped, tunnelBlocked}, false},
	} {
		if got := favoursTunnel(tc.peers); got != tc.want {
			t.Errorf("%s: got %v", name, got)
		}
	}
}

func TestAWishFromATrialOutlastsTheConfiguration(t *testing.T) {
	auto, always := testConfig(), testConfig()
	always.Tunnel = true
	for has, want := range map[tunnelWish]tunnelWish{noWish: noWish, byTrial: byTrial, byConfiguration: noWish} {
		if got, forced := configuredWish(auto, has), configuredWish(always, has); got != want || forced != byConfiguration {
			t.Errorf("%q becomes %q with auto, and %q with always", has, got, forced)
		}
	}
}

func TestWhenKubeProxyIsRestarted(t *testing.T) {
	for name, tc := range map[string]struct {
		memory proxyMemory
		found  firewall.ProxyRules
		age    time.Duration
		want   bool
	}{
		"its rules are there":         {proxyMemory{table: 4}, firewall.ProxyRules{Table: 4}, time.Hour, false},
		"they have just come":         {proxyMemory{fruitless: 1}, firewall.ProxyRules{Table: 9}, time.Hour, false},
		"they were flushed":           {proxyMemory{table: 4}, firewall.ProxyRules{}, time.Second, true},
		"a saved copy was loaded":     {proxyMemory{table: 4}, firewall.ProxyRules{Table: 9}, time.Second, true},
		"it is starting":              {proxyMemory{}, firewall.ProxyRules{}, 30 * time.Second, false},
		"flushed while nobody looked": {proxyMemory{}, firewall.ProxyRules{}, time.Hour, true},
		"restarts have not helped":    {proxyMemory{fruitless: 3}, firewall.ProxyRules{}, 5 * time.Minute, false},
		"it may use legacy iptables":  {proxyMemory{}, firewall.ProxyRules{MayBeLegacy: true}, time.Hour, false},
	} {
		if got := !tc.memory.fine(tc.found) && tc.memory.due(tc.found, tc.age); got != tc.want {
			t.Errorf("%s: got %v", name, got)
		}
	}
}

func TestLikelyCause(t *testing.T) {
	to := func(kind state.PathKind, failure error) trial {
		return trial{Path: state.Path{Kind: kind, To: netip.MustParseAddr("10.96.0.1")}, failure: failure}
	}
	for want, tc := range map[string]struct {
		suspicions
		trial
	}{
		"kube-proxy's rules":      {suspicions{noProxyRules: true, denying: []string{"x"}}, to(state.ToService, datapath.ErrSilent)},
		"other host's firewall":   {suspicions{noProxyRules: true}, to(state.ToPods, datapath.ErrSilent)},
		"smaller MTU":             {suspicions{denying: []string{"x"}}, to(state.ToPods, datapath.ErrTooBig)},
		"ip_forward is 0":         {suspicions{notForwarding: true}, to(state.ToPods, datapath.ErrSilent)},
		"in one or another":       {suspicions{denying: []string{"one", "another"}}, to(state.ToDNS, datapath.ErrSilent)},
		"CoreDNS's configuration": {suspicions{}, to(state.ToDNS, datapath.AnswerError("no such name"))},
		"cannot be opened":        {suspicions{closed: "it is owned"}, to(state.ToPods, datapath.ErrSilent)},
		"which the tunnel uses":   {suspicions{}, trial{Path: state.Path{Kind: state.ToPods}, tunnelled: true, failure: datapath.ErrSilent}},
	} {
		if got := tc.likelyCause(tc.trial); !strings.Contains(got, want) {
			t.Errorf("got %q, want %q in it", got, want)
		}
	}
}

func TestAStarvedKubeProxyAgesMoreSlowly(t *testing.T) {
	var age idleAge
	for _, reading := range []struct {
		id       string
		age      time.Duration
		slowdown float64
		want     time.Duration
	}{
		{"first", 4 * time.Minute, 8, 30 * time.Second},
		{"first", 4*time.Minute + time.Second, 1, 31 * time.Second}, // one idle moment does not count for the minutes before it
		{"second", 10 * time.Second, 1, 10 * time.Second},
	} {
		if got := age.update(reading.id, reading.age, reading.slowdown); got != reading.want {
			t.Errorf("%+v: got %s", reading, got)
		}
	}
}
