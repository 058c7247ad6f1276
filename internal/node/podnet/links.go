package podnet

import (
	"errors"
	"fmt"
	"log/slog"
	"net/netip"
	"slices"
	"syscall"

	"github.com/vishvananda/netlink"
)

// mtuOf returns the MTU of the interface that holds address.
func mtuOf(address netip.Addr) (int, error) {
	all, err := listAddresses(nil)
	if err != nil {
		return 0, err
	}
	for _, a := range all {
		if addrOf(a.IP) == address {
			link, err := netlink.LinkByIndex(a.LinkIndex)
			if err != nil {
				return 0, fmt.Errorf("look up the interface of %s: %w", address, err)
			}
			return link.Attrs().MTU, nil
		}
	}
	return 0, fmt.Errorf("no interface has this node's address %s", address)
}

// dropStaleAddresses takes from a link what is left of earlier pod ranges. The
// bridge plugin sets the bridge's new address with the next pod.
func dropStaleAddresses(name string, pods []netip.Prefix, log *slog.Logger) error {
	link, found, err := findLink(name)
	if !found {
		return err
	}
	addresses, err := listAddresses(link)
	if err != nil {
		return err
	}
	for _, a := range addresses {
		has := prefixOf(a.IPNet)
		if has.Addr().IsLinkLocalUnicast() || slices.ContainsFunc(pods, func(p netip.Prefix) bool { return has.Masked() == p || has == gatewayOf(p) }) {
			continue
		}
		if err := netlink.AddrDel(link, &a); err != nil && !errors.Is(err, syscall.EADDRNOTAVAIL) {
			return fmt.Errorf("delete %s from %s: %w", a.IPNet, name, err)
		}
		log.Info("stale address deleted", "link", name, "address", a.IPNet.String())
	}
	return nil
}

func removeLink(name string) error {
	link, found, err := findLink(name)
	if !found {
		return err
	}
	if err := netlink.LinkDel(link); err != nil && !errors.Is(err, syscall.ENODEV) {
		return fmt.Errorf("delete %s: %w", name, err)
	}
	return nil
}

// findLink looks for the bridge, which exists only once a pod has started, or for the tunnel.
func findLink(name string) (link netlink.Link, found bool, err error) {
	link, err = netlink.LinkByName(name)
	if errors.As(err, new(netlink.LinkNotFoundError)) {
		return nil, false, nil
	}
	if err != nil {
		return nil, false, fmt.Errorf("look up %s: %w", name, err)
	}
	return link, true, nil
}

// listAddresses returns the addresses of link, or of all links if it is nil.
func listAddresses(link netlink.Link) ([]netlink.Addr, error) {
	addresses, err := wholeDump(func() ([]netlink.Addr, error) { return netlink.AddrList(link, netlink.FAMILY_ALL) })
	if err != nil {
		return nil, fmt.Errorf("list addresses: %w", err)
	}
	return addresses, nil
}
