package datapath

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"runtime"

	"github.com/vishvananda/netlink"
	"go4.org/netipx"
	"golang.org/x/sys/unix"

	"github.com/slipway-k8s/slipway/internal/model/layout"
)

// ProbeLink is the probe's port of the bridge.
const ProbeLink = "slipway-probe"

// probeHardware never changes, so that neighbours need not learn it anew when a probe replaces another.
var probeHardware = net.HardwareAddr{0x02, 's', 'l', 'i', 'p', 0x01}

// ProbeAddress is the last of a node's range that a pod could have, so every node knows every other's.
func ProbeAddress(pods netip.Prefix) netip.Addr {
	last := netipx.PrefixLastIP(pods)
	if last.Is4() {
		return last.Prev() // the last is for broadcasts
	}
	return last
}

// Gateway is the address that a node has in its own pod range.
func Gateway(pods netip.Prefix) netip.Addr { return pods.Addr().Next() }

// Placement is where a probe sits.
type Placement struct {
	// Bridge is the index of the link that the node's pods are on.
	Bridge int
	MTU    int
	// Own has the node's range in each family, and Cluster the whole cluster's.
	Own, Cluster []netip.Prefix
}

// Probe is a network namespace on the bridge, like a pod's. It answers other nodes' probes, there
// and at the gateway's address. The kernel removes it when this process ends.
type Probe struct {
	namespace *os.File
	sockets   []*net.UDPConn
}

// NewProbe needs the bridge to have the gateway's addresses, and no ProbeLink.
func NewProbe(at Placement) (*Probe, error) {
	p := new(Probe)
	err := onOwnThread(func() (err error) {
		if err = unix.Unshare(unix.CLONE_NEWNET); err == nil {
			p.namespace, err = os.Open(threadNamespace)
		}
		return err
	})
	if err == nil {
		err = p.plugIn(at)
	}
	if err != nil {
		p.Close()
		return nil, fmt.Errorf("set up the probe: %w", err)
	}
	return p, nil
}

func (p *Probe) plugIn(at Placement) error {
	const inner = "eth0"
	attrs := netlink.NewLinkAttrs()
	attrs.Name, attrs.MTU, attrs.MasterIndex, attrs.Flags = ProbeLink, at.MTU, at.Bridge, net.FlagUp
	cable := &netlink.Veth{
		LinkAttrs: attrs, PeerName: inner, PeerHardwareAddr: probeHardware, PeerNamespace: netlink.NsFd(p.namespace.Fd()),
	}
	if err := netlink.LinkAdd(cable); err != nil {
		return err
	}
	for i, pods := range at.Own {
		if err := p.answerAt(Gateway(pods), at.Cluster[i], at.MTU); err != nil {
			return err
		}
	}
	return Within(p.namespace, func() error {
		link, err := netlink.LinkByName(inner)
		if err != nil {
			return err
		}
		err = netlink.LinkSetUp(link)
		for i, pods := range at.Own {
			own := netip.PrefixFrom(ProbeAddress(pods), pods.Bits())
			err = errors.Join(err,
				netlink.AddrAdd(link, &netlink.Addr{IPNet: netipx.PrefixIPNet(own), Flags: unix.IFA_F_NODAD}),
				netlink.RouteAdd(&netlink.Route{LinkIndex: link.Attrs().Index, Gw: Gateway(pods).AsSlice()}),
				p.answerAt(own.Addr(), at.Cluster[i], at.MTU))
		}
		return err
	})
}

func (p *Probe) answerAt(addr netip.Addr, from netip.Prefix, mtu int) error {
	socket, err := net.ListenUDP("udp", net.UDPAddrFromAddrPort(netip.AddrPortFrom(addr, layout.ProbePort)))
	if err != nil {
		return err
	}
	p.sockets = append(p.sockets, socket)
	go Answer(socket, from, mtu)
	return nil
}

// Dial connects as a pod would.
func (p *Probe) Dial(ctx context.Context, network string, to netip.AddrPort) (conn net.Conn, err error) {
	err = Within(p.namespace, func() (err error) {
		conn, err = Host{}.Dial(ctx, network, to)
		return err
	})
	return conn, err
}

// Close lets the kernel remove the probe, which it does a little later. It takes a nil Probe.
func (p *Probe) Close() {
	if p == nil {
		return
	}
	for _, socket := range p.sockets {
		_ = socket.Close()
	}
	_ = p.namespace.Close()
}

const threadNamespace = "/proc/thread-self/ns/net"

// Within runs f in a network namespace. Only what f does on its own goroutine happens there.
func Within(namespace *os.File, f func() error) error {
	return onOwnThread(func() error {
		raw, err := namespace.SyscallConn()
		if err != nil {
			return err
		}
		var entered error
		if err := raw.Control(func(fd uintptr) { entered = unix.Setns(int(fd), unix.CLONE_NEWNET) }); err != nil || entered != nil {
			return errors.Join(err, entered)
		}
		return f()
	})
}

// onOwnThread lets f change its thread's network namespace. A thread that cannot be brought back ends.
func onOwnThread(f func() error) error {
	result := make(chan error)
	go func() {
		runtime.LockOSThread()
		home, err := os.Open(threadNamespace)
		if err == nil {
			defer home.Close()
			err = f()
		}
		if home == nil || unix.Setns(int(home.Fd()), unix.CLONE_NEWNET) == nil {
			runtime.UnlockOSThread()
		}
		result <- err
	}()
	return <-result
}
