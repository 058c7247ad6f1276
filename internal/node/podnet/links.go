package podnet

import (
	"errors"
	"fmt"
	"log/slog"
	"net/netip"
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

// dropStaleAddresses takes from the bridge what is left of an earlier pod
// range. The bridge plugin sets the new address with the next pod.
func dropStaleAddresses(pods netip.Prefix, log *slog.Logger) error {
	bridge, found, err := findBridge()
	if !found {
		return err
	}
	addresses, err := listAddresses(bridge)
	if err != nil {
		return err
	}
	for _, a := range addresses {
		if prefixOf(a.IPNet).Masked() == pods {
			continue
		}
		if err := netlink.AddrDel(bridge, &a); err != nil && !errors.Is(err, syscall.EADDRNOTAVAIL) {
			return fmt.Errorf("delete %s from %s: %w", a.IPNet, bridgeName, err)
		}
		log.Info("stale bridge address deleted", "address", a.IPNet.String())
	}
	return nil
}

func removeBridge() error {
	bridge, found, err := findBridge()
	if !found {
		return err
	}
	if err := netlink.LinkDel(bridge); err != nil && !errors.Is(err, syscall.ENODEV) {
		return fmt.Errorf("delete %s: %w", bridgeName, err)
	}
	return nil
}

// findBridge looks for the bridge, which exists only once a pod has started.
func findBridge() (bridge netlink.Link, found bool, err error) {
	bridge, err = netlink.LinkByName(bridgeName)
	if errors.As(err, new(netlink.LinkNotFoundError)) {
		return nil, false, nil
	}
	if err != nil {
		return nil, false, fmt.Errorf("look up %s: %w", bridgeName, err)
	}
	return bridge, true, nil
}

// listAddresses returns the IPv4 addresses of link, or of all links if it is nil.
func listAddresses(link netlink.Link) ([]netlink.Addr, error) {
	addresses, err := wholeDump(func() ([]netlink.Addr, error) { return netlink.AddrList(link, netlink.FAMILY_V4) })
	if err != nil {
		return nil, fmt.Errorf("list addresses: %w", err)
	}
	return addresses, nil
}
