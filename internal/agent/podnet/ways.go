package podnet

import (
	"crypto/sha256"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/slipway-k8s/slipway/internal/agent/datapath"
	"github.com/slipway-k8s/slipway/internal/model/daemon"
)

// hostRoute is a route of the host that is not Slipway's.
type hostRoute struct {
	to netip.Prefix
	// direct says that it needs no gateway.
	direct bool
}

// ways is how the other nodes' pods are reached.
type ways struct {
	routes map[route]string
	// peers has the far end of the tunnel for each of its next hops. It also has the nodes that are
	// routed to directly, so that the tunnel can be tried before any traffic depends on it.
	peers    map[netip.Addr]netip.Addr
	problems []error
}

// tunnels says that some pod traffic takes the tunnel.
func (w ways) tunnels() bool {
	for r := range w.routes {
		if r.tunnel {
			return true
		}
	}
	return false
}

// farEnd is where another node's tunnel ends, and whether it or this node wants the tunnel used.
type farEnd struct {
	address netip.Addr
	wanted  bool
}

func farEnds(config daemon.PodNetworkConfig, nodes []node) map[string]farEnd {
	wantedHere := slices.ContainsFunc(nodes, func(n node) bool { return n.Name == config.Node && n.Tunnel != noWish })
	ends := make(map[string]farEnd, len(nodes))
	for _, n := range nodes {
		ends[n.Name] = farEnd{n.like(config.Address).Address, wantedHere || n.Tunnel != noWish}
	}
	return ends
}

// chooseWays routes directly to a node on the subnet of the host's own address, unless either wants the
// tunnel, and tunnels to any other. Both ends then choose alike, whatever other interfaces they have.
func chooseWays(plans []plan, ends map[string]farEnd, others []hostRoute) ways {
	w := ways{routes: map[route]string{}, peers: map[netip.Addr]netip.Addr{}}
	others = slices.SortedStableFunc(slices.Values(others), func(a, b hostRoute) int { return b.to.Bits() - a.to.Bits() })
	for _, p := range plans {
		for r, name := range p.routes {
			i := slices.IndexFunc(others, func(other hostRoute) bool { return other.to.Contains(r.via) })
			if i < 0 {
				w.problems = append(w.problems, fmt.Errorf("this host has no route to node %s at %s", name, r.via))
				continue
			}
			end, sameSubnet := ends[name], others[i].direct && others[i].to.Contains(r.source)
			canTunnel := p.own.IsValid() && end.address.IsValid()
			if canTunnel {
				w.peers[nextHop(r.pods, end.address)] = end.address
			}
			switch {
			case sameSubnet && !end.wanted:
				w.routes[r] = name
			case canTunnel:
				// With a source in the pod range, the answer to the host's own packets takes the tunnel too.
				w.routes[route{r.pods, nextHop(r.pods, end.address), datapath.Gateway(p.own), true}] = name
			}
		}
	}
	slices.SortFunc(w.problems, func(a, b error) int { return strings.Compare(a.Error(), b.Error()) })
	return w
}

// gatewayOf is the address that a node has in its own pod range, as the tunnel holds it.
func gatewayOf(pods netip.Prefix) netip.Prefix {
	return netip.PrefixFrom(datapath.Gateway(pods), pods.Addr().BitLen())
}

// nextHop only stands for a hardware address, and is never asked for. IPv6 takes none but a link-local one unseen.
func nextHop(pods netip.Prefix, end netip.Addr) netip.Addr {
	if pods.Addr().Is4() {
		return gatewayOf(pods).Addr()
	}
	hop := [16]byte{0xfe, 0x80}
	copy(hop[10:], hardwareAddress(end))
	return netip.AddrFrom16(hop)
}

// hardwareAddress follows from a node's address, so that nodes need tell each other nothing.
func hardwareAddress(end netip.Addr) []byte {
	const local = 0x02
	if end.Is4() {
		return append([]byte{local, byte(routeProtocol)}, end.AsSlice()...)
	}
	sum := sha256.Sum256(end.AsSlice())
	return append([]byte{local}, sum[:5]...)
}

// overhead is what VXLAN adds to a packet: the outer IP, UDP, its own and the inner Ethernet header.
func overhead(end netip.Addr) int { return datapath.HeaderSize(end) + 8 + 14 }
