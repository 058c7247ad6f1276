package virtualip

import (
	"encoding/binary"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"time"

	"github.com/vishvananda/netlink"
	"go4.org/netipx"
	"golang.org/x/sys/unix"
)

// address is the virtual one, on the link that has the host's own.
type address struct{ virtual, own netip.Addr }

func (a address) link() (netlink.Link, error) {
	all, err := netlink.AddrList(nil, netlink.FAMILY_ALL)
	if i := slices.IndexFunc(all, func(has netlink.Addr) bool { return has.IP.Equal(a.own.AsSlice()) }); i >= 0 {
		return netlink.LinkByIndex(all[i].LinkIndex)
	}
	return nil, errors.Join(err, fmt.Errorf("no interface has this node's address %s", a.own))
}

func (a address) kernel() *netlink.Addr {
	return &netlink.Addr{IPNet: netipx.PrefixIPNet(netip.PrefixFrom(a.virtual, a.virtual.BitLen())), Flags: unix.IFA_F_NODAD}
}

// hold gives the address a lifetime, so that the kernel drops it even if this process hangs or
// is killed. It is never preferred, so the host's own connections do not come from it.
func (a address) hold(lifetime time.Duration) error {
	link, err := a.link()
	if err != nil {
		return err
	}
	addr := a.kernel()
	addr.ValidLft = max(1, int(lifetime.Round(time.Second).Seconds()))
	if err := netlink.AddrReplace(link, addr); err != nil {
		return fmt.Errorf("add %s to %s: %w", a.virtual, link.Attrs().Name, err)
	}
	if len(link.Attrs().HardwareAddr) != 6 {
		return nil // only Ethernet has neighbours to tell
	}
	if a.virtual.Is4() {
		return announce4(link.Attrs(), a.virtual)
	}
	return announce6(link.Attrs(), a.virtual)
}

func (a address) drop() {
	if link, err := a.link(); err == nil {
		_ = netlink.AddrDel(link, a.kernel()) // it may have run out
	}
}

// announce4 broadcasts a gratuitous ARP request, which makes neighbours forget the last holder.
func announce4(link *netlink.LinkAttrs, addr netip.Addr) error {
	ethernetRequest := []byte{0, 1, 8, 0, 6, 4, 0, 1}
	packet := slices.Concat(ethernetRequest, link.HardwareAddr, addr.AsSlice(), make([]byte, 6), addr.AsSlice())
	to := &unix.SockaddrLinklayer{
		Protocol: binary.NativeEndian.Uint16(binary.BigEndian.AppendUint16(nil, unix.ETH_P_ARP)),
		Ifindex:  link.Index, Halen: 6, Addr: [8]byte{0xff, 0xff, 0xff, 0xff, 0xff, 0xff},
	}
	return send(unix.AF_PACKET, unix.SOCK_DGRAM, 0, func(fd int) error { return unix.Sendto(fd, packet, 0, to) })
}

// announce6 sends all neighbours an advertisement that overrides. The kernel adds its checksum.
func announce6(link *netlink.LinkAttrs, addr netip.Addr) error {
	const advertisement, override, targetOption, onlyOnLink = 136, 0x20, 2, 255
	packet := slices.Concat([]byte{advertisement, 0, 0, 0, override, 0, 0, 0}, addr.AsSlice(), []byte{targetOption, 1}, link.HardwareAddr)
	to := &unix.SockaddrInet6{Addr: netip.IPv6LinkLocalAllNodes().As16(), ZoneId: uint32(link.Index)} //nolint:gosec // an index is positive
	return send(unix.AF_INET6, unix.SOCK_RAW, unix.IPPROTO_ICMPV6, func(fd int) error {
		return errors.Join(unix.SetsockoptInt(fd, unix.IPPROTO_IPV6, unix.IPV6_MULTICAST_HOPS, onlyOnLink), unix.Sendto(fd, packet, 0, to))
	})
}

func send(domain, kind, protocol int, use func(fd int) error) error {
	fd, err := unix.Socket(domain, kind|unix.SOCK_CLOEXEC, protocol)
	if err == nil {
		err = errors.Join(use(fd), unix.Close(fd))
	}
	if err != nil {
		return fmt.Errorf("announce the address: %w", err)
	}
	return nil
}
