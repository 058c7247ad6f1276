package podnet

import (
	"errors"
	"fmt"
	"log/slog"
	"net/netip"
	"slices"
	"syscall"

	"github.com/vishvananda/netlink"
	"go4.org/netipx"
	"golang.org/x/sys/unix"
)

// uplinkOf returns the interface that holds address.
func uplinkOf(address netip.Addr) (*netlink.LinkAttrs, error) {
	all, err := listAddresses(nil)
	if err != nil {
		return nil, err
	}
	for _, a := range all {
		if addrOf(a.IP) == address {
			link, err := netlink.LinkByIndex(a.LinkIndex)
			if err != nil {
				return nil, fmt.Errorf("look up the interface of %s: %w", address, err)
			}
			return link.Attrs(), nil
		}
	}
	return nil, fmt.Errorf("no interface has this node's address %s", address)
}

func ensureUp(link netlink.Link, mtu int) (err error) {
	if link.Attrs().MTU != mtu {
		err = netlink.LinkSetMTU(link, mtu)
	}
	if link.Attrs().RawFlags&unix.IFF_UP == 0 {
		err = errors.Join(err, netlink.LinkSetUp(link))
	}
	return err
}

// ensureAddresses gives a link an address for each of the node's pod ranges.
func ensureAddresses(link netlink.Link, own []netip.Prefix, addressIn func(pods netip.Prefix) netip.Prefix) error {
	have, err := listAddresses(link)
	for _, pods := range own {
		if want := addressIn(pods); !slices.ContainsFunc(have, func(a netlink.Addr) bool { return prefixOf(a.IPNet) == want }) {
			err = errors.Join(err, netlink.AddrReplace(link, &netlink.Addr{IPNet: netipx.PrefixIPNet(want), Flags: unix.IFA_F_NODAD}))
		}
	}
	return err
}

// dropStaleAddresses takes from a link what is left of earlier pod ranges.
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
		isWanted := slices.ContainsFunc(pods, func(p netip.Prefix) bool { return has.Masked() == p || has == gatewayOf(p) })
		if has.Addr().IsLinkLocalUnicast() || isWanted {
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
