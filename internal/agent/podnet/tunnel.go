package podnet

import (
	"bytes"
	"errors"
	"fmt"
	"log/slog"
	"net/netip"

	"github.com/vishvananda/netlink"
	"github.com/vishvananda/netlink/nl"
	"golang.org/x/sys/unix"

	"github.com/slipway-k8s/slipway/internal/model/layout"
)

const (
	tunnelName = "slipway-vx"
	// tunnelNetwork is its VNI.
	tunnelNetwork = uint32(routeProtocol)
)

// tunnel is the one VXLAN device that leads to all other nodes.
type tunnel struct {
	local netip.Addr
	mtu   int
	own   []netip.Prefix
	// peers has the far end for each next hop. Without any, the host has no device.
	peers map[netip.Addr]netip.Addr
}

func (t tunnel) ensure(log *slog.Logger) error {
	if len(t.peers) == 0 {
		return removeLink(tunnelName)
	}
	link, err := t.ensureLink(log)
	if err == nil {
		err = errors.Join(dropStaleAddresses(tunnelName, t.own, log), ensureAddresses(link, t.own, gatewayOf), t.ensureNeighbours(link))
	}
	if err != nil {
		return fmt.Errorf("set up the VXLAN device %s: %w", tunnelName, err)
	}
	return nil
}

func (t tunnel) ensureLink(log *slog.Logger) (netlink.Link, error) {
	link, _, err := findLink(tunnelName)
	if err != nil {
		return nil, err
	}
	attrs := netlink.NewLinkAttrs()
	attrs.Name, attrs.MTU, attrs.HardwareAddr = tunnelName, t.mtu, hardwareAddress(t.local)
	if have, ok := link.(*netlink.Vxlan); !ok || addrOf(have.SrcAddr) != t.local || !bytes.Equal(have.HardwareAddr, attrs.HardwareAddr) {
		link = &netlink.Vxlan{LinkAttrs: attrs, VxlanId: int(tunnelNetwork), SrcAddr: t.local.AsSlice(), Port: layout.TunnelPort}
		if err := errors.Join(removeLink(tunnelName), netlink.LinkAdd(link)); err != nil {
			return nil, err
		}
		log.Info("tunnel made", "local", t.local, "mtu", t.mtu)
	}
	return link, ensureUp(link, t.mtu)
}

// hopEntry leads from a next hop to a hardware address or, in the
// family of bridges, from that to the far end.
type hopEntry struct {
	family   int
	ip       netip.Addr
	hardware string
}

func (t tunnel) ensureNeighbours(link netlink.Link) error {
	want := make(map[hopEntry]bool, 2*len(t.peers))
	for hop, end := range t.peers {
		hardware := string(hardwareAddress(end))
		want[hopEntry{nl.GetIPFamily(hop.AsSlice()), hop, hardware}], want[hopEntry{unix.AF_BRIDGE, end, hardware}] = true, true
	}
	var errs []error
	change := func(act func(*netlink.Neigh) error, n hopEntry) {
		entry := &netlink.Neigh{
			LinkIndex: link.Attrs().Index, Family: n.family, State: netlink.NUD_PERMANENT,
			IP: n.ip.AsSlice(), HardwareAddr: []byte(n.hardware),
		}
		if n.family == unix.AF_BRIDGE {
			entry.Flags = netlink.NTF_SELF
		}
		errs = append(errs, act(entry))
	}
	for _, family := range []int{unix.AF_INET, unix.AF_INET6, unix.AF_BRIDGE} {
		have, err := wholeDump(func() ([]netlink.Neigh, error) { return netlink.NeighList(link.Attrs().Index, family) })
		errs = append(errs, err)
		for _, entry := range have {
			switch n := (hopEntry{family, addrOf(entry.IP), string(entry.HardwareAddr)}); {
			case entry.State&netlink.NUD_PERMANENT == 0 || entry.Family != family:
			case want[n]:
				delete(want, n)
			default:
				change(netlink.NeighDel, n)
			}
		}
	}
	for n := range want {
		change(netlink.NeighSet, n)
	}
	return errors.Join(errs...)
}
