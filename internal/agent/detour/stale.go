package detour

import (
	"net/netip"
	"time"

	"github.com/vishvananda/netlink"
	"github.com/vishvananda/netlink/nl"

	"github.com/slipway-k8s/slipway/internal/model/agentapi"
)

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
