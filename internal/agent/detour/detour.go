// Package detour keeps a node's new connections to the kubernetes Service away from an API server that is to stop.
//
// An API server leaves the Service's endpoints only as it stops, and serves on for a fixed delay. A kube-proxy that
// follows later than that sends connections to a closed port. The endpoint cannot be taken out beforehand, since the
// server puts it back every ten seconds. So each node leads the Service to another server itself, ahead of kube-proxy.
package detour

import (
	"context"
	"errors"
	"math/rand/v2"
	"net/netip"
	"slices"
	"sync"
	"time"

	"github.com/vishvananda/netlink"
	"github.com/vishvananda/netlink/nl"
	"golang.org/x/sync/errgroup"

	"github.com/slipway-k8s/slipway/internal/agent/nft"
	"github.com/slipway-k8s/slipway/internal/model/agentapi"
)

const (
	tableName = "slipway-detour"
	lookEvery = 500 * time.Millisecond
	// lifetime is how long the kernel keeps to a detour whose agent was killed.
	lifetime   = time.Minute
	renewEvery = lifetime / 4
	// kube-proxy translates destinations at the priority -100, and sources at 100.
	beforeKubeProxy, afterKubeProxy = -110, 110
)

// keeping lets one detour at a time change the host's tables, since the last one may still be removing its own.
var keeping sync.Mutex

// Keep has the detour in place until ctx ends. ready lists the API servers that the node can use.
// moved is called once no new connection goes to the server that is avoided.
func Keep(ctx context.Context, req agentapi.DetourRequest, ready func(context.Context) []netip.AddrPort, moved func()) error {
	keeping.Lock()
	defer keeping.Unlock()
	var sweep errgroup.Group
	err := follow(ctx, req, ready, func() {
		sweep.Go(func() error {
			select {
			case <-time.After(settling):
				return forgetStale(req)
			case <-ctx.Done():
				return nil
			}
		})
		moved()
	}, nft.Replace)
	return errors.Join(err, Remove(), sweep.Wait())
}

// Remove ends a detour. What is already gone is no error.
func Remove() error { return nft.Delete(tableName) }

func follow(
	ctx context.Context, req agentapi.DetourRequest,
	ready func(context.Context) []netip.AddrPort, moved func(), write func(nft.Table) error,
) error {
	tick := time.Tick(lookEvery)
	var current netip.AddrPort
	var written time.Time
	for {
		next := choose(req, current, ready(ctx))
		if next.IsValid() && (next != current || time.Since(written) >= renewEvery) {
			if err := write(table(req.Service, next)); err != nil {
				return err
			}
			if !current.IsValid() {
				moved()
			}
			current, written = next, time.Now()
		}
		select {
		case <-tick:
		case <-ctx.Done():
			return nil
		}
	}
}

// choose keeps the current server unless it is unready while another is ready. It
// chooses at random, so that the nodes do not all take the same one.
func choose(req agentapi.DetourRequest, current netip.AddrPort, ready []netip.AddrPort) netip.AddrPort {
	others := slices.DeleteFunc(slices.Clone(ready), func(server netip.AddrPort) bool {
		return server.Addr() == req.Avoid || server.Addr().Is4() != req.Service.Addr().Is4()
	})
	if len(others) == 0 || slices.Contains(others, current) {
		return current
	}
	return others[rand.N(len(others))]
}

// table has both addresses in sets, since only the elements of a set can expire. It masquerades because
// the host's own connections have chosen their source for the Service's address, which the server may not reach.
func table(service, server netip.AddrPort) nft.Table {
	family := nft.FamilyOf(service.Addr())
	to := family.Destination()
	lead := []nft.Rule{{to.In("service"), nft.TCP.Port(service.Port()), nft.DNAT(server)}}
	return nft.Table{
		TableID: nft.TableID{Family: family, Name: tableName},
		Sets: []nft.Set{
			{Name: "service", Addresses: []netip.Addr{service.Addr()}, Lifetime: lifetime},
			{Name: "server", Addresses: []netip.Addr{server.Addr()}, Lifetime: lifetime},
		},
		Chains: []nft.Chain{
			{Name: "from-pods", Hook: nft.Prerouting, Priority: beforeKubeProxy, NAT: true, Rules: lead},
			{Name: "from-host", Hook: nft.Output, Priority: beforeKubeProxy, NAT: true, Rules: lead},
			{Name: "sources", Hook: nft.Postrouting, Priority: afterKubeProxy, NAT: true, Rules: []nft.Rule{
				{nft.Translated, to.In("server"), nft.TCP.Port(server.Port()), nft.Masquerade},
			}},
		},
	}
}

// The kernel can miss the end of a connection, such as by a reset that overtakes data, and then tracks it for five more
// minutes. A new connection from the same port inherits that entry, and goes to its server whatever the rules say.

const (
	// settling lets the handshakes from before a detour finish. It is shorter than an API server's shutdown delay.
	settling = 3 * time.Second
	// unacknowledged is the kernel's timeout for a connection that waits for its peer. An idle one gets a day or more.
	unacknowledged = 300 * time.Second
)

// stale matches the tracked connections to an avoided server that have ended, or have waited for it since the detour began.
type stale agentapi.DetourRequest

// MatchConntrackFlow implements netlink.CustomConntrackFilter.
func (s stale) MatchConntrackFlow(flow *netlink.ConntrackFlow) bool {
	service, _ := netip.AddrFromSlice(flow.Forward.DstIP)
	server, _ := netip.AddrFromSlice(flow.Reverse.SrcIP)
	avoided := netip.AddrPortFrom(service.Unmap(), flow.Forward.DstPort) == s.Service && server.Unmap() == s.Avoid
	return avoided && time.Duration(flow.TimeOut)*time.Second < unacknowledged-settling
}

func forgetStale(req agentapi.DetourRequest) error {
	family := netlink.InetFamily(nl.GetIPFamily(req.Avoid.AsSlice()))
	_, err := netlink.ConntrackDeleteFilters(netlink.ConntrackTable, family, stale(req))
	return err
}
