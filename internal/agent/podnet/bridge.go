package podnet

import (
	"errors"
	"fmt"
	"log/slog"
	"net/netip"
	"os"
	"reflect"
	"slices"

	"github.com/vishvananda/netlink"
	"github.com/vishvananda/netlink/nl"
	"golang.org/x/sys/unix"

	"github.com/slipway-k8s/slipway/internal/agent/datapath"
	"github.com/slipway-k8s/slipway/internal/agent/hostfs"
	"github.com/slipway-k8s/slipway/internal/model/daemon"
)

// podNamespaces is where runtimes keep the pods' network namespaces.
const podNamespaces = "/run/netns/*"

// bridge is the link that the node's pods are on, with the probe among them.
type bridge struct {
	// index is the link's, once it has been set up.
	index int
	probe *datapath.Probe
	at    datapath.Placement
}

func (b *bridge) ensure(own []netip.Prefix, mtu int, log *slog.Logger) error {
	link, found, err := findLink(bridgeName)
	if err == nil && !found {
		attrs := netlink.NewLinkAttrs()
		// Without an address of its own, a bridge takes a port's, and changes it as pods come and go.
		attrs.Name, attrs.MTU, attrs.HardwareAddr = bridgeName, mtu, hardwareAddress(datapath.Gateway(own[0]))
		link = &netlink.Bridge{LinkAttrs: attrs}
		err = netlink.LinkAdd(link)
	}
	if err == nil && link.Attrs().Index != b.index {
		err = passThroughNetfilter(link)
	}
	if err == nil {
		b.index = link.Attrs().Index
		withRange := func(pods netip.Prefix) netip.Prefix { return netip.PrefixFrom(datapath.Gateway(pods), pods.Bits()) }
		err = errors.Join(b.resizePods(own[0], mtu, log), ensureUp(link, mtu), ensureAddresses(link, own, withRange))
	}
	if err != nil {
		return fmt.Errorf("set up the bridge %s: %w", bridgeName, err)
	}
	return nil
}

// passThroughNetfilter has policies see what goes from pod to pod, in both families, whatever the host's sysctls say.
func passThroughNetfilter(link netlink.Link) error {
	request := nl.NewNetlinkRequest(unix.RTM_NEWLINK, unix.NLM_F_ACK)
	header := nl.NewIfInfomsg(unix.AF_UNSPEC)
	header.Index = int32(link.Attrs().Index)
	info := nl.NewRtAttr(unix.IFLA_LINKINFO, nil)
	info.AddRtAttr(nl.IFLA_INFO_KIND, nl.NonZeroTerminated("bridge"))
	data := info.AddRtAttr(nl.IFLA_INFO_DATA, nil)
	data.AddRtAttr(unix.IFLA_BR_NF_CALL_IPTABLES, []byte{1})
	data.AddRtAttr(unix.IFLA_BR_NF_CALL_IP6TABLES, []byte{1})
	request.AddData(header)
	request.AddData(info)
	_, err := request.Execute(unix.NETLINK_ROUTE, 0)
	return err
}

// resizePods gives running pods the MTU that new ones get. The host's end of a pod's link comes
// last, so that it shows what is left to do.
func (b *bridge) resizePods(pods netip.Prefix, mtu int, log *slog.Logger) error {
	links, err := wholeDump(netlink.LinkList)
	links = slices.DeleteFunc(links, func(l netlink.Link) bool {
		return l.Attrs().MasterIndex != b.index || l.Attrs().MTU == mtu || l.Attrs().Name == datapath.ProbeLink
	})
	if err != nil || len(links) == 0 {
		return err
	}
	for _, path := range hostfs.Glob(podNamespaces) {
		err = errors.Join(err, resizeInside(path, pods, mtu))
	}
	if err != nil {
		return err
	}
	for _, link := range links {
		if failure := netlink.LinkSetMTU(link, mtu); !errors.Is(failure, unix.ENODEV) {
			err = errors.Join(err, failure)
		}
	}
	log.Info("running pods resized", "pods", len(links), "mtu", mtu)
	return err
}

// resizeInside does nothing to a namespace that has no address in the range, or that is going away.
func resizeInside(path string, pods netip.Prefix, mtu int) (err error) {
	namespace, gone := os.Open(path)
	if gone != nil {
		return nil
	}
	defer namespace.Close()
	_ = datapath.Within(namespace, func() error { // a file that cannot be entered is no pod's
		addresses, _ := listAddresses(nil)
		for _, a := range addresses {
			if addr := addrOf(a.IP); pods.Contains(addr) && addr != datapath.Gateway(pods) {
				err = errors.Join(err, netlink.LinkSetMTU(&netlink.Device{LinkAttrs: netlink.LinkAttrs{Index: a.LinkIndex}}, mtu))
			}
		}
		return nil
	})
	return err
}

// ensureProbe returns nil while a pod has the probe's address, which only one from before there were probes can.
func (b *bridge) ensureProbe(config daemon.PodNetworkConfig, own []netip.Prefix, mtu int) (*datapath.Probe, error) {
	at := datapath.Placement{Bridge: b.index, MTU: mtu, Own: own}
	for _, family := range families(config) {
		at.Cluster = append(at.Cluster, family.PodCIDR)
	}
	taken := slices.ContainsFunc(own, func(pods netip.Prefix) bool { return leaseHolder(datapath.ProbeAddress(pods)) != "" })
	link, found, err := findLink(datapath.ProbeLink)
	if err != nil {
		return nil, err
	}
	pluggedIn := found && link.Attrs().MasterIndex == b.index && link.Attrs().RawFlags&unix.IFF_UP != 0
	if b.probe != nil && pluggedIn && !taken && reflect.DeepEqual(at, b.at) {
		return b.probe, nil
	}
	if err := b.removeProbe(); err != nil || taken {
		return nil, err
	}
	b.at = at
	b.probe, err = datapath.NewProbe(at)
	return b.probe, err
}

func (b *bridge) removeProbe() error {
	b.probe.Close()
	b.probe = nil
	return removeLink(datapath.ProbeLink)
}
