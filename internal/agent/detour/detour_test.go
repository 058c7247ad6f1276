package detour

import (
	"context"
	"net/netip"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/slipway-k8s/slipway/internal/agent/nft"
	"github.com/slipway-k8s/slipway/internal/model/agentapi"
)

var (
	stopping, second, third = netip.MustParseAddrPort("127.0.0.11:6443"), netip.MustParseAddrPort("127.0.0.12:6443"), netip.MustParseAddrPort("127.0.0.13:6443")
	request                 = agentapi.DetourRequest{Service: netip.MustParseAddrPort("127.0.0.2:443"), Avoid: stopping.Addr()}
)

func TestChoose(t *testing.T) {
	var none netip.AddrPort
	for name, c := range map[string]struct {
		current netip.AddrPort
		ready   []netip.AddrPort
		want    netip.AddrPort
	}{
		"never the one that stops":     {none, []netip.AddrPort{stopping, second}, second},
		"even if no other is ready":    {none, []netip.AddrPort{stopping}, none},
		"nor one of the other family":  {none, []netip.AddrPort{netip.MustParseAddrPort("[::1]:6443")}, none},
		"the current one while it can": {third, []netip.AddrPort{second, third}, third},
		"another once it is unready":   {third, []netip.AddrPort{stopping, second}, second},
		"if there is another":          {third, []netip.AddrPort{stopping}, third},
	} {
		for range 20 {
			if got := choose(request, c.current, c.ready); got != c.want {
				t.Fatalf("%s: got %v, want %v", name, got, c.want)
			}
		}
	}
}

func TestADetourIsReportedOnceWrittenAndThenKeptUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		began := time.Now()
		ctx, cancel := context.WithTimeout(t.Context(), 20*time.Second)
		defer cancel()
		ready := func(context.Context) []netip.AddrPort {
			switch since := time.Since(began); {
			case since < time.Second:
				return []netip.AddrPort{stopping}
			case since < 2*time.Second:
				return []netip.AddrPort{stopping, second}
			}
			return []netip.AddrPort{third}
		}
		var got []string
		note := func(what string) { got = append(got, time.Since(began).String()+" "+what) }
		err := follow(ctx, request, ready, func() { note("moved") }, func(written nft.Table) error {
			note(written.Sets[1].Addresses[0].String())
			return nil
		})
		if want := []string{"1s 127.0.0.12", "1s moved", "2s 127.0.0.13", "17s 127.0.0.13"}; err != nil || !slices.Equal(got, want) {
			t.Errorf("got %q and %v, want %q", got, err, want)
		}
	})
}
