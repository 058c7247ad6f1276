package podnet

import (
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/netip"
	"syscall"

	"github.com/vishvananda/netlink"
)

// routeProtocol marks the routes that are Slipway's. Neither the kernel nor
// iproute2 assigns the number: `ip route show proto 173` lists them.
const routeProtocol netlink.RouteProtocol = 173

// ensureRoutes makes Slipway's routes equal to want, and returns an error for
// each that it could not. Others' routes are never replaced.
func ensureRoutes(want map[route]string, log *slog.Logger) (problems []error) {
	have, err := wholeDump(listRoutes)
	if err != nil {
		return []error{fmt.Errorf("list routes: %w", err)}
	}
	stale, missing := diffRoutes(have, want)
	for _, r := range stale {
		if err := netlink.RouteDel(r.kernel()); err != nil && !errors.Is(err, syscall.ESRCH) {
			problems = append(problems, fmt.Errorf("delete the route to %s: %w", r.pods, err))
			continue
		}
		log.Info("route deleted", "pods", r.pods, "via", r.via)
	}
	for _, r := range missing {
		switch err := netlink.RouteAdd(r.kernel()); {
		case err == nil:
			log.Info("route added", "node", want[r], "pods", r.pods, "via", r.via)
		case errors.Is(err, syscall.ENETUNREACH):
			problems = append(problems, fmt.Errorf("node %s at %s is not on a subnet of this host", want[r], r.via))
		case errors.Is(err, syscall.EEXIST):
			problems = append(problems, fmt.Errorf("pod range %s of node %s has a route that is not Slipway's", r.pods, want[r]))
		default:
			problems = append(problems, fmt.Errorf("add the route to node %s via %s from %s: %w", want[r], r.via, r.source, err))
		}
	}
	return problems
}

func removeRoutes() error {
	return errors.Join(ensureRoutes(nil, slog.New(slog.DiscardHandler))...)
}

func listRoutes() ([]route, error) {
	var routes []route
	err := netlink.RouteListFilteredIter(netlink.FAMILY_V4, &netlink.Route{Protocol: routeProtocol},
		netlink.RT_FILTER_PROTOCOL, func(r netlink.Route) bool {
			routes = append(routes, route{pods: prefixOf(r.Dst), via: addrOf(r.Gw), source: addrOf(r.Src)})
			return true
		})
	return routes, err
}

func (r route) kernel() *netlink.Route {
	return &netlink.Route{Dst: ipNetOf(r.pods), Gw: r.via.AsSlice(), Src: r.source.AsSlice(), Protocol: routeProtocol}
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

func ipNetOf(p netip.Prefix) *net.IPNet {
	return &net.IPNet{IP: p.Addr().AsSlice(), Mask: net.CIDRMask(p.Bits(), p.Addr().BitLen())}
}
