package lab

import (
	"errors"
	"io/fs"
	"net"
	"net/netip"
	"os"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"
)

// The supervisor's network namespace holds a bridge, one end of each host's
// cable, named after the host, and no other link.
const (
	bridgeName    = "lab0"
	hostInterface = "eth0"
)

// makeBridge sets up the supervisor's own network namespace.
func makeBridge(hosts []Host) error {
	err := setNetSettings(map[string]string{
		// As a router with no route beyond its subnet, the bridge answers
		// "unreachable" at once where it would otherwise say nothing.
		"ipv4/ip_forward":                 "1",
		"ipv4/icmp_ratemask":              "0",
		"bridge/bridge-nf-call-iptables":  "0",
		"bridge/bridge-nf-call-ip6tables": "0",
	})
	if err != nil {
		return err
	}
	bridge := &netlink.Bridge{LinkAttrs: netlink.NewLinkAttrs()}
	bridge.Name, bridge.HardwareAddr = bridgeName, hardwareAddress(gateway.Addr())
	if err := netlink.LinkAdd(bridge); err != nil {
		return err
	}
	if err := bringUp(bridge, gateway.Addr()); err != nil {
		return err
	}
	// With fixed neighbours, a host can be reached the moment that it is back.
	for _, h := range hosts {
		neighbour := &netlink.Neigh{
			LinkIndex:    bridge.Index,
			State:        netlink.NUD_PERMANENT,
			IP:           h.Address.AsSlice(),
			HardwareAddr: hardwareAddress(h.Address),
		}
		if err := netlink.NeighSet(neighbour); err != nil {
			return err
		}
	}
	return nil
}

// makeCable gives the host whose init is pid its interface, not yet plugged into the bridge.
func makeCable(h Host, pid int) error {
	cable := netlink.NewVeth(netlink.NewLinkAttrs())
	cable.Name, cable.Flags = h.Name, net.FlagUp
	cable.PeerName, cable.PeerHardwareAddr, cable.PeerNamespace = hostInterface, hardwareAddress(h.Address), netlink.NsPid(pid)
	if err := netlink.LinkAdd(cable); err != nil {
		return err
	}
	return inNamespaces(pid, []string{"net"}, func() error {
		// A new namespace copies this from the machine; a blank host has it off.
		if err := setNetSettings(map[string]string{"ipv4/ip_forward": "0"}); err != nil {
			return err
		}
		link, err := netlink.LinkByName(hostInterface)
		if err != nil {
			return err
		}
		if err := bringUp(link, h.Address); err != nil {
			return err
		}
		return netlink.RouteAdd(&netlink.Route{LinkIndex: link.Attrs().Index, Gw: gateway.Addr().AsSlice()})
	})
}

// setPlugged joins a host's cable to the bridge or parts them. The host keeps
// its carrier either way, as in a partition further along the network.
func setPlugged(h Host, plugged bool) error {
	cable, err := netlink.LinkByName(h.Name)
	if err != nil {
		return err
	}
	if !plugged {
		return netlink.LinkSetNoMaster(cable)
	}
	bridge, err := netlink.LinkByName(bridgeName)
	if err != nil {
		return err
	}
	return netlink.LinkSetMaster(cable, bridge)
}

// removeCable accepts that the cable may have gone with its host's namespace.
func removeCable(h Host) error {
	cable, err := netlink.LinkByName(h.Name)
	if err == nil {
		err = netlink.LinkDel(cable)
	}
	if errors.As(err, new(netlink.LinkNotFoundError)) || errors.Is(err, unix.ENODEV) {
		return nil
	}
	return err
}

func bringUp(link netlink.Link, address netip.Addr) error {
	network := &net.IPNet{IP: address.AsSlice(), Mask: net.CIDRMask(gateway.Bits(), address.BitLen())}
	if err := netlink.AddrAdd(link, &netlink.Addr{IPNet: network}); err != nil {
		return err
	}
	return netlink.LinkSetUp(link)
}

// hardwareAddress is the same at every boot, so that neighbours' caches stay true.
func hardwareAddress(address netip.Addr) net.HardwareAddr {
	return append(net.HardwareAddr{0x02, 0x00}, address.AsSlice()...)
}

// setNetSettings changes settings of the calling thread's network namespace,
// passing over those that the kernel lacks.
func setNetSettings(settings map[string]string) error {
	for name, value := range settings {
		if err := os.WriteFile("/proc/sys/net/"+name, []byte(value), 0); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}
