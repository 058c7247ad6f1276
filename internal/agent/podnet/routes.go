package podnet

import (
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/netip"
	"syscall"

	"github.com/vishvananda/netlink"
	"go4.org/netipx"

	"github.com/slipway-k8s/slipway/internal/model/state"
)

// routeProtocol marks the routes that are Slipway's. Neither the kernel nor
// iproute2 assigns the number: `ip route show proto 173` lists them.
const routeProtocol netlink.RouteProtocol = 173

// ensureRoutes makes Slipway's routes equal to want, and returns an error for
// each that it could not. Others' routes are never replaced.
func ensureRoutes(have []route, want map[route]string, log *slog.Logger) (problems []error) {
	stale, missing := diffRoutes(have, want)
	device := tunnelIndex()
	for _, r := range stale {
		if err := netlink.RouteDel(r.kernel(device)); err != nil && !errors.Is(err, syscall.ESRCH) {
			problems = append(problems, fmt.Errorf("delete the route to %s: %w", r.pods, err))
			continue
		}
		log.Info("route deleted", "pods", r.pods, "via", r.via)
	}
	for _, r := range missing {
		switch err := netlink.RouteAdd(r.kernel(device)); {
		case err == nil:
			log.Info("route added", "node", want[r], "pods", r.pods, "via", r.via)
		case errors.Is(err, syscall.EEXIST):
			problems = append(problems, fmt.Errorf("pod range %s of node %s has a route that is not Slipway's", r.pods, want[r]))
		default:
			problems = append(problems, fmt.Errorf("add the route to node %s via %s from %s: %w", want[r], r.via, r.source, err))
		}
	}
	return problems
}

func removeRoutes() error {
	have, _, err := listRoutes()
	return errors.Join(append(ensureRoutes(have, nil, slog.New(slog.DiscardHandler)), err)...)
}

// listRoutes reads the main table.
func listRoutes() (own []route, others []hostRoute, err error) {
	device := tunnelIndex()
	own, err = wholeDump(func() (own []route, _ error) {
		others = nil
		unicast := &netlink.Route{Type: syscall.RTN_UNICAST}
		err := netlink.RouteListFilteredIter(netlink.FAMILY_ALL, unicast, netlink.RT_FILTER_TYPE, func(r netlink.Route) bool {
			switch {
			case r.Dst == nil:
			case r.Protocol == routeProtocol:
				own = append(own, route{prefixOf(r.Dst), addrOf(r.Gw), addrOf(r.Src), r.LinkIndex == device})
			default:
				others = append(others, hostRoute{prefixOf(r.Dst), direct(r)})
			}
			return true
		})
		return own, err
	})
	if err != nil {
		return nil, nil, fmt.Errorf("list routes: %w", err)
	}
	return own, others, nil
}

// HostRoutes lists the routes that are not the pod network's. It leaves out default
// routes, and the halves into which VPNs split one.
func HostRoutes() ([]state.Route, error) {
	links, linksErr := wholeDump(netlink.LinkList)
	routes, err := wholeDump(func() ([]netlink.Route, error) { return netlink.RouteList(nil, netlink.FAMILY_ALL) })
	names := map[int]string{}
	for _, link := range links {
		names[link.Attrs().Index] = link.Attrs().Name
	}
	var found []state.Route
	for _, r := range routes {
		link := names[r.LinkIndex]
		isOwn := r.Protocol == routeProtocol || link == bridgeName || link == tunnelName
		if r.Dst == nil || r.Type != syscall.RTN_UNICAST || isOwn {
			continue
		}
		if to := prefixOf(r.Dst); to.Bits() > 1 {
			found = append(found, state.Route{To: to, Link: link, Gateway: !direct(r), Connected: r.Protocol == syscall.RTPROT_KERNEL})
		}
	}
	return found, errors.Join(linksErr, err)
}

// direct says that a route needs no gateway.
func direct(r netlink.Route) bool {
	return r.Gw == nil && r.Via == nil && r.MultiPath == nil && r.LinkIndex != 0
}

// tunnelIndex is that of no link while there is no tunnel.
func tunnelIndex() int {
	if link, found, _ := findLink(tunnelName); found {
		return link.Attrs().Index
	}
	return -1
}

func (r route) kernel(tunnel int) *netlink.Route {
	route := &netlink.Route{Dst: netipx.PrefixIPNet(r.pods), Gw: r.via.AsSlice(), Src: r.source.AsSlice(), Protocol: routeProtocol}
	if r.tunnel {
		if route.LinkIndex = tunnel; r.via.Is4() {
			route.SetFlag(netlink.FLAG_ONLINK)
		}
	}
	return route
}

// wholeDump repeats a listing that a concurrent change, such as a pod
// starting, has interrupted.
func wholeDump[T any](dump func() ([]T, error)) (items []T, err error) {
	for range 5 {
		if items, err = dump(); !errors.Is(err, netlink.ErrDumpInterrupted) {
			break
		}
	}
	return items, err
}

func addrOf(ip net.IP) netip.Addr {
	addr, _ := netip.AddrFromSlice(ip)
	return addr.Unmap()
}

func prefixOf(n *net.IPNet) netip.Prefix {
	bits, _ := n.Mask.Size()
	return netip.PrefixFrom(addrOf(n.IP), bits)
}
